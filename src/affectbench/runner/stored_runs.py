"""What `score` starts from: a run folder or a predictions file, as a stored run."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import polars as pl

from affectbench.benchmarks.base import Benchmark
from affectbench.benchmarks.catalog import find_benchmark
from affectbench.benchmarks.locating import DataPaths
from affectbench.benchmarks.task import (
    Task,
    count_notices,
    load_task,
    protocol_of,
)
from affectbench.core.errors import (
    AmbiguousError,
    ChangedError,
    DataNotFoundError,
    IdleOptionError,
    InputError,
    OptionError,
    TableError,
)
from affectbench.core.notices import Notice
from affectbench.core.options import VALIDATION, DataOptions, ScoringOptions
from affectbench.core.records import Fallback, Record, Target, failure_of
from affectbench.datasets.gold import gold_columns
from affectbench.datasets.subjects import join_metadata, with_subjects
from affectbench.datasets.subset_lists import with_subsets
from affectbench.kinds.columns import SCORES_ROLE
from affectbench.predictions.columns import settle_columns
from affectbench.predictions.file import PredictionsFile
from affectbench.predictions.gathering import gathered
from affectbench.predictions.matching import (
    Matched,
    match_data,
    match_own_gold,
    refuse_missing,
    refuse_other_gold,
    rows_of_split,
    sample_table,
    with_file_metadata,
    with_metadata,
    without_failed_requests,
)
from affectbench.predictions.routing import AtHand, route
from affectbench.predictions.tool_files import SEVERAL_FACES
from affectbench.runner.records import data_record, fallback_notices
from affectbench.runner.spec import for_each_member
from affectbench.scoring.answers import refuse_idle
from affectbench.scoring.slicing import slice_rows
from affectbench.store.journal import Prediction, as_predictions, predictions_frame
from affectbench.store.record import DataRecord, ProtocolRecord, RunRecord
from affectbench.store.run_folder import METADATA_PREFIX, RunFolder, StoredRun
from affectbench.tables.table import NO_COLUMN, AbsentColumnError

_SPLIT_OF_FILE = "as in the predictions file"
_FOR_DATA = ("detect", "sampling", "fold_file", "image_root")
_SEVERAL_FACES = Fallback("several_faces", "several faces were found, and the largest counts")


class Asked(NamedTuple):
    """What `score` was given besides the benchmark and the predictions."""

    data: DataPaths
    reading: DataOptions
    scoring: ScoringOptions
    command: tuple[str, ...]


def from_folder(benchmark: Benchmark, folder: RunFolder, asked: Asked) -> StoredRun:
    data, reading, scoring, command = asked
    run = folder.read()
    record = run.record
    # A name without a version means the newest, so an older one was asked for by number.
    older = benchmark.version < int(record.protocol.name.version)
    if older or record.protocol.name.unversioned != benchmark.name.unversioned:
        raise OptionError(
            f"{folder.path} is a run of {record.protocol.benchmark}, not of "
            f"{benchmark.full_name if older else benchmark.id}. Name that benchmark, or run the "
            "model on this one."
        )
    if reading.on not in (None, record.protocol.on):
        raise OptionError(
            f"{folder.path} holds answers for the {record.protocol.on} split. Drop --on, or run "
            "the model again with it."
        )
    if reading.perturbation and str(reading.perturbation) != record.protocol.perturbation:
        raise OptionError(
            f"{folder.path} holds no answers for {reading.perturbation}. Drop --perturb, or run "
            "the model again with it."
        )
    known: Sequence[Record] = ()
    if data is not None:
        task = load_task(benchmark, data, replace(reading, on=record.protocol.on), trains=False)
        known, truth = task.test, sample_table(task.folds)
        shared = [name for name in ("id", *gold_columns(truth)) if name in run.samples]
        if run.samples.join(truth, on=shared, how="anti", nulls_equal=True).height:
            raise ChangedError(
                f"The samples or labels at --data are not those of {folder.path}. Drop --data: a "
                "run folder holds its own gold."
            )
    elif reading.scheme or reading.classes or reading.scale:
        raise OptionError(
            f"{folder.path} is a run folder, whose split, classes and scale are fixed. Drop "
            "--split, --folds, --test-share, --classes and --scale, or run again with them."
        )
    samples, notices = _join_metadata(run.samples, reading, known)
    refuse_idle(record.protocol, scoring, reading, run.predictions)
    for by in scoring.by or ():
        slice_rows(samples, by)  # A slice that is asked for anew follows today's rules.
    if scoring.threshold not in (None, record.scoring.threshold):  # And so does a threshold.
        record = replace(record, protocol=replace(record.protocol, checked=True))
    options = scoring.over(record.scoring).with_slices(reading.subset_columns)
    unchanged = options == record.scoring and samples is run.samples
    record = replace(
        record,
        scoring=options,
        notices=(*record.notices, *notices),
        command=record.command if unchanged else command,
    )
    return replace(run, record=record, samples=samples)


def _join_metadata(
    samples: pl.DataFrame, reading: DataOptions, known: Sequence[Record] = ()
) -> tuple[pl.DataFrame, list[Notice]]:
    """The `known` records bring their paths, which a table of samples lacks."""
    if not (reading.metadata or reading.subsets or reading.subjects_in_paths):
        return samples, []
    paths = {record.id: record.path for record in known}
    taken = [name for name in reading.subset_columns if METADATA_PREFIX + name in samples]
    rows = samples.select("id", "group", *(METADATA_PREFIX + name for name in taken)).iter_rows()
    records = []
    for name, group, *cells in rows:
        own = {column: cell for column, cell in zip(taken, cells, strict=True) if cell}
        records.append(Record(name, Target(), {}, group=group, path=paths.get(name), metadata=own))
    records, notices = join_metadata(records, reading)
    marked, found = with_subsets(with_subjects(records, reading), reading)
    return with_metadata(samples, marked), notices + found


def from_file(
    benchmark: Benchmark, file: PredictionsFile, asked: Asked, task: Task | None = None
) -> StoredRun:
    """`task` spares reading the data again."""
    data, reading, scoring, command = asked
    scoring = scoring.with_slices(reading.subset_columns)
    file = replace(file, scoring=scoring)
    if file.has_several_rows:  # Only the data can tell which samples have no row.
        file = replace(file, columns={r: key for r, key in file.columns.items() if r != "fold"})
        task = task or task_for(benchmark, file, data, reading)
        file = gathered(file, task)
    if benchmark.own_data:
        file = file.with_roles("split", "fold")
    if data is not None or not file.gold().has_gold():
        try:
            task = task or task_for(benchmark, file, data, reading)
        except DataNotFoundError:
            if data is not None:
                raise
            if not file.with_likely_gold().gold().has_gold():
                raise file.lacks_gold() from None
    if task:
        matched, protocol, source = _against_data(file, task, reading)
    else:
        matched, protocol, source = _against_own_gold(benchmark, file.with_likely_gold(), reading)
    unanswered = {} if scoring.partial else _unanswerable(matched, task)
    matched = without_failed_requests(matched)
    if not scoring.partial:
        refuse_missing(matched, unanswered)
    truth = matched.truth
    file = settle_columns(matched.file, truth, protocol, own_gold=not task)
    file = file.with_sentences_as_answers(protocol)
    matched = replace(matched, file=file)
    if task:
        refuse_other_gold(file, truth, task.classes)
    read_as = file.table.read_as({**file.columns, "scores": list(file.scores.columns.values())})
    notices = (*file.notices, *matched.notices, *([] if file.has_several_rows else read_as))
    predictions, model = file.read(matched.ids, protocol)
    failed = (predictions_frame(seed, unanswered.items()) for seed in model.seeds)
    predictions = as_predictions(predictions, *failed)
    crowded = _with_several_faces(matched)
    notices += (*(replace(n, level="note") for n in fallback_notices(crowded, protocol.on)),)
    tally = {fallback.kind: len(ids) for fallback, ids in crowded.items()}
    digests = {"predictions": file.digest}
    record = RunRecord(protocol, source, model, scoring, command, digests, notices, fallbacks=tally)
    refuse_idle(protocol, scoring, reading, predictions)
    return StoredRun(record, with_file_metadata(matched), predictions)


def _unanswerable(matched: Matched, task: Task | None) -> dict[str, Prediction]:
    """The failures of samples that have no row because no model could answer them."""
    answered = set(matched.ids)
    wanted = set(matched.samples["id"]) - answered
    missing = [record for record in task.test if record.id in wanted] if task else []
    if matched.file.tool and matched.file.tool.omits_misses:
        return {record.id: Prediction(failure="no_face") for record in missing}
    with suppress(InputError):  # The inputs may need a detector, which scoring does not.
        # Where the data has labels alone, every input would fail, and excuse any missing row.
        if task and missing and not failure_of(next(r for r in task.test if r.id in answered)):
            errors = takewhile(lambda pair: pair[1], ((r.id, failure_of(r)) for r in missing))
            return {name: Prediction(failure=e.kind, detail=str(e)) for name, e in errors if e}
    return {}


def _with_several_faces(matched: Matched) -> dict[Fallback, list[str]]:
    crowded = matched.file.table.frame.get_column(SEVERAL_FACES, default=None)
    ids = [] if crowded is None else matched.ids.filter(crowded).to_list()
    return {_SEVERAL_FACES: ids} if ids else {}


def _against_data(
    file: PredictionsFile, task: Task, reading: DataOptions
) -> tuple[Matched, ProtocolRecord, DataRecord]:
    benchmark = task.benchmark
    read = (d for d in task.datasets if d.name not in benchmark.training_only)
    records = [record for dataset in read for record in dataset.records]
    if reading.on == VALIDATION and len(task.folds) > 1:
        records += task.test  # Each fold names its validation samples anew.
    fixed = not benchmark.own_data or reading.scheme or any(r.split or r.fold for r in records)
    matched = match_data(file, task.folds, records, free_folds=not fixed)
    if "group" in reading.columns and matched.samples["group"].is_null().all():
        file.table.assign({"group": ()}, reading.columns)  # Refuses a header that no table has.
    if matched.own_folds or matched.samples.height < len(task.test):
        declared = replace(task.declared, samples=matched.samples.height)
        task = replace(task, split=_SPLIT_OF_FILE, declared=declared)
    elif not fixed and len(task.folds) == 1:
        task = replace(task, split="all samples, with any training done outside the harness")
    notices = [*task.notices, *matched.notices]
    return replace(matched, notices=notices), task.protocol(), data_record(task)


def task_for(
    benchmark: Benchmark, file: PredictionsFile, data: DataPaths, reading: DataOptions
) -> Task:
    """`--column` serves both tables: a header that the predictions have may be theirs alone."""
    own = {role for kind in file.kinds for role in kind.file_gold_roles}
    shared = {r: h for r, h in reading.columns.items() if r not in own or h != NO_COLUMN}
    reading = replace(reading, columns=shared)  # The data can't do without its gold.
    try:
        trains = "fold" in file.columns and not benchmark.training_only
        return load_task(benchmark, data, reading, trains=trains)
    except AbsentColumnError as error:
        if error.role not in file.columns or not file.table.has(reading.columns[error.role]):
            raise
        others = {role: header for role, header in reading.columns.items() if role != error.role}
        return task_for(benchmark, file, data, replace(reading, columns=others))


def _against_own_gold(
    benchmark: Benchmark, file: PredictionsFile, reading: DataOptions
) -> tuple[Matched, ProtocolRecord, DataRecord]:
    if reading.scheme not in (None, "all"):
        raise OptionError(
            f"--split {reading.scheme} needs --data. Without it, the file's own 'split' and 'fold' "
            "columns count."
        )
    idle = [f"column {role}" for role in reading.columns.keys() - {*file.roles, SCORES_ROLE, "key"}]
    for flag in (*idle, *(name for name in _FOR_DATA if getattr(reading, name))):
        raise IdleOptionError(f"--{flag.replace('_', '-')} has no effect without --data. Drop it.")
    # Some data sets withhold their test labels, so their benchmarks score the validation split.
    withheld = any(name.endswith(":validation") for name in benchmark.test_splits)
    tested: tuple[str, ...] = ("validation", "test") if withheld else ("test", "validation")
    tested = tested if reading.on != VALIDATION else (VALIDATION,)
    file = file.with_roles("split", "fold", *["group"] * (not reading.subjects_in_paths))
    file, set_aside = (file, []) if reading.scheme else rows_of_split(file, tested)
    matched = match_own_gold(file, benchmark.classes)
    samples, notices = _join_metadata(matched.samples, reading)
    notices += [*set_aside, *matched.notices]
    message = "The gold is the file's own, and was not checked against the data set."
    if samples["group"].is_null().all() and not benchmark.own_data:
        message += " It names no subjects or videos, so the interval may be too narrow."
    notices.append(Notice("gold-unchecked", message, "note" if benchmark.own_data else "warning"))
    official = benchmark.counts.get(reading.scored_split, {})
    found_counts = dict(samples["gold"].value_counts().iter_rows())
    notices += count_notices(reading.scored_split, found_counts, official)
    total = max(samples.height, sum(official.values()))
    protocol = protocol_of(benchmark, samples, reading, str(file.table.path), total)
    if benchmark.own_data:
        protocol = replace(protocol, split=_SPLIT_OF_FILE)
    elif reading.on == VALIDATION:
        protocol = replace(protocol, split=f"validation only, {_SPLIT_OF_FILE}")
    elif benchmark.aggregation == "fold-mean" and "fold" not in file.columns:
        if file.scoring.aggregation != "pooled":
            raise TableError(
                f"{benchmark.id} is a mean over folds, and {file.table.path} names none. Add a "
                "'fold' column, give --data, or pool the rows with --aggregation pooled."
            )
        protocol = replace(protocol, split="all rows of the predictions file, pooled")
    return replace(matched, samples=samples, notices=notices), protocol, DataRecord()


def folders_by_benchmark(path: Path) -> dict[str, RunFolder]:
    found: dict[str, RunFolder] = {}
    for folder in RunFolder(path).parts():
        benchmark = folder.read_record().protocol.name.id
        if (first := found.setdefault(benchmark, folder)) != folder:
            raise AmbiguousError(
                f"{path} holds two runs of {benchmark}: {first.path.name} and {folder.path.name}. "
                "Keep each model's runs in a folder of their own."
            )
    return found


def part_runs(
    mean: Benchmark, path: Path | PredictionsFile, asked: Asked
) -> tuple[list[StoredRun], list[Notice]]:
    """The runs of a folder or of predictions, and notes on what was left out."""
    if isinstance(path, PredictionsFile):
        return _from_one_file(mean, path, asked)
    folders = folders_by_benchmark(path)

    def run_of(part: str) -> StoredRun:
        if part not in folders:
            raise DataNotFoundError(f"{path} holds no run of it.")
        return from_folder(find_benchmark(part), folders[part], asked)

    return for_each_member(mean, run_of)


def _from_one_file(
    mean: Benchmark, file: PredictionsFile, asked: Asked
) -> tuple[list[StoredRun], list[Notice]]:
    parts = {name: find_benchmark(name) for name in mean.parts}
    own_gold = asked.data is None and file.gold().has_gold()
    tasks: dict[str, Task] = {}
    absent: dict[str, DataNotFoundError] = {}
    for name, part in parts.items() if not own_gold else ():
        try:
            tasks[name] = task_for(part, file, asked.data, asked.reading)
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
        return from_file(parts[name], file.keep(own), asked, tasks.get(name))

    runs, left_out = for_each_member(mean, run_of)
    return runs, [*left_out, *notes]
