"""`compare`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from affectbench.benchmarks.catalog import mean_over
from affectbench.benchmarks.means import mean_result, paired_means
from affectbench.core.errors import IncomparableError, OptionError, some
from affectbench.runner.stored_runs import folders_by_benchmark
from affectbench.scoring.compare import Comparison, compare_runs, distinct_names
from affectbench.scoring.evaluate import evaluate
from affectbench.scoring.joined import join_run
from affectbench.scoring.result import Result
from affectbench.scoring.robustness import Sweep, compare_sweeps, sweep_runs
from affectbench.store.run_folder import RunFolder

Run = str | Path | Result


def folders_of(runs: Run | Sequence[Run]) -> list[Path]:
    """Runs as they may be given: folders, and results that were kept in folders."""
    if isinstance(runs, str | PathLike):
        return [Path(runs)]
    if isinstance(runs, Result) and (runs.run or runs.parts):
        return folders_of(runs.run or runs.parts)
    if isinstance(runs, Iterable) and not isinstance(runs, Mapping | bytes):
        return [folder for run in runs for folder in folders_of(run)]
    raise OptionError("A run is a folder, or the result of `run` or `score` with out=FOLDER.")


def compare(runs: Sequence[Run]) -> Comparison:
    """The paired difference of every two runs, with its interval and p-value.

    Folders that hold the runs of a mean over targets are compared on each target and on the mean.
    Folders of sweeps are compared on their clean runs, and on the share of that score they keep.
    """
    folders = [RunFolder(folder_of(run)) for run in runs]
    if len(folders) > 1 and all(map(_holds_sweep, folders)):
        return _compare_sweeps(folders)
    for folder in filter(_holds_sweep, folders):
        raise IncomparableError(
            f"{folder.path} holds a sweep. Compare it with another sweep, or name its runs, such "
            f"as {folder.parts()[0].path}."
        )
    single = [folder.read_record().protocol.name.id for folder in folders if folder.holds_run()]
    if len(folders) > max(1, len(single)) and all(map(mean_over, single)):
        return _compare_means([folder.path for folder in folders])
    return compare_runs([join_run(folder.read()) for folder in folders])


def folder_of(run: Run) -> Path:
    first, *others = folders_of(run)
    return first.parent if others else first


def _holds_sweep(folder: RunFolder) -> bool:
    parts = [] if folder.holds_run() else [part for part in folder.parts() if part.holds_run()]
    return len({part.read_record().protocol.perturbation for part in parts}) > 1


def _compare_sweeps(folders: Sequence[RunFolder]) -> Comparison:
    held = [sorted(folder.parts(), key=_is_perturbed) for folder in folders]
    cleans = [join_run(parts[0].read()) for parts in held]
    comparison, names = compare_runs(cleans), distinct_names(cleans)
    sweeps = [
        Sweep.of(sweep_runs(clean, (join_run(part.read()) for part in parts[1:])), name)
        for name, clean, parts in zip(names, cleans, held, strict=True)
    ]
    summaries = [sweep.summary() for sweep in sweeps]
    return replace(comparison, robustness=summaries, robustness_pairs=compare_sweeps(sweeps))


def _is_perturbed(folder: RunFolder) -> bool:
    return bool(folder.read_record().protocol.perturbation)


def _compare_means(paths: Sequence[Path]) -> Comparison:
    held = [folders_by_benchmark(path) for path in paths]
    means = []
    for path, folders in zip(paths, held, strict=True):
        found = [mean_over(benchmark) for benchmark in folders]
        if not found[0] or any(other is not found[0] for other in found):
            raise IncomparableError(
                f"{path} holds runs of {some(folders)}, which make no single mean among the "
                "installed benchmarks. Name run folders of one benchmark, or install its plug-in."
            )
        means.append(found[0])
    for path, mean, folders in zip(paths, means, held, strict=True):
        if mean is not means[0]:
            difference = f"source ({means[0].id}; {mean.id})"
        elif lone := folders.keys() ^ held[0].keys():
            difference = f"targets (in only one of them: {some(sorted(lone))})"
        else:
            continue
        raise IncomparableError(
            f"{paths[0]} and {path} can't be compared: they differ in {difference}. Run both with "
            "the same benchmark and data."
        )
    parts = means[0].parts
    methods = [[join_run(folders[p].read()) for p in parts if p in folders] for folders in held]
    for runs in methods:
        mean_result(means[0], [evaluate(run) for run in runs])  # Refuses unlike parts.
    each = [compare_runs(runs) for runs in zip(*methods, strict=True)]
    if whole := paired_means(means[0], methods):
        return replace(whole, parts=each)
    raise IncomparableError(
        f"{means[0].full_name} has no paired test: its parts average over different numbers of "
        "folds or classes. Compare the runs of each part."
    )
