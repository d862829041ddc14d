"""A short form of timings/interval_coverage.py, on its hardest size."""

import runpy
from pathlib import Path

import numpy as np
import pytest

TIMINGS = Path(__file__).parents[2] / "timings"
SCRIPT = runpy.run_path(str(TIMINGS / "interval_coverage.py"))


@pytest.mark.parametrize("studies", [100, pytest.param(1000, marks=pytest.mark.slow)])
def test_intervals_and_tests_hold_their_level_with_ten_subjects(studies):
    rows = [SCRIPT["simulate"](10, protocol, studies) for protocol in SCRIPT["PROTOCOLS"]]

    def percent(column):
        found = np.array([[row[column, m.key] for m in SCRIPT["METRICS"]] for row in rows])
        # A hundred studies are too few to judge each cell alone.
        return found if studies >= 1000 else found.mean()

    assert np.all((percent("covers") >= 92) & (percent("covers") <= 98))
    assert np.all(percent("per frame") < 85)
    assert np.all(percent("rejects") <= 7)
    assert np.all(percent("rejects with seeds") <= 7)


@pytest.mark.slow
def test_intervals_of_valence_hold_their_level_with_ten_subjects():
    simulate = runpy.run_path(str(TIMINGS / "values_coverage.py"))["simulate"]
    _, coverage, _ = simulate(10, 0.7, 2000, 10)
    assert np.all((coverage >= 0.93) & (coverage <= 0.97))
