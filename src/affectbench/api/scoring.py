"""`score`."""

from dataclasses import replace
from pathlib import Path

from affectbench.benchmarks.base import Benchmark
from affectbench.benchmarks.catalog import benchmark_ids, find_benchmark
from affectbench.benchmarks.custom import EMOTION
from affectbench.benchmarks.locating import DataPaths
from affectbench.core.benchmark_name import BenchmarkName
from affectbench.core.errors import InputError
from affectbench.core.options import DataOptions, JudgeOptions, ScoringOptions
from affectbench.runner.commands import command_line
from affectbench.runner.judging import judged
from affectbench.runner.part_runs import part_runs
from affectbench.runner.records import checked
from affectbench.runner.stored_runs import from_file, from_folder
from affectbench.runner.suites import folder_name, suite_result
from affectbench.scoring.evaluate import evaluate
from affectbench.scoring.joined import join_run
from affectbench.scoring.predictions_file import PredictionsFile
from affectbench.scoring.result import Result
from affectbench.store.record import RunRecord
from affectbench.store.run_folder import RunFolder, StoredRun


def score(
    benchmark: str | Benchmark,
    predictions: str | Path,
    data: DataPaths = None,
    out: str | Path | None = None,
    *,
    name: str | None = None,
    data_options: DataOptions | None = None,
    scoring: ScoringOptions | None = None,
    judge: JudgeOptions | None = None,
) -> Result:
    """Score a predictions file, or a run folder again, without the model.

    Nothing is written without `out`, which becomes a run folder. `name` names the model. For a
    mean over targets, the file or folder holds all of them, and so does `out`.
    """
    found, path = _declaration(benchmark, Path(predictions), data), Path(predictions)
    reading, scoring = checked(data_options), scoring or ScoringOptions()
    command = command_line(
        "score",
        found.full_name,
        path,
        data=data,
        options=(reading, scoring),
        name=name,
        judge=judge,
        out=out,
    )
    given = path, data, reading, scoring, command
    runs, notes = part_runs(found, *given) if found.parts else ([_one_run(found, *given)], [])
    if name:
        renamed = (replace(run.record, model=replace(run.record.model, name=name)) for run in runs)
        runs = [replace(run, record=record) for run, record in zip(runs, renamed, strict=True)]
    if judge:
        runs = [_with_verdicts(run, judge, command) for run in runs]
    results = [evaluate(join_run(run)) for run in runs]
    if found.parts:
        suite_result(found, results, notes)  # Refuses unlike parts before any is stored.
    for index, run in enumerate(runs if out is not None else ()):
        folder = Path(out or "", folder_name(run.record.protocol.name.id) if found.parts else "")
        results[index] = replace(results[index], run=str(folder if found.parts else out))
        _store(run, results[index], RunFolder(folder))
    return suite_result(found, results, notes) if found.parts else results[0]


def _declaration(name: str | Benchmark, path: Path, data: DataPaths) -> Benchmark:
    """A run folder records its protocol, so it needs only the name of a plug-in's benchmark."""
    if data is None and RunFolder(path).holds_run():
        stored = RunFolder(path).read_record().protocol.name
        if stored.id == BenchmarkName.parse(str(name)).id and stored.id not in benchmark_ids():
            variant, version = stored.variant or None, int(stored.version)
            return replace(EMOTION, id=stored.id, variant=variant, version=version)
    return find_benchmark(name)


def _one_run(
    benchmark: Benchmark,
    path: Path,
    data: DataPaths,
    reading: DataOptions,
    scoring: ScoringOptions,
    command: tuple[str, ...],
) -> StoredRun:
    if path.is_dir():
        return from_folder(benchmark, RunFolder(path), data, reading, scoring, command)
    file = PredictionsFile.open(
        path, reading, benchmark.answer_kinds, shares_columns=data is not None
    )
    return from_file(benchmark, file, data, reading, scoring, command)


def _with_verdicts(run: StoredRun, judge: JudgeOptions, command: tuple[str, ...]) -> StoredRun:
    join_run(run)  # An unfinished run is refused before any verdict is paid for.
    return judged(replace(run, record=replace(run.record, command=command)), judge)


def _identity(record: RunRecord) -> tuple[str, dict[str, str]]:
    return record.protocol.benchmark, record.fingerprints


def _store(run: StoredRun, result: Result, folder: RunFolder) -> None:
    with folder.claim():
        if folder.has_work() and _identity(folder.read_record()) != _identity(run.record):
            raise InputError(f"{folder.path} holds another run. Choose another --out.")
        if run.folder and folder.path.samefile(run.folder):
            folder.write_scoring(run)
        else:
            folder.write_whole(run)
        folder.write_scores(result.to_json())
