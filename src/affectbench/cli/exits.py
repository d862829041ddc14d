"""How a verb ends: its output on standard output, or one message and an exit status."""

import functools
import io
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, NoReturn

import typer

from affectbench.core.errors import AffectbenchError, describe_failure, is_full_disk
from affectbench.core.progress import show_progress


class Unfinished(str):
    """Output that is printed as any other, and then ends the command with status 1."""


def as_json(value: object) -> str:
    return json.dumps(value, indent=2, default=str)


def _stop(message: str, status: int) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr)
    raise typer.Exit(status)


@contextmanager
def _prints_go_to_stderr() -> Iterator[None]:
    """What a model prints, also from native code or a child process, must stay out of the JSON."""
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)


def with_clean_exit(verb: Callable[..., str]) -> Callable[..., None]:
    @functools.wraps(verb)
    def command(**arguments: Any) -> None:
        show_progress()
        try:
            with _prints_go_to_stderr():
                output = verb(**arguments)
        except AffectbenchError as error:
            _stop(str(error), error.exit_status)
        except KeyboardInterrupt:
            _stop("Interrupted. A run keeps its finished work: the same command resumes it.", 1)
        except (OSError, MemoryError) as error:
            if isinstance(error, MemoryError) or is_full_disk(error):
                _stop(describe_failure(error), 1)
            _stop(f"{error}. Check the path and its permissions.", 2)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")
        print(output)
        if isinstance(output, Unfinished):
            raise typer.Exit(1)

    return command
