"""The gold as columns of a run's samples, and as the targets of records."""

from collections.abc import Sequence
from functools import cache

import polars as pl

from affectbench.core.action_units import Units, format_units, parse_units
from affectbench.core.records import Target
from affectbench.store.run_folder import METADATA_PREFIX

# The columns that stand for Target's own fields. Any other holds one of its `values`.
_FIELD_COLUMNS = ("gold", "aus", "unknown_aus", "reference")


def gold_columns(samples: pl.DataFrame) -> list[str]:
    """The gold's columns in a run folder's table of samples."""
    placed = ("id", "fold", "group")
    return [n for n in samples.columns if n not in placed and not n.startswith(METADATA_PREFIX)]


def targets_of(gold: pl.DataFrame) -> list[Target]:
    @cache
    def units(present: str | None, unknown: str | None) -> Units | None:
        return None if present is None else Units(parse_units(present), parse_units(unknown or ""))

    others = [name for name in gold.columns if name not in _FIELD_COLUMNS]
    return [
        Target(
            row["gold"],
            units(row.get("aus"), row.get("unknown_aus")),
            row.get("reference"),
            {name: row[name] for name in others} or None,
        )
        for row in gold.iter_rows(named=True)
    ]


def gold_frame(targets: Sequence[Target]) -> pl.DataFrame:
    """The reverse of `targets_of`."""
    listed, coded = cache(format_units), [target.action_units for target in targets]
    columns = {"gold": [target.label for target in targets]}
    if any(coded):
        columns["aus"] = [listed(units.present) if units else None for units in coded]
        columns["unknown_aus"] = [listed(units.unknown) if units else None for units in coded]
    if any(target.text is not None for target in targets):
        columns["reference"] = [target.text for target in targets]
    others = dict.fromkeys(name for target in targets if target.values for name in target.values)
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.String)).with_columns(
        pl.Series(name, [(target.values or {}).get(name) for target in targets], strict=False)
        for name in others
    )
