"""The errors that users meet, and helpers that word them."""

import difflib
import errno
from collections.abc import Iterable, Sequence

from affectbench.core.secrets import without_secrets

# --traceback sets this variable, which the processes of an executor inherit.
TRACEBACK = "AFFECTBENCH_TRACEBACK"


class AffectbenchError(Exception):
    """A problem whose message is complete: the command prints it without a traceback.

    Its `code` is stable, as a warning's is. The manual lists each subclass's code and docstring.
    """

    code = "error"
    exit_status = 2

    def __str__(self) -> str:
        return without_secrets(super().__str__())  # It may quote a model's own error.


class InputError(AffectbenchError):
    """Wrong use or bad input that has no more exact code, such as a plug-in's."""

    code = "bad-input"


class OptionError(InputError):
    """An option or argument has a wrong value, or does not go with another."""

    code = "bad-option"


class IdleOptionError(InputError):
    """An option would have no effect."""

    code = "idle-option"


class NotFoundError(InputError):
    """A file or folder is not there."""

    code = "not-found"


class AmbiguousError(InputError):
    """The input can be read in several ways, and the message says how to settle it."""

    code = "ambiguous"


class TableError(InputError):
    """A table lacks a column, or has a wrong row or cell."""

    code = "bad-table"


class DataError(InputError):
    """The data set does not fit its layout or the protocol."""

    code = "bad-data"


class ModelError(InputError):
    """A model or a plug-in does not fit the benchmark, or breaks the interface."""

    code = "bad-model"


class LeakError(InputError):
    """Test samples, or their people, would reach the model outside the protocol."""

    code = "leak"


class ChangedError(InputError):
    """The model, the data or the judge is not the one that stored work came from."""

    code = "changed"


class OutputError(InputError):
    """The place for an output holds something that may not be replaced."""

    code = "output-taken"


class DamagedError(InputError):
    """A stored or downloaded file is damaged."""

    code = "damaged"


class IncomparableError(InputError):
    """Runs differ in something that moves their scores."""

    code = "not-comparable"


class LimitError(InputError):
    """The input is past a stated limit."""

    code = "over-limit"


class NotInstalledError(InputError):
    """An extra, a plug-in, a program or a detector is not installed."""

    code = "not-installed"


class DataNotFoundError(InputError):
    """No known layout of a data set lies at the given path."""

    code = "data-not-found"


class NoHeatMapError(ModelError):
    """A network has no layer to take a heat map from, so occlusion must explain it."""


class IncompleteError(AffectbenchError):
    """The run stopped early. Finished work is kept, and the same command resumes it."""

    code = "incomplete"
    exit_status = 1


class TransientError(IncompleteError):
    """A request failed after its retries. It is no wrong answer: a resumed run asks again."""

    code = "request-failed"


class DataChangedError(IncompleteError):
    """An input went away or changed during a run. It is no wrong answer: a resumed run reads it."""

    code = "data-changed"

    def __str__(self) -> str:
        return (
            f"{super().__str__()}. Finished work is kept: the same command resumes it once the "
            "data is back as it was. If the change is for good, choose another --out."
        )


class SampleError(Exception):
    """One sample's input has failed for good. The sample counts as wrong, tallied under `kind`."""

    def __init__(self, kind: str, detail: str) -> None:
        super().__init__(detail)
        self.kind = kind


def is_full_disk(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def describe_failure(error: BaseException) -> str:
    if is_full_disk(error):
        return "The disk is full, or a quota is. Free some space: the same command resumes a run."
    if isinstance(error, MemoryError):
        return "Memory ran out. Try a smaller --batch-size: the same command resumes a run."
    kind = "" if isinstance(error, AffectbenchError) else f"{type(error).__name__}: "
    return without_secrets(f"{kind}{error}")


def some(values: Iterable[object], most: int = 5) -> str:
    """The first few values, and how many more there are."""
    listed = [str(value) for value in values]
    more = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + more


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """`1 image`, `2,000 images`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence with a leading space that names the nearest known word, or nothing."""
    close = difflib.get_close_matches(word.casefold(), list(known), n=1, cutoff=0.7)
    return f" Did you mean '{close[0]}'?" if close else ""


def require_choice(option: str, value: object, choices: Sequence[str]) -> None:
    """Refuse a value outside `choices`. None stands for the default and passes."""
    if value is not None and value not in choices:
        raise OptionError(f"{option} can't be '{value}'. Use one of: {', '.join(choices)}.")
