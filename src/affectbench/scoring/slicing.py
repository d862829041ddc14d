"""The slices that `--by` names, and whether a model does worse on one than on the rest.

A slice is a column's value, a bin of its numbers, or several columns crossed.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from affectbench.core.errors import LimitError, OptionError, did_you_mean, some
from affectbench.metrics.base import NO_CLASS, Indices, Metric, rows_by
from affectbench.metrics.classification import UAR
from affectbench.metrics.intervals import LEVEL, Estimate, gap_between
from affectbench.scoring.joined import JoinedRun
from affectbench.scoring.result import SliceGap, SliceGaps
from affectbench.scoring.wording import shown, shown_gap
from affectbench.store.run_folder import METADATA_PREFIX
from affectbench.tables.table import column_key

SMALL_BELOW_SAMPLES = 30
SMALL_BELOW_GROUPS = 10
MOST_SLICES = 1000
NO_VALUE = "(no value)"
_MOST_UNBINNED, _EACH = 8, "each"
_NO_NUMBER = ("na", "n/a", "nan", "null", "none", "unknown", "?", "-")
_MARKERS = (-1, -2, -9, -99, -999, -9999, 999, 9999)
# A class with fewer groups on a side has a recall that is mostly luck.
_LEAST_GROUPS_OF_A_CLASS = 5
_MAY_BE_MISSING = {"na", "n/a", "nan", "null"}
_Sides = tuple[Indices, Indices]
# Each sample's value, and all the values in the order in which they are shown.
_Values = tuple[pl.Series, list[str]]


def natural(name: str) -> tuple[float, str]:
    """Numbers by value, then words."""
    number = name.replace(".", "", 1).isdecimal()
    return (float(name) if number else math.inf, name.casefold())


def slice_rows(samples: pl.DataFrame, by: str, *, checked: bool = True) -> dict[str, Indices]:
    """Each slice's rows, in order. A sample that lacks any crossed value is under NO_VALUE.

    With `checked`, a number that marks a missing value is not let into a bin of real ones.
    """
    columns = {name.removeprefix(METADATA_PREFIX): name for name in samples.columns[1:]}
    if samples["group"].is_null().all():
        del columns["group"]
    else:
        columns.setdefault("subject", "group")
    terms = [by] if column_key(by) in columns else by.split("+")
    found = [_values(samples, columns, term, checked) for term in terms]
    places = pl.DataFrame(
        {
            str(index): values.replace_strict(order, range(len(order)), default=None)
            for index, (values, order) in enumerate(found)
        }
    ).cast(pl.Int64)
    lacking = places.select(pl.any_horizontal(pl.all().is_null())).to_series().to_numpy()
    table = np.where(lacking[:, None], len(samples), places.fill_null(0).to_numpy())
    kinds, codes = np.unique(table, axis=0, return_inverse=True)
    if len(kinds) > MOST_SLICES:
        raise LimitError(
            f"--by '{by}' has {len(kinds):,} values, and at most {MOST_SLICES:,} are shown. Put "
            "them into ranges, as in age:30,50, or into a column of their own."
        )

    def name(row: int) -> str:
        words = (order[place] for (_, order), place in zip(found, table[row], strict=True))
        return NO_VALUE if lacking[row] else " + ".join(words)

    return {name(rows[0]): rows for rows in rows_by(codes.ravel())}


def _values(samples: pl.DataFrame, columns: dict[str, str], term: str, checked: bool) -> _Values:
    name, colon, edges = (term, "", "") if column_key(term) in columns else term.partition(":")
    if (key := column_key(name)) not in columns:
        ending = [known for known in columns if known.endswith(f"_{key}")]
        hint = f" Did you mean '{ending[0]}'?" if ending else did_you_mean(key, columns)
        raise OptionError(
            f"--by '{name}' is not a column of the data.{hint} It has: {', '.join(columns)}. "
            "--metadata FILE adds more, and a plus sign crosses two, as in gender+age."
        )
    values = samples[columns[key]].cast(pl.String)
    numbers = values.str.replace(",", ".").cast(pl.Float64, strict=False)
    numbers = numbers.set(~numbers.is_finite().fill_null(False), None)
    ranges = values.filter(numbers.is_null() & values.str.contains(r"\d")).unique().sort()
    bins: list[float] = []
    if colon and edges.strip() != _EACH:
        if len(ranges) or numbers.is_null().all():
            held = f"values such as '{ranges[0]}'" if len(ranges) else "no numbers"
            raise OptionError(
                f"--by '{term}' has bins, but {name} holds {held}. Give each sample one number, "
                f"or make a slice of each value with --by {name}."
            )
        bins = _edges(term, name, edges)
    elif not (colon or len(ranges)) and _is_measured(samples, columns[key], values, numbers):
        known = numbers.drop_nulls().to_numpy()
        quartiles = np.quantile(known, (0.25, 0.5, 0.75), method="higher")
        second = np.unique(known)[1]  # An edge at the least value would make an empty bin.
        bins = np.unique(np.maximum(quartiles, second)).tolist()
    if bins and checked:
        _refuse_markers(name, numbers, bins if colon else [])
    if bins:
        return _binned(values, numbers, bins)
    # Tables that were joined may spell one number as 1 and as 1.0.
    whole = values.str.replace(r"^(-?\d+)\.0+$", "$1")
    values = whole if whole.n_unique() < values.n_unique() else values
    return values, sorted(values.drop_nulls().unique(), key=natural)


def _refuse_markers(name: str, numbers: pl.Series, edges: Sequence[float]) -> None:
    """An age of -1 or 999 is no age. An edge of the user's may set it apart."""
    known = np.unique(numbers.drop_nulls().to_numpy())
    if len(known) < 3:
        return
    for marker, real in (known[:2], known[:-3:-1]):
        is_odd = marker < 0 <= real or 0 < 2 * real < marker
        apart = any(min(marker, real) < edge <= max(marker, real) for edge in edges)
        if marker in _MARKERS and is_odd and not apart:
            raise OptionError(
                f"--by {name} would put the value {marker:g} into a range, though it may mean "
                f"unknown. Empty those cells, or give it a slice of its own with an edge at "
                f"{max(marker, 0):g}, as in --by {name}:{max(marker, 0):g}."
            )


def _is_measured(samples: pl.DataFrame, column: str, values: pl.Series, numbers: pl.Series) -> bool:
    """Whether it holds many numbers that are no names, as `007` and the subjects' own are."""
    if column in ("group", "fold", "gold") or numbers.drop_nulls().n_unique() <= _MOST_UNBINNED:
        return False
    names = values.str.contains(r"^0\d").any() or values.equals(samples["group"])
    return not names and 2 * numbers.count() > values.count()


def _edges(term: str, name: str, text: str) -> list[float]:
    try:
        edges = [float(edge) for edge in text.split(",")]
    except ValueError:
        edges = [math.nan]
    if not all(map(math.isfinite, edges)) or any(a >= b for a, b in pairwise(edges)):
        raise OptionError(
            f"--by '{term}' needs rising numbers as the edges of its bins, as in {name}:30,50. "
            f"{name}:{_EACH} makes a slice of each value."
        )
    return edges


def _binned(values: pl.Series, numbers: pl.Series, edges: Sequence[float]) -> _Values:
    """A bin holds its lower edge. A word among the numbers, such as `adult`, is a slice itself."""
    texts = [np.format_float_positional(edge, trim="-") for edge in edges]
    between = (f"{low} to under {high}" for low, high in pairwise(texts))
    names = [f"under {texts[0]}", *between, f"{texts[-1]} and over"]
    bins = pl.Series(names).gather(np.searchsorted(edges, numbers.to_numpy(), "right"))
    words = values.set(numbers.is_not_null() | values.str.to_lowercase().is_in(_NO_NUMBER), None)
    order = [*names, *sorted(words.drop_nulls().unique(), key=natural)]
    return bins.zip_with(numbers.is_not_null(), words), list(dict.fromkeys(order))


def is_small(joined: JoinedRun, rows: Indices) -> bool:
    groups = len(np.unique(joined.design.group[rows]))
    return len(rows) < SMALL_BELOW_SAMPLES or groups < SMALL_BELOW_GROUPS


def slice_gaps(joined: JoinedRun, column: str, slices: Mapping[str, Indices]) -> SliceGaps:
    """Samples without a value belong to no side."""
    [metric] = [one for one in joined.metrics if one.key == joined.run.record.protocol.headline]
    known = np.ones(joined.samples.height, bool)
    doubtful = [name for name in slices if _MAY_BE_MISSING & set(name.lower().split(" + "))]
    for name in (NO_VALUE, *doubtful):
        known[slices.get(name, [])] = False

    def sides(name: str) -> _Sides:
        rest = known.copy()
        rest[slices[name]] = False
        return slices[name], np.flatnonzero(rest)

    reasons = {
        name: "may mean no value" if name in doubtful else _untestable(joined, sides(name))
        for name in slices
        if name != NO_VALUE
    }
    tested = [name for name, reason in reasons.items() if not reason]
    # Bonferroni's correction. Two slices alone have one gap between them.
    level = 1 - (1 - LEVEL) / (1 if len(reasons) - len(doubtful) == 2 else max(1, len(tested)))
    gaps = [
        SliceGap(name, reason=reason) if reason else _gap(joined, metric, name, sides(name), level)
        for name, reason in reasons.items()
    ]
    seeds, named = joined.seeds(metric), [gap.name for gap in gaps if gap.gap]
    scores = {n: float(np.mean([metric.value(o.take(slices[n])) for o in seeds])) for n in named}
    worst = (min if metric.higher_is_better else max)(scores, key=scores.__getitem__, default=None)
    if worst is None:
        verdict = f"No slice by {column} has enough data for a test of its gap to the rest."
    else:
        score = f"{metric.label} {shown(metric.key, scores[worst])}"
        which = "worst" if tested[1:] else "only"
        verdict = f"The {which} tested slice by {column} is {worst} ({score}). "
        verdict += _verdict(metric, worst, gaps)
        if untested := [gap.name for gap in gaps if not gap.gap]:
            verdict += f" These were not tested: {some(untested)}."
    return SliceGaps(metric.key, level, worst, verdict, gaps)


def _untestable(joined: JoinedRun, sides: _Sides) -> str | None:
    for rows, where in zip(sides, ("", " in the rest"), strict=True):
        if is_small(joined, rows):
            few = len(np.unique(joined.design.group[rows])) < SMALL_BELOW_GROUPS
            unit = {"group": "subject"}.get(joined.unit, joined.unit) if few else "sample"
            return f"too few {unit}s{where}"
    return None


def _gap(joined: JoinedRun, metric: Metric, name: str, sides: _Sides, level: float) -> SliceGap:
    groups, first = joined.design.group, joined.outcomes[0]
    if not (gap := gap_between(metric, joined.seeds(metric), groups, sides, level)):
        return SliceGap(name, reason="no score")
    if not UAR.applies(first):
        return SliceGap(name, gap, _differs(gap))
    shared = [
        code
        for code in np.setdiff1d(first.gold[sides[0]], [NO_CLASS])
        if all(
            len(np.unique(groups[rows[first.gold[rows] == code]])) >= _LEAST_GROUPS_OF_A_CLASS
            for rows in sides
        )
    ]
    balanced = None
    if shared:
        own, rest = (rows[np.isin(first.gold[rows], shared)] for rows in sides)
        seeds = [replace(outcomes, absent_classes="skip") for outcomes in joined.outcomes]
        balanced = gap_between(UAR, seeds, groups, (own, rest), level)
    classes = tuple(first.classes[code] for code in shared)
    return SliceGap(name, gap, _differs(gap), balanced, _differs(balanced), classes)


def _differs(gap: Estimate | None) -> bool:
    return bool(gap and gap.interval and not gap.interval[0] <= 0 <= gap.interval[1])


def _verdict(metric: Metric, worst: str, gaps: list[SliceGap]) -> str:
    [own] = [gap for gap in gaps if gap.name == worst]
    assert own.gap is not None
    size = shown_gap(metric.key, own.gap.value)
    worse = (own.gap.value < 0) == metric.higher_is_better
    others = [gap.name for gap in gaps if gap.differs and gap is not own] if gaps[2:] else []
    sentence = f"It is {size} {'worse' if worse else 'better'} than the rest, which "
    if not own.differs:
        sentence += "may be chance."
    elif not own.balanced:
        sentence += "is more than chance explains."
    elif own.balanced_differs and (own.balanced.value < 0) == worse:
        sentence += "is more than chance explains, also with classes weighted equally."
    else:
        sentence += (
            "is more than chance explains, but not with classes weighted equally, so it may come "
            "from the mix of classes."
        )
    if others:
        sentence += f" These differ from the rest: {some(others)}."
    elif hidden := [gap.name for gap in gaps if gap.balanced_differs and not gap.differs]:
        sentence += f" Only with classes weighted equally, these differ: {some(hidden)}."
    return sentence
