"""A published figure is comparable only under the benchmark's own form of its metric."""

from dataclasses import replace

import pytest
from toy_models import Perfect, write_colours

import affectbench
from affectbench.benchmarks.catalog import find_benchmark
from affectbench.core.published import Published

KEYS = ("accuracy", "uf1", "map")


@pytest.mark.parametrize(
    ("options", "comparable"),
    [
        ({"ap": "step", "absent_classes": "skip"}, KEYS),
        ({"ap": "11-point"}, ("accuracy", "uf1")),
        ({"absent_classes": "zero"}, ("accuracy",)),
    ],
)
def test_another_form_of_a_metric_is_only_context(tmp_path, options, comparable):
    figures = tuple(Published("Theirs", key, 0.5, "their paper") for key in KEYS)
    benchmark = replace(find_benchmark("custom/emotion"), published=figures)
    data, scoring = write_colours(tmp_path / "data", test=2), affectbench.ScoringOptions(**options)
    result = affectbench.run(benchmark, Perfect(), data, tmp_path / "run", scoring=scoring)
    assert tuple(one.metric for one in result.published if one.comparable) == comparable
