"""`compare`."""

from collections.abc import Sequence
from pathlib import Path

from affectbench.scoring.compare import Comparison, compare_runs
from affectbench.scoring.joined import join_run
from affectbench.store.run_folder import RunFolder


def compare(runs: Sequence[str | Path]) -> Comparison:
    """The paired difference of every two runs, with its interval and p-value."""
    return compare_runs([join_run(RunFolder(Path(run)).read()) for run in runs])
