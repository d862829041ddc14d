"""Whether a model does worse on a slice than on the rest."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from affectbench.core.errors import some
from affectbench.metrics.base import NO_CLASS, Indices, Metric
from affectbench.metrics.classification import UAR
from affectbench.metrics.intervals import LEVEL, Estimate, gap_between
from affectbench.scoring.breakdowns import SMALL_BELOW_GROUPS, is_small
from affectbench.scoring.joined import JoinedRun
from affectbench.scoring.result import SliceGap, SliceGaps
from affectbench.scoring.slicing import NO_VALUE
from affectbench.scoring.wording import shown, shown_gap

# A class with fewer groups on a side has a recall that is mostly luck.
_LEAST_GROUPS_OF_A_CLASS = 5
_MAY_BE_MISSING = {"na", "n/a", "nan", "null"}
_Sides = tuple[Indices, Indices]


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
    scores = {
        gap.name: float(
            np.mean([metric.value(o.take(slices[gap.name])) for o in joined.seeds(metric)])
        )
        for gap in gaps
        if gap.gap
    }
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
