"""How a verb ends: its output on standard output, or one message and an exit status."""

import functools
import io
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from typing import Any, NoReturn

import typer

from affectbench.core.errors import (
    TRACEBACK,
    AffectbenchError,
    ModelError,
    describe_failure,
    is_full_disk,
)
from affectbench.core.names import printable
from affectbench.core.progress import show_progress

# A verb yields what it found, which --json prints, and else goes on with the lines of its text.
Output = Iterator[Any]


@dataclass(frozen=True)
class Unfinished:
    """Printed as any other finding, and then the command ends with status 1."""

    found: Any

    def to_json(self) -> Any:
        return self.found.to_json()


def _as_json(found: object) -> str:
    return json.dumps(found, indent=2, default=lambda one: getattr(one, "to_json", one.__str__)())


def _complain(message: str) -> None:
    with suppress(OSError):  # The exit status still tells.
        print(f"Error: {printable(message)}", file=sys.stderr)


def _stop(message: str, status: int) -> NoReturn:
    _complain(message)
    raise typer.Exit(status)


@contextmanager
def checked_output() -> Iterator[None]:
    """Output that can't be written gives status 1, and a message unless its reader has left."""
    try:
        yield
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            _complain(
                f"Standard output can't be written ({error.strerror}). Free some space, or send it "
                "elsewhere. A run keeps its finished work."
            )
        sys.exit(1)
    finally:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            try:
                stream.flush()
            except OSError:
                # Python would try again on its way out, and print that error.
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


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


@contextmanager
def _tracebacks(*, shown: bool) -> Iterator[None]:
    """An error in the user's code, such as a plug-in's metric, becomes a message with its line."""
    before = os.environ.get(TRACEBACK, "")
    os.environ[TRACEBACK] = "1" if shown else before
    try:
        yield
    except (AffectbenchError, MemoryError):
        raise
    except Exception as error:
        from affectbench.models.user_code import place_of, unforeseen

        if is_full_disk(error) or not place_of(error):
            raise
        raise ModelError(unforeseen(error)) from error
    finally:
        os.environ[TRACEBACK] = before


def with_clean_exit(verb: Callable[..., Output]) -> Callable[..., None]:
    @functools.wraps(verb)
    def command(**arguments: Any) -> None:
        show_progress()
        try:
            with _prints_go_to_stderr(), _tracebacks(shown=arguments["traceback"]):
                found = next(lines := verb(**arguments))
                output = _as_json(found) if arguments["json"] else "\n".join(lines)
        except AffectbenchError as error:
            _stop(f"{error} [{error.code}]", error.exit_status)
        except KeyboardInterrupt:
            _stop("Interrupted. A run keeps its finished work: the same command resumes it.", 1)
        except (OSError, MemoryError) as error:
            if isinstance(error, MemoryError) or is_full_disk(error):
                _stop(describe_failure(error), 1)
            _stop(f"{error}. Check the path and its permissions.", 2)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")
        print(printable(output), flush=True)
        if isinstance(found, Unfinished):
            raise typer.Exit(1)

    return command
