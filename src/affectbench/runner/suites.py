"""A suite's name stands for all of its benchmarks whose data is present."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from affectbench.benchmarks.base import Benchmark
from affectbench.benchmarks.catalog import find_mean, suite_members
from affectbench.benchmarks.means import mean_result
from affectbench.core.errors import DataNotFoundError
from affectbench.core.notices import Notice
from affectbench.scoring.joined import join_run
from affectbench.scoring.result import Result, ResultSet
from affectbench.scoring.robustness import Sweep, sweep_runs
from affectbench.store.run_folder import RunFolder

T = TypeVar("T")


def folder_name(*parts: str) -> str:
    return "_".join(re.sub(r"[^\w.]+", "-", part).strip("-.") for part in parts)


def for_each_member(
    suite: str | Benchmark, work: Callable[[str], T]
) -> tuple[list[T], list[Notice]]:
    """The results, and a note for each benchmark that was left out."""
    results, notes, errors = [], [], []
    for member in suite_members(suite):
        try:
            results.append(work(member))
        except DataNotFoundError as error:
            errors.append(f"{member}: {error}")
            # A mean changes with what is left out, so it says why.
            why = str(error).split(". ")[0] if find_mean(suite) else "its data is absent"
            notes.append(Notice("data-absent", f"Left out {member}: {why.rstrip('.')}.", "note"))
    if not results:
        raise DataNotFoundError("\n".join([f"No benchmark of {suite} has its data.", *errors]))
    return results, notes


def suite_result(suite: str | Benchmark, parts: list[Result], notes: list[Notice]) -> ResultSet:
    if (mean := find_mean(suite)) and not parts[0].parts:  # A report has the means of sweeps.
        return replace(mean_result(mean, parts), notes=notes)
    return ResultSet.of(str(suite), parts, notes=notes)


def sweep_result(parts: list[Result]) -> ResultSet:
    """From the clean run and the perturbed ones, which are read again one at a time."""
    clean, folders = parts[0], [RunFolder(Path(part.run or "")) for part in parts]
    runs = (join_run(folder.read()) for folder in folders)
    return ResultSet.of(
        clean.benchmark,
        parts,
        samples=clean.samples,
        total_samples=clean.total_samples,
        run=str(folders[0].path.parent),
        robustness=Sweep.of(sweep_runs(next(runs), runs)).summary() if clean.metrics else None,
    )
