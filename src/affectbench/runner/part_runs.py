"""The runs that make up a mean over targets, out of one predictions file or one folder."""

from pathlib import Path

from affectbench.benchmarks.base import Benchmark
from affectbench.benchmarks.catalog import find_benchmark
from affectbench.benchmarks.locating import DataPaths
from affectbench.benchmarks.task import Task
from affectbench.core.errors import DataNotFoundError, InputError
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions, ScoringOptions
from affectbench.predictions.file import PredictionsFile
from affectbench.predictions.routing import AtHand, route
from affectbench.runner.stored_runs import from_file, from_folder, task_for
from affectbench.runner.suites import for_each_member
from affectbench.store.run_folder import RunFolder, StoredRun


def folders_by_benchmark(path: Path) -> dict[str, RunFolder]:
    found: dict[str, RunFolder] = {}
    for folder in RunFolder(path).parts():
        benchmark = folder.read_record().protocol.name.id
        if (first := found.setdefault(benchmark, folder)) != folder:
            raise InputError(
                f"{path} holds two runs of {benchmark}: {first.path.name} and {folder.path.name}. "
                "Keep each model's runs in a folder of their own."
            )
    return found


def part_runs(
    mean: Benchmark,
    path: Path | PredictionsFile,
    data: DataPaths,
    reading: DataOptions,
    scoring: ScoringOptions,
    command: tuple[str, ...],
) -> tuple[list[StoredRun], list[Notice]]:
    """The runs of a folder or of predictions, and notes on what was left out."""
    if isinstance(path, PredictionsFile):
        return _from_one_file(mean, path, data, reading, scoring, command)
    folders = folders_by_benchmark(path)

    def run_of(part: str) -> StoredRun:
        if part not in folders:
            raise DataNotFoundError(f"{path} holds no run of it.")
        return from_folder(find_benchmark(part), folders[part], data, reading, scoring, command)

    return for_each_member(mean, run_of)


def _from_one_file(
    mean: Benchmark,
    file: PredictionsFile,
    data: DataPaths,
    reading: DataOptions,
    scoring: ScoringOptions,
    command: tuple[str, ...],
) -> tuple[list[StoredRun], list[Notice]]:
    parts = {name: find_benchmark(name) for name in mean.parts}
    own_gold = data is None and file.gold().has_gold()
    tasks: dict[str, Task] = {}
    absent: dict[str, DataNotFoundError] = {}
    for name, part in parts.items() if not own_gold else ():
        try:
            tasks[name] = task_for(part, file, data, reading)
        except DataNotFoundError as error:
            absent[name] = error
    if len(absent) == len(parts):
        reasons = (f"{name}: {error}" for name, error in absent.items())
        raise DataNotFoundError("\n".join([f"No target of {mean.id} has its data.", *reasons]))
    at_hand = {
        parts[n].datasets[0]: AtHand(t.datasets[0].records, t.test) for n, t in tasks.items()
    }
    homes, notes = route(file, [part.datasets[0] for part in parts.values()], at_hand)

    def run_of(name: str) -> StoredRun:
        if name in absent:
            raise absent[name]
        if not (own := homes == parts[name].datasets[0]).any():
            raise DataNotFoundError(f"{file.table.path} has no row for it.")
        given = data, reading, scoring, command, tasks.get(name)
        return from_file(parts[name], file.keep(own), *given)

    runs, left_out = for_each_member(mean, run_of)
    return runs, [*left_out, *notes]
