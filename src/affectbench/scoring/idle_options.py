"""Options that would change nothing. Whoever gives one expects another number than they get."""

import polars as pl

from affectbench.core.errors import InputError
from affectbench.core.kinds import all_kinds
from affectbench.core.options import DataOptions, ScoringOptions
from affectbench.store.record import ProtocolRecord

# The column of a run's answers that an option reads.
_NEEDS = {"threshold": "scores", "ap": "scores", "parser": "answer"}


def refuse_idle(
    protocol: ProtocolRecord,
    scoring: ScoringOptions,
    reading: DataOptions,
    predictions: pl.DataFrame | None = None,
) -> None:
    """Before a model has run, there are no `predictions` to go by."""
    given = {k for k, value in (vars(scoring) | vars(reading)).items() if value is not None}
    own = {name for kind in protocol.answer_kinds for name in kind.options}
    for name in sorted(given & {name for kind in all_kinds() for name in kind.options} - own):
        raise InputError(
            f"{protocol.benchmark} has no use for --{name.replace('_', '-')}. Drop it."
        )
    for name in sorted(given & _NEEDS.keys()):
        if predictions is not None and not predictions[_NEEDS[name]].count():
            what = "raw text" if name == "parser" else "scores"
            raise InputError(f"--{name} applies to {what}, and these answers have none. Drop it.")
