"""The action units that the sheets of micro-expression sets give for each clip."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from affectbench.benchmarks.base import ALL, Arrange, Arrangement, Benchmark
from affectbench.core.action_units import Units, parse_units
from affectbench.core.errors import DataError
from affectbench.core.options import DataOptions
from affectbench.core.records import Dataset, Record, Target
from affectbench.suites.micro.protocol import PREPARATION
from affectbench.suites.micro.sheets import SHEET_ROW

UNITS = (1, 2, 4, 5, 6, 7, 9, 10, 12, 14, 15, 17)
_HEADERS = ("action_units", "actionunits", "au", "aus")
# SAMM's coders wrote `R6 or R12` and `ref(43)`, and hesitated between letters, as in `4A/B`.
_IN_DOUBT = re.compile(r"(?i)\b(?:or|ref)\b")
_REMARKS = re.compile(r"(?i)\b(?:or|ref|soft focus)\b|[()?]|/[a-e]\b|\ba/")
_OURS = (
    "The protocol is ours, and no published figure is comparable. The twelve units and the F1 "
    "per unit, pooled over the folds, are those of MEB (Varanka et al. 2023)."
)


def _units(cell: str) -> Units:
    """A unit in doubt is unknown, and so is any that a cell with `?` does not name."""
    present, unknown = set[int](), set(UNITS if "?" in cell else ())
    for term in cell.split("+"):
        (unknown if _IN_DOUBT.search(term) else present).update(
            parse_units(_REMARKS.sub(" ", term))
        )
    return Units(frozenset(present), frozenset(unknown - present))


def _with_units(
    arrange: Arrange, datasets: Sequence[Dataset], options: DataOptions, trains: bool
) -> Arrangement:
    """The folds of `arrange`, with each clip's units in place of its emotion."""
    arranged, place = arrange(datasets, options, trains), datasets[0].location
    clips = [record for fold in arranged.folds for record in fold.test]
    if not (key := next((k for k in _HEADERS if any(k in r.metadata for r in clips)), None)):
        raise DataError(f"{place} has no sheet with a column 'Action Units' or 'AU'. Add it.")

    def coded(clip: Record) -> Record:
        try:
            units = _units(clip.metadata.get(key, "?"))
        except ValueError as error:
            row = clip.metadata.get(SHEET_ROW)
            raise DataError(f"{place}, row {row} of the sheet ({clip.id}): {error}") from None
        return replace(clip, target=Target(action_units=units))

    by_id = {clip.id: coded(clip) for clip in clips}
    folds = [
        replace(f, test=[by_id[r.id] for r in f.test], train=[by_id[r.id] for r in f.train])
        for f in arranged.folds
    ]
    return replace(arranged, folds=folds)


def units_variant(
    emotions: Benchmark, title: str, clips: int, arrange: Arrange | None = None
) -> Benchmark:
    return replace(
        emotions,
        variant=f"{emotions.variant}-au" if emotions.variant else "au",
        title=f"{title}, {len(UNITS)} action units (our protocol)",
        classes=(),
        action_units=UNITS,
        arrange=partial(_with_units, arrange or emotions.arrange),
        counts={"test": {ALL: clips}},
        metrics=("au_f1",),
        headline="au_f1",
        aggregation="pooled",
        departures=(_OURS, *PREPARATION),
    )
