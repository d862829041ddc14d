"""Finding a metric by its key, also one that a run folder names and no installed plug-in has."""

import math
from dataclasses import dataclass

from affectbench.core import registry
from affectbench.core.published import MetricScale
from affectbench.metrics.base import Floats, Indices, KindOutcomes, Metric

_absent: dict[str, Metric] = {}


@dataclass(frozen=True, kw_only=True)
class _AbsentMetric(Metric):
    """Its stored values can be shown, and no new one computed."""

    def applies(self, outcomes: KindOutcomes) -> bool:
        return False

    def leave_one_out(
        self, outcomes: KindOutcomes, unit: Indices, units: int
    ) -> tuple[float, Floats]:
        raise LookupError(f"The plug-in with {self.key} is not installed.")


def find_metric(key: str) -> Metric:
    metric: Metric = _absent.get(key) or registry.load("metrics", key)
    return metric


def scale_of(metric: Metric) -> MetricScale:
    bottom, top = (end if math.isfinite(end) else None for end in (metric.bottom, metric.top))
    return MetricScale(
        metric.label, metric.definition, metric.higher_is_better, bottom, top, metric.factor
    )


def stand_in(key: str, scale: MetricScale | None) -> None:
    """Let `find_metric` know an absent metric. Without its scale, values are shown as they are."""
    scale = scale or MetricScale(key, "a metric of a plug-in")
    _absent[key] = _AbsentMetric(
        key=key,
        label=scale.label,
        definition=scale.definition,
        higher_is_better=scale.higher_is_better,
        bottom=-math.inf if scale.bottom is None else scale.bottom,
        top=math.inf if scale.top is None else scale.top,
        scale=scale.scale,
    )
