"""Leaderboards: the runs of a report, or their means, in sets that may be ranked together."""

import os
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import combinations
from pathlib import Path
from typing import TypeVar

from affectbench.benchmarks.base import Benchmark
from affectbench.benchmarks.catalog import mean_over
from affectbench.benchmarks.means import as_folds, mean_result, method_of, paired_means
from affectbench.core.errors import OptionError, did_you_mean, some
from affectbench.core.plain import with_texts
from affectbench.core.secrets import without_places
from affectbench.metrics.catalog import find_metric
from affectbench.metrics.intervals import LEVEL, Estimate
from affectbench.reporting.sources import Sources, sources_of
from affectbench.scoring.comparability import conditions, unfair
from affectbench.scoring.compare import (
    Comparison,
    compare_runs,
    differences,
    distinct_names,
    model_names,
)
from affectbench.scoring.evaluate import evaluate
from affectbench.scoring.joined import JoinedRun, join_run
from affectbench.scoring.result import Result
from affectbench.scoring.robustness import Sweep, twin_difference
from affectbench.store.record import RunRecord
from affectbench.store.run_folder import RunFolder

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Entry:
    """A leaderboard's row: one run, scored anew. `number` is its place on the command line.

    `twins` are the report's runs that differ from this one only by a perturbation. The row
    of a mean has its runs as `parts`, by their targets.
    """

    number: int
    name: str
    folder: RunFolder
    joined: JoinedRun
    result: Result
    twins: list["Entry"] = field(default_factory=list)
    parts: dict[str, "Entry"] = field(default_factory=dict)

    @property
    def record(self) -> RunRecord:
        return self.joined.run.record

    @property
    def headline(self) -> str:
        return self.record.protocol.headline

    @property
    def target(self) -> str:
        return self.record.protocol.name.id

    @property
    def score(self) -> Estimate:
        return self.result.metrics[self.headline]

    @cached_property
    def sources(self) -> Sources:
        return sources_of(self.record)

    @cached_property
    def mean(self) -> Benchmark | None:
        """The mean that this run is a part of, if the run has a value for its headline."""
        mean = mean_over(self.target)
        return mean if mean and mean.headline in self.result.metrics else None

    @property
    def cross_domain_mean(self) -> Benchmark | None:
        """A cross-domain run is shown in its mean's table even where it is the only part."""
        return self.mean if self.record.protocol.domains else None


@dataclass(frozen=True, eq=False)
class Leaderboard:
    """Runs of which every two are comparable, the best first.

    `title` names the benchmark exactly, and `heading` its data as a paper would. `why_separate`
    says why they are not ranked with the other runs on that benchmark and data. The board of a
    `mean` also shows the means over other targets, as `unranked`.
    """

    title: str
    entries: list[Entry]
    why_separate: list[str]
    heading: str
    mean: Benchmark | None = None
    unranked: Sequence[Entry] = ()

    @cached_property
    def comparison(self) -> Comparison | None:
        if len(self.entries) < 2 or any(e.record.protocol.absent_plugins for e in self.entries):
            return None
        if self.mean:
            methods = [[part.joined for part in e.parts.values()] for e in self.entries]
            return paired_means(self.mean, methods)
        return compare_runs([entry.joined for entry in self.entries])

    @cached_property
    def sweeps(self) -> list[Sweep]:
        swept = sorted((entry for entry in self.entries if entry.twins), key=lambda e: e.number)
        return [Sweep.of([e.joined, *(t.joined for t in e.twins)], e.name) for e in swept]

    def winner(self, key: str) -> Entry | None:
        """The run that the paired test of this metric puts above each of the others."""
        wins: Counter[Entry] = Counter()
        pairs = self.comparison.pairs if self.comparison else []
        for (a, b), pair in zip(combinations(self.entries, 2), pairs, strict=False):
            if (figure := pair.metrics.get(key)) and figure.p_value <= 1 - LEVEL:
                wins[a if (figure.difference > 0) == find_metric(key).higher_is_better else b] += 1
        rivals = sum(key in entry.result.metrics for entry in self.entries) - 1
        return next((e for e in self.entries if wins[e] == rivals > 0), None)


def read_entries(runs: Sequence[str | Path], names: Mapping[str, str] | None = None) -> list[Entry]:
    """`names` leads from a model's name or a run's folder to the name of its row."""
    if not runs:
        raise OptionError("Name one or more run folders to report.")
    folders: dict[Path, RunFolder] = {}
    for part in (part for run in runs for part in RunFolder(Path(run)).parts()):
        folders.setdefault(part.path.resolve(), part)
    stored = [folder.read() for folder in folders.values()]
    models = [run.record.model for run in stored]
    known = list(zip(model_names(models), (model.name for model in models), strict=True))
    asked = _renamed("--row", names or {}, known, [[folder] for folder in folders.values()])
    given = model_names([replace(m, name=n or m.name) for m, n in zip(models, asked, strict=True)])
    entries, common = [], os.path.commonpath([place.parent for place in folders])
    for number, (folder, run, name) in enumerate(zip(folders.values(), stored, given, strict=True)):
        record, clean = run.record, partial(without_places, folders=run.record.data.folders)
        model = with_texts(replace(record.model, name=name), clean, "name", "settings", "choices")
        record = replace(record, model=model, notices=tuple(with_texts(record.notices, clean)))
        result = evaluate(joined := join_run(replace(run, record=record)))
        result = with_texts(result, clean, "warnings", "notes", "failed_samples", "choices")
        words = (
            without_places(w, [str(Path(w.rpartition("=")[2]).parent)]) for w in record.command
        )
        result = replace(result, model=model.name, command=shlex.join(words))
        if folder.path.is_absolute():  # It tells apart the runs of one model.
            shown = folder.path.resolve().relative_to(common)
            joined = replace(joined, run=replace(joined.run, folder=shown))
            result = replace(result, run=str(shown))
        entries.append(Entry(number + 1, model.name, folder, joined, result))
    for entry in (entry for entry in entries if entry.result.perturbation):
        _add_as_twin(entry, entries)
    return entries


def _add_as_twin(entry: Entry, entries: Sequence[Entry]) -> None:
    """Of several clean runs that fit, one in the same folder counts."""
    cleans = (one for one in entries if not one.result.perturbation)
    for clean in sorted(cleans, key=lambda one: one.folder.path.parent != entry.folder.path.parent):
        has = [twin.result.perturbation for twin in clean.twins]
        # An entry's own run names its folder as the reader sees it, where no weights are found.
        both = (
            replace(e.joined, run=replace(e.joined.run, folder=e.folder.path))
            for e in (clean, entry)
        )
        if not (entry.result.perturbation in has or twin_difference(*both)):
            clean.twins.append(entry)
            return


def _renamed(
    flag: str,
    names: Mapping[str, str],
    known: Sequence[Sequence[str]],
    folders: Sequence[Sequence[RunFolder]],
) -> list[str | None]:
    """Each row's or column's new name. It is `known` by some names, and by its runs' folders."""
    found: list[str | None] = [None] * len(known)
    for old, new in names.items():
        place = Path(old).resolve()
        meant = [index for index, own in enumerate(known) if old in own] or [
            index
            for index, own in enumerate(folders)
            if any(place in (one.path.resolve(), one.path.resolve().parent) for one in own)
        ]
        if not meant:
            each = dict.fromkeys(own[0] for own in known)
            raise OptionError(
                f"{flag} names '{old}', which is not in this report.{did_you_mean(old, each)} Give "
                f"a run folder, or one of: {some(each, 12)}."
            )
        for index in meant:
            found[index] = new
    return found


def sets_of(items: Iterable[T], fits: Callable[[T, T], object]) -> list[list[T]]:
    """Each item joins the first set with all of whose members it fits."""
    sets: list[list[T]] = []
    for item in items:
        fitting = (found for found in sets if all(fits(item, other) for other in found))
        if found := next(fitting, None):
            found.append(item)
        else:
            sets.append([item])
    return sets


def leaderboards(
    entries: Sequence[Entry], names: Mapping[str, str] | None = None
) -> list[Leaderboard]:
    """`names` leads from a heading, a benchmark or a run's folder to the name of its column."""
    sets = sets_of(entries, lambda a, b: not _first_difference([a], [b]))
    firsts = [found[0] for found in sets]
    changes = ["".join(f", {mark}" for mark in e.result.conditions) for e in firsts]
    data = [
        e.sources.title + ", validation" * e.result.validation + change
        for e, change in zip(firsts, changes, strict=True)
    ]
    benchmarks = [e.result.benchmark + change for e, change in zip(firsts, changes, strict=True)]
    ids = [entry.record.protocol.name.unversioned for entry in firsts]
    titles, headings = _told_apart(benchmarks, data, "{}, {}"), _told_apart(data, ids, "{} ({})")
    known = list(zip(headings, titles, data, benchmarks, ids, strict=True))
    given = _renamed("--column", names or {}, known, [[e.folder for e in found] for found in sets])
    headings = _told_apart(
        [new or old for new, old in zip(given, headings, strict=True)], ids, "{} ({})"
    )
    return [
        Leaderboard(
            titles[index],
            sorted(_with_distinct_names(found), key=_best_first),
            [
                f"Not ranked with {titles[other]}: {_first_difference(found, sets[other])}."
                for other in range(len(sets))
                if other != index and known[other][2:] == known[index][2:]
            ],
            headings[index],
        )
        for index, found in enumerate(sets)
    ]


def _told_apart(names: Sequence[str], details: Sequence[str], form: str) -> list[str]:
    """Equal names get their details where those differ, and else a number."""
    pairs = list(zip(names, details, strict=True))
    longer = [
        form.format(name, detail) if any(n == name and d != detail for n, d in pairs) else name
        for name, detail in pairs
    ]
    return [
        f"{name}, ranking {longer[: index + 1].count(name)}" if longer.count(name) > 1 else name
        for index, name in enumerate(longer)
    ]


def _with_distinct_names(entries: Sequence[Entry]) -> list[Entry]:
    names = distinct_names([entry.joined for entry in entries])
    return [replace(entry, name=name) for entry, name in zip(entries, names, strict=True)]


def _first_difference(these: Sequence[Entry], those: Sequence[Entry]) -> str | None:
    first, second = these[0].result, those[0].result
    for name in ("perturbation", "label_noise"):
        mine, theirs = getattr(first, name) or "none", getattr(second, name) or "none"
        if mine != theirs:
            return f"they differ in {name.replace('_', ' ')} ({mine}; {theirs})"
    found = (d for a in these for b in those for d in differences(a.joined, b.joined))
    partly = "only one of them is partial" if first.partial != second.partial else None
    return next(found, partly)


def _best_first(entry: Entry) -> float:
    return -entry.score.value if find_metric(entry.headline).higher_is_better else entry.score.value


def mean_leaderboards(boards: Sequence[Leaderboard]) -> list[Leaderboard]:
    ranked_in = {entry: board for board in boards for entry in board.entries}
    several = len({entry.target for entry in ranked_in}) > 1
    parts = (entry for entry in ranked_in if (entry.mean if several else entry.cross_domain_mean))

    def comparable(these: list[Entry], those: list[Entry]) -> bool:
        first, second = these[0], those[0]
        shared = ((a, b) for a in these for b in those if a.target == b.target)
        return (
            first.mean is second.mean
            and first.result.conditions == second.result.conditions
            and not any(unfair(first.record, second.record))
            and all(ranked_in[a] is ranked_in[b] for a, b in shared)
        )

    sets = sets_of(_runs_of_each_method(sorted(parts, key=lambda e: e.number)), comparable)
    found = [_mean_board(s) for s in sets if s[0][0].cross_domain_mean or max(map(len, s)) > 1]
    titles = _told_apart([board.title for board in found], [""] * len(found), "")
    return [replace(one, title=t, heading=t) for one, t in zip(found, titles, strict=True)]


def _runs_of_each_method(entries: Sequence[Entry]) -> Iterator[list[Entry]]:
    """Where a method met a target twice, its folders say which runs belong together."""

    def repeats(runs: list[Entry]) -> bool:
        return len({entry.target for entry in runs}) < len(runs)

    method = {entry: (entry.mean, method_of(entry.result)) for entry in entries}
    home = {entry: entry.folder.path.resolve().parent for entry in entries}
    for alike in sets_of(entries, lambda a, b: method[a] == method[b]):
        for runs in sets_of(alike, lambda a, b: home[a] == home[b]) if repeats(alike) else [alike]:
            yield from [[entry] for entry in runs] if repeats(runs) else [runs]


def _mean_entry(mean: Benchmark, runs: Sequence[Entry]) -> Entry:
    parts = {target: entry for target in mean.parts for entry in runs if entry.target == target}
    first, whole = next(iter(parts.values())), as_folds(mean, [e.joined for e in parts.values()])
    result = mean_result(mean, [entry.result for entry in parts.values()])
    return Entry(first.number, result.model, first.folder, whole, result, parts=parts)


def _mean_board(methods: list[list[Entry]]) -> Leaderboard:
    first = methods[0][0]
    assert first.mean is not None
    rows = _with_distinct_names([_mean_entry(first.mean, runs) for runs in methods])
    fullest = max((row.parts.keys() for row in rows), key=len)
    ranked = sorted((row for row in rows if row.parts.keys() == fullest), key=_best_first)
    rules = "backbone {backbone}, selection rule {selection rule}".format_map
    how = rules(conditions(first.record)) if first.record.model.trained_here else "ready models"
    title = ranked[0].result.benchmark + f", {how}" * bool(first.cross_domain_mean)
    title += "".join(f", {mark}" for mark in first.result.conditions)
    return Leaderboard(title, ranked, [], title, first.mean, [r for r in rows if r not in ranked])
