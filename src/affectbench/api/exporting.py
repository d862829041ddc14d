"""`export`: a benchmark's inputs under opaque keys, for a model that lives elsewhere."""

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from affectbench.auditing.findings import all_records
from affectbench.benchmarks.base import Benchmark
from affectbench.benchmarks.catalog import find_benchmark
from affectbench.benchmarks.conversations import write_conversations
from affectbench.benchmarks.locating import DataPaths
from affectbench.benchmarks.prompts import Prompt, find_prompt
from affectbench.benchmarks.task import Task, load_task
from affectbench.core.errors import (
    DataError,
    IdleOptionError,
    OptionError,
    OutputError,
    SampleError,
    counted,
    require_choice,
    some,
)
from affectbench.core.folds import Fold
from affectbench.core.hashing import opaque_key
from affectbench.core.names import is_litter
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.plain import WithJson
from affectbench.core.progress import track
from affectbench.core.records import Record
from affectbench.core.samples import Sample
from affectbench.datasets.gold import gold_frame
from affectbench.media.images import encode_png
from affectbench.preprocess.perturbations import perturbed
from affectbench.runner.plan import shuffled
from affectbench.runner.records import checked, fallback_notices, find_fallbacks
from affectbench.store.files import write_json
from affectbench.tables.writing import write_csv

EXPORT_FILE = "export.json"


@dataclass(frozen=True)
class Export(WithJson):
    """Also written to the folder as export.json."""

    benchmark: str
    folder: str
    classes: tuple[str, ...]
    split: str
    folds: list[str]
    samples: int
    training_rows: int
    partial: bool
    input: dict[str, Any]
    warnings: list[Notice]
    perturbation: str | None = None


def export(
    benchmark: str | Benchmark,
    data: DataPaths,
    out: str | Path,
    *,
    test_only: bool = False,
    limit: int | None = None,
    data_options: DataOptions | None = None,
    format: str = "csv",
    prompt: str | Path | None = None,
) -> Export:
    """Write test.csv (no labels), train.csv, adapt.csv, images as PNG and other inputs as .npy.

    `score` takes test.csv back once it has a `prediction` column or a score column per class.
    With `format="chat"`, the training and validation data are written as conversations instead.
    """
    require_choice("--format", format, ("csv", "chat"))
    if format == "chat" and (test_only or limit or (data_options and data_options.perturb)):
        raise IdleOptionError(
            "--format chat writes no test samples. Drop --test-only, --limit and --perturb."
        )
    folder, found = Path(out), find_benchmark(benchmark)
    if folder.is_file() or (
        folder.is_dir() and any(not is_litter(e.name) for e in folder.iterdir())
    ):
        raise OutputError(f"{folder} is not an empty folder. Choose another --out.")
    task = load_task(found, data, checked(data_options), trains=not test_only)
    if not test_only:
        task.require_subjects()
    # `score` takes a fold column to mean cross-validation, however few folds a limit leaves.
    has_folds, task = len(task.folds) > 1, task.limited(limit)
    if format == "chat":
        rows, warnings = _write_chat(task, find_prompt(task, prompt), folder)
    else:
        asked = find_prompt(task, prompt) if prompt or found.rouge else None
        rows, warnings = _write_tables(task, asked, folder, test_only, has_folds)
    summary = Export(
        benchmark=found.full_name,
        folder=str(folder),
        classes=task.outputs,
        split=task.split,
        folds=[fold.name for fold in task.folds],
        samples=0 if format == "chat" else len(task.test),
        training_rows=rows,
        partial=task.limit is not None,
        input=asdict(found.input),
        warnings=[],
        perturbation=task.declared.perturbation,
    )
    # Warnings name samples by id, which may spell their labels: they stay out of the folder.
    write_json(folder / EXPORT_FILE, summary.to_json())
    summary.warnings.extend([n for n in task.notices if n.level == "warning"] + warnings)
    return summary


def _write_chat(task: Task, prompt: Prompt, folder: Path) -> tuple[int, list[Notice]]:
    """Of several folds, each gets a folder of its own."""
    left_out: list[str] = []

    def replies(records: Sequence[Record]) -> Iterator[tuple[Sample, str]]:
        for record in track(shuffled(records), "Exporting"):
            shown = "clip" if task.benchmark.has_plain_clips else "image"
            inputs = {shown: record.inputs[shown], **prompt.inputs(record, 0, labelled=True)}
            sample = Sample(replace(record, inputs=inputs))
            with suppress(SampleError):
                sample.load()
            if sample.nbytes and sample.reference.reply:
                yield sample, sample.reference.reply
            else:
                left_out.append(record.id)

    if not all(fold.train and "image" in fold.train[0].inputs for fold in task.folds):
        raise DataError(f"{task.datasets[0].location} gives no training pictures. Add them.")
    rows = 0
    for number, fold in enumerate(task.folds, 1):
        own = folder / f"fold{number:02}" if task.folds[1:] else folder
        for part in ("train", "validation") if fold.validation else ("train",):
            rows += write_conversations(own / part, replies(getattr(fold, part)))
    message = f"Left out, as unreadable or without an answer: {some(dict.fromkeys(left_out), 3)}."
    return rows, [Notice("unusable-in-training", message)] if left_out else []


def _write_tables(
    task: Task, prompt: Prompt | None, folder: Path, test_only: bool, has_folds: bool
) -> tuple[int, list[Notice]]:
    """Returns the number of training rows, and the warnings."""
    found, folds = task.benchmark, task.folds
    folds = [Fold(fold.name, fold.test) for fold in folds] if test_only else folds
    records = all_records(folds)
    given = {name: None for record in records for name in record.inputs}
    names = [name for name in given if name not in ("question", *found.on_request)]
    if task.perturbation and not test_only:
        raise OptionError("--perturb changes the test set alone. Export it with --test-only.")
    shown = [perturbed(record, task.perturbation) for record in records]
    files, failures = _write_inputs(shown, names, folder)

    def row(fold: Fold, record: Record) -> list[str | None]:
        key, failure = opaque_key(record.id), failures.get(record.id)
        named_fold = [fold.name] if has_folds else []
        asked = [prompt.render(record, 0)] if prompt else []
        seen = map(record.metadata.get, visible)
        return [key, *named_fold, *files[record.id], failure, *asked, *seen]

    visible = [name for name in found.visible_metadata if any(name in r.metadata for r in records)]
    columns = ["path" if name == "image" else name for name in names]
    headers = ["id", *(["fold"] if has_folds else []), *columns, "failure"]
    headers += [*(["question"] if prompt else []), *visible]
    write_csv(folder / "test.csv", headers, (row(f, r) for f in folds for r in shuffled(f.test)))
    training = [
        (fold, part, record)
        for fold in folds
        for part in ("train", "validation")
        for record in shuffled(getattr(fold, part))
    ]
    if training:
        gold = gold_frame([record.target for _, _, record in training])
        gold = gold if task.classes else gold.drop("gold")
        rows = (
            [*row(fold, record), part, *answers, record.group and opaque_key(record.group)]
            for (fold, part, record), answers in zip(training, gold.iter_rows(), strict=True)
        )
        write_csv(folder / "train.csv", [*headers, "split", *gold.columns, "group"], rows)
    if adapt := [row(fold, record) for fold in folds for record in shuffled(fold.adapt)]:
        write_csv(folder / "adapt.csv", headers, adapt)
    exported = [
        replace(r, inputs={n: r.inputs[n] for n in names if n in r.inputs}) for r in records
    ]
    warnings = fallback_notices(find_fallbacks(exported), "exported")
    if failures:
        message = f"Listed without a path: {counted(len(failures), 'image')}: {some(failures, 3)}."
        warnings.append(Notice("unreadable", message))
    return len(training), warnings


def _write_inputs(
    records: Sequence[Record], names: Sequence[str], folder: Path
) -> tuple[dict[str, list[str | None]], dict[str, str]]:
    """Each record's files in the order of `names`, and the kind of failure where it has none."""
    files: dict[str, list[str | None]] = {}
    failures = {}
    folder.mkdir(parents=True, exist_ok=True)
    for record in track(shuffled(records), "Exporting"):
        try:
            loaded = {name: record.inputs[name].load() for name in names if name in record.inputs}
        except SampleError as error:
            loaded, failures[record.id] = {}, error.kind
        key = opaque_key(record.id)
        files[record.id] = [_write_input(folder, name, key, loaded.get(name)) for name in names]
    return files, failures


def _write_input(folder: Path, name: str, key: str, value: Any) -> str | None:
    if value is None:
        return None
    if np.asarray(value).dtype == object:
        raise OptionError(f"export can't write the input '{name}'. Use the data's own files.")
    file = f"images/{key}.png" if name == "image" else f"{name}/{key}.npy"
    (folder / file).parent.mkdir(parents=True, exist_ok=True)
    if name == "image":
        (folder / file).write_bytes(encode_png(value))
    else:
        # Through memory, as NumPy's own error does not tell a full disk.
        content = io.BytesIO()
        np.save(content, value, allow_pickle=False)
        (folder / file).write_bytes(content.getbuffer())
    return file
