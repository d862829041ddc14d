"""Importing and calling a user's Python code, with its failures worded as ours."""

import importlib.util
import inspect
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from affectbench.core.errors import (
    TRACEBACK,
    AffectbenchError,
    ModelError,
    NotFoundError,
    OptionError,
    describe_failure,
    did_you_mean,
    is_full_disk,
)
from affectbench.core.hashing import digest_file, fingerprint
from affectbench.models.variables import is_users
from affectbench.models.watching import Watch, active_watch


@contextmanager
def reporting(doing: str, kind: type[AffectbenchError], remedy: str) -> Iterator[None]:
    """Turn any exception into one line that says where in the user's code it arose."""
    try:
        yield
    except AffectbenchError:
        raise
    except (Exception, SystemExit) as error:
        if is_full_disk(error):
            raise
        message = f"{doing} raised {type(error).__name__}{place_of(error)}: {error}. {remedy}"
        raise kind(message + traceback_of(error)) from error


def place_of(error: BaseException) -> str:
    """The last line of the user's code that the error passed through, if any."""
    theirs = [f for f in traceback.extract_tb(error.__traceback__) if is_users(f.filename)]
    return f" at {theirs[-1].filename}, line {theirs[-1].lineno}" if theirs else ""


def traceback_of(error: BaseException) -> str:
    """As part of a message, which also reaches the user from another process."""
    if not os.environ.get(TRACEBACK):
        return " Add --traceback to see the calls that led there."
    return "\n\n" + "".join(traceback.format_exception(error))


def unforeseen(error: Exception) -> str:
    """The message for an error that no `reporting` has worded."""
    if isinstance(error, AffectbenchError | MemoryError) or is_full_disk(error):
        return describe_failure(error)
    return f"{describe_failure(error)}{place_of(error)}.{traceback_of(error)}"


def import_from_file(file: Path, name: str) -> Any:
    if not file.is_file():
        raise NotFoundError(f"{file} does not exist. Check the path.")
    file = file.resolve()
    module_name = f"affectbench_user_{fingerprint(str(file))[:8]}"
    spec = importlib.util.spec_from_file_location(module_name, file)
    assert spec is not None
    importing = reporting(f"Importing {file}", ModelError, "Correct it and try again.")
    with active_watch() or Watch() as watch, importing:
        watch.begin_file(file, module_name)
        module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
        # Not through cached bytecode, which misses an edit within the same second.
        exec(compile(file.read_bytes(), str(file), "exec"), vars(module))
    if not hasattr(module, name):
        defined = [k for k, v in vars(module).items() if getattr(v, "__module__", 0) == module_name]
        raise ModelError(f"{file} has no '{name}'. It defines: {', '.join(defined) or 'nothing'}.")
    return getattr(module, name)


def source_digests(kind: type) -> list[str]:
    """The files that define a class and the user's own base classes. None in a notebook."""
    digests = []
    for base in kind.__mro__:
        if base.__module__.partition(".")[0] in ("affectbench", "__main__"):
            continue
        file = getattr(sys.modules.get(base.__module__), "__file__", None) or ""
        if Path(file).is_file() and (base is kind or is_users(file)):
            digests.append(digest_file(Path(file)))
    return digests


def construct(make: Callable[..., Any], name: str, settings: Mapping[str, Any]) -> Any:
    """Call a constructor with the user's `--set` values."""
    parameters = inspect.signature(make).parameters.values()
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        known = [parameter.name for parameter in parameters]
        for key in settings.keys() - set(known):
            raise OptionError(
                f"{name} has no setting '{key}'.{did_you_mean(key, known)} "
                f"Its settings: {', '.join(known) or 'none'}."
            )
    if watch := active_watch():
        watch.add_package(getattr(make, "func", make))
    with reporting(f"Creating {name}", ModelError, "Check the model and its --set values."):
        return make(**settings)
