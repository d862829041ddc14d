"""`score`."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from affectbench.api.exporting import EXPORT_FILE
from affectbench.benchmarks.base import Benchmark
from affectbench.benchmarks.catalog import benchmark_ids, find_benchmark, newest_of
from affectbench.benchmarks.custom import EMOTION
from affectbench.benchmarks.locating import DataPaths, as_data
from affectbench.core.errors import OptionError, OutputError
from affectbench.core.names import BenchmarkName
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions, JudgeOptions, ScoringOptions
from affectbench.predictions.file import PredictionsFile
from affectbench.predictions.tool_files import holds_outputs
from affectbench.runner.judging import judged
from affectbench.runner.records import checked, command_line, refuse_idle_sheet
from affectbench.runner.spec import folder_name, suite_result
from affectbench.runner.stored_runs import Asked, from_file, from_folder, part_runs
from affectbench.scoring.evaluate import evaluate
from affectbench.scoring.joined import join_run
from affectbench.scoring.result import Result
from affectbench.store.files import read_json
from affectbench.store.packs import is_pack
from affectbench.store.record import RunRecord
from affectbench.store.run_folder import RunFolder, StoredRun
from affectbench.tables.in_memory import TABLES, columns_of, names_in


def score(
    benchmark: str | Benchmark,
    predictions: Any,
    data: Any = None,
    out: str | Path | None = None,
    *,
    name: str | None = None,
    data_options: DataOptions | None = None,
    scoring: ScoringOptions | None = None,
    judge: JudgeOptions | None = None,
    on: str | None = None,
    classes: Sequence[str] | None = None,
) -> Result:
    """Score predictions, or a run folder again, without the model.

    `predictions` is a path, a dict of columns, a list of dicts, or a pandas or polars frame. A
    column is a list, an array or a tensor. `classes` names integer predictions, and the numbers of
    a matrix such as `logits`, in their order. With `on="validation"` that split is scored.

    Nothing is written without `out`, which becomes a run folder. `name` names the model. For a
    mean over targets, the file or folder holds all of them, and so does `out`.
    """
    path = Path(predictions) if isinstance(predictions, str | PathLike) else None
    found = _declaration(benchmark, path, data) if path else find_benchmark(benchmark)
    reading, scoring = checked(data_options, on), scoring or ScoringOptions()
    classes = None if classes is None else names_in(classes)
    data = as_data(found, data, classes)
    command = command_line(
        "score",
        found.full_name,
        path or "PREDICTIONS",
        data=data,
        options=(reading, scoring),
        name=name,
        judge=judge,
        out=out,
    )
    if path and (is_pack(path) or (path.is_dir() and not holds_outputs(path))):
        source: Path | PredictionsFile = path
    elif table := path or columns_of(predictions):
        if path:
            _require_same_perturbation(path, found, reading)
        source = PredictionsFile.open(
            table, reading, found.answer_kinds, shares_columns=data is not None, classes=classes
        )
    else:
        raise OptionError(
            f"The predictions can't be this {type(predictions).__name__}. Give a path, or "
            f"{TABLES}, "
            "as in {'key': keys, 'logits': logits}."
        )
    asked, notes = Asked(data, reading, scoring, command), list[Notice]()
    if found.parts:
        runs, notes = part_runs(found, source, asked)
    elif isinstance(source, Path):
        runs = [from_folder(found, RunFolder(source), asked)]
    else:
        runs = [from_file(found, source, asked)]
    refuse_idle_sheet(reading, (notice for run in runs for notice in run.record.notices))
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
    if RunFolder(path).holds_run():
        protocol = RunFolder(path).read_record().protocol
        stored = protocol.name
        if str(name) == protocol.benchmark and stored.id in benchmark_ids():
            return newest_of(protocol.benchmark)  # Its version may be retired.
        is_absent = data is None and stored.id not in benchmark_ids()
        if is_absent and stored.id == BenchmarkName.parse(str(name)).id:
            variant, version = stored.variant or None, int(stored.version)
            return replace(EMOTION, id=stored.id, variant=variant, version=version)
    return find_benchmark(name)


def _require_same_perturbation(file: Path, found: Benchmark, reading: DataOptions) -> None:
    """The keys of a clean and a perturbed export are the same, so only its folder can tell."""
    beside = file.parent / EXPORT_FILE
    exported = read_json(beside) if beside.is_file() else None
    if not isinstance(exported, dict) or exported.get("benchmark") != found.full_name:
        return
    made = exported.get("perturbation")
    if [*map(str, reading.perturbations)] != ([made] if made else []):
        pictures, remedy = (made, f"Give --perturb {made}") if made else ("no", "Drop --perturb")
        raise OptionError(
            f"{file} lies in an export with {pictures} perturbation. {remedy}, or move the file "
            "if it answers other pictures."
        )


def _with_verdicts(run: StoredRun, judge: JudgeOptions, command: tuple[str, ...]) -> StoredRun:
    join_run(run)  # An unfinished run is refused before any verdict is paid for.
    return judged(replace(run, record=replace(run.record, command=command)), judge)


def _identity(record: RunRecord) -> tuple[object, ...]:
    return record.protocol.benchmark, record.protocol.perturbation, record.fingerprints


def _store(run: StoredRun, result: Result, folder: RunFolder) -> None:
    with folder.claim():
        held = folder.read_record() if folder.holds_run() else None  # Refuses another tool's.
        if held and folder.has_work() and _identity(held) != _identity(run.record):
            raise OutputError(f"{folder.path} holds another run. Choose another --out.")
        if run.folder and folder.path.samefile(run.folder):
            folder.write_scoring(run)
        else:
            folder.write_whole(run)
        folder.write_scores(result.to_json())
