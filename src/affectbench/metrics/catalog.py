"""Finding a metric by its key."""

from affectbench.core import registry
from affectbench.metrics.base import Metric


def find_metric(key: str) -> Metric:
    metric: Metric = registry.load("metrics", key)
    return metric
