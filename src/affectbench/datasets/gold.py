"""The gold: read from a user's table by its answer kinds, and kept as columns or as targets."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cache

import polars as pl

from affectbench.core.action_units import Units, format_units, parse_units
from affectbench.core.kinds import AnswerKind, Kinds
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Target
from affectbench.store.run_folder import METADATA_PREFIX
from affectbench.tables.table import Table

# The columns that stand for Target's own fields. Any other holds one of its `values`.
_FIELD_COLUMNS = ("gold", "aus", "unknown_aus", "reference")


@dataclass(frozen=True)
class GoldTable:
    """A manifest, or a predictions file with gold. `columns` maps its roles to its columns.

    `classes` are the benchmark's, or None where the gold names them. A kind adds to `notices`,
    and to `also_read` any columns that it read without a role.
    """

    table: Table
    columns: dict[str, str]
    kinds: Kinds
    options: DataOptions
    classes: Collection[str] | None = None
    is_manifest: bool = False
    notices: list[Notice] = field(default_factory=list)
    also_read: dict[str, list[str]] = field(default_factory=dict)

    @property
    def required(self) -> Kinds:
        """The kinds whose gold every row must have."""
        return [kind for kind in self.kinds if kind.gold_suffices] or self.kinds

    def is_optional(self, kind: AnswerKind) -> bool:
        return kind not in self.required

    def has_gold(self) -> bool:
        return any(kind.has_gold(self) for kind in self.required)

    def read(self) -> pl.DataFrame:
        found = {"gold": pl.repeat(None, len(self.table), dtype=pl.String, eager=True)}
        for kind in self.kinds:
            kind.claim_columns(self)
        for kind in (*self.required, *filter(self.is_optional, self.kinds)):
            found |= kind.read_gold(self)
        return pl.DataFrame(found)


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
