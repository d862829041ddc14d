"""Leaderboards: the runs of a report, in sets that may be ranked together."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from affectbench.benchmarks.base import Benchmark
from affectbench.benchmarks.catalog import mean_over
from affectbench.core.errors import InputError
from affectbench.metrics.catalog import find_metric
from affectbench.metrics.intervals import Estimate
from affectbench.scoring.compare import Comparison, compare_runs, differences, distinct_names
from affectbench.scoring.evaluate import evaluate
from affectbench.scoring.joined import JoinedRun, join_run
from affectbench.scoring.result import Result
from affectbench.store.record import RunRecord
from affectbench.store.run_folder import RunFolder


@dataclass(frozen=True, eq=False)
class Entry:
    """A leaderboard's row: one run, scored anew. `number` is its place on the command line."""

    number: int
    name: str
    folder: RunFolder
    joined: JoinedRun
    result: Result

    @property
    def record(self) -> RunRecord:
        return self.joined.run.record

    @property
    def headline(self) -> str:
        return self.record.protocol.headline

    @property
    def score(self) -> Estimate:
        return self.result.metrics[self.headline]

    @cached_property
    def mean(self) -> Benchmark | None:
        """The mean that this run is a part of, if the run has a value for its headline."""
        mean = mean_over(self.record.protocol.name.id)
        return mean if mean and mean.headline in self.result.metrics else None

    @property
    def cross_domain_mean(self) -> Benchmark | None:
        """A cross-domain run is shown in its mean's table even where it is the only part."""
        return self.mean if self.record.protocol.domains else None


@dataclass(frozen=True, eq=False)
class Leaderboard:
    """Runs of which every two are comparable, the best first.

    `why_separate` says why they are not ranked with the other runs on their benchmark.
    """

    title: str
    entries: list[Entry]
    why_separate: list[str]

    @cached_property
    def comparison(self) -> Comparison | None:
        runs = [entry.joined for entry in self.entries]
        absent = any(entry.record.protocol.absent_plugins for entry in self.entries)
        return compare_runs(runs) if len(runs) > 1 and not absent else None

    @property
    def winner(self) -> Entry | None:
        """The first run, if the paired test puts it above each of the others."""
        return self.entries[0] if first_wins(self.comparison, len(self.entries)) else None


def first_wins(comparison: Comparison | None, runs: int) -> bool:
    pairs = comparison.pairs[: runs - 1] if comparison else []
    return bool(pairs) and all(pair.better == pair.first for pair in pairs)


def read_entries(runs: Sequence[str | Path]) -> list[Entry]:
    if not runs:
        raise InputError("Name one or more run folders to report.")
    folders: dict[Path, RunFolder] = {}
    for part in (part for run in runs for part in RunFolder(Path(run)).parts()):
        folders.setdefault(part.path.resolve(), part)
    joined = [join_run(folder.read()) for folder in folders.values()]
    named = zip(distinct_names(joined), folders.values(), joined, strict=True)
    return [
        Entry(number, name, folder, run, evaluate(run))
        for number, (name, folder, run) in enumerate(named, 1)
    ]


def leaderboards(entries: Sequence[Entry]) -> list[Leaderboard]:
    sets: list[list[Entry]] = []
    for entry in entries:
        fitting = next((found for found in sets if not _first_difference([entry], found)), None)
        if fitting is None:
            sets.append([entry])
        else:
            fitting.append(entry)
    benchmarks = [found[0].result.benchmark for found in sets]
    seen: Counter[str] = Counter()
    titles = []
    for name in benchmarks:
        seen[name] += 1
        titles.append(name if benchmarks.count(name) == 1 else f"{name}, set {seen[name]}")
    return [
        Leaderboard(
            titles[index],
            sorted(found, key=lambda entry: best_first(entry.result)),
            [
                f"Not ranked with {titles[other]}: {_first_difference(found, sets[other])}."
                for other in range(len(sets))
                if other != index and benchmarks[other] == benchmarks[index]
            ],
        )
        for index, found in enumerate(sets)
    ]


def _first_difference(these: Sequence[Entry], those: Sequence[Entry]) -> str | None:
    return next((d for a in these for b in those for d in differences(a.joined, b.joined)), None)


def best_first(result: Result) -> float:
    """The key that sorts results by their headline, whichever way it points."""
    assert result.headline is not None
    value = result.metrics[result.headline].value
    return -value if find_metric(result.headline).higher_is_better else value
