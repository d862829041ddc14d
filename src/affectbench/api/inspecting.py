"""Looking at the data before a run: `audit` and `crops`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from affectbench.auditing.findings import Audit, Finding, all_records, find_problems
from affectbench.benchmarks.base import Benchmark
from affectbench.benchmarks.catalog import find_benchmark, find_mean, suite_members
from affectbench.benchmarks.locating import DataPaths, as_one_of_several
from affectbench.benchmarks.task import load_task
from affectbench.core.errors import (
    DataNotFoundError,
    IdleOptionError,
    LimitError,
    OptionError,
    did_you_mean,
)
from affectbench.core.hashing import seeded_order
from affectbench.core.ids import IdIndex
from affectbench.core.options import DataOptions
from affectbench.core.perturbing import Perturbation
from affectbench.core.plain import WithJson
from affectbench.core.progress import track
from affectbench.core.records import Record
from affectbench.media.images import encode_png
from affectbench.reporting.contact_sheet import Shown, draw_sheet, entry_of, is_clip
from affectbench.runner.records import checked
from affectbench.runner.spec import for_each_member
from affectbench.store.outputs import Outputs


def audit(
    benchmark: str | Benchmark, data: DataPaths = None, *, data_options: DataOptions | None = None
) -> Audit:
    """Look for copies across splits, shared groups, broken files and wrong counts."""
    if suite_members(benchmark):

        def of_member(name: str) -> Audit:
            own = as_one_of_several(find_benchmark(name), data)
            return audit(name, own, data_options=data_options)

        parts, notes = for_each_member(str(benchmark), of_member)
        mean = find_mean(benchmark)
        absent = [Finding(note.code, 1, note.message) for note in notes if mean]
        name = mean.full_name if mean else str(benchmark)
        return Audit(name, sum(part.images for part in parts), absent, parts)
    found = find_benchmark(benchmark)
    try:
        task, findings = load_task(found, data, checked(data_options), trains=True), []
    except DataNotFoundError as error:
        if not found.training_only:
            raise
        task = load_task(found, data, checked(data_options), trains=False)
        findings = [Finding("source-absent", 1, f"{str(error).split('. ')[0]}.")]
    findings += find_problems(task.folds)
    findings += [Finding(n.code, 1, n.message) for n in task.notices if n.level == "warning"]
    if not any(fold.train for fold in task.folds):
        message = "The data has no training split, so no test image was checked against one."
        findings.append(Finding("no-training-split", 1, message))
    return Audit(found.full_name, len(all_records(task.folds)), findings)


_CLIPS, _STILLS, _MOST, _IN_A_ROW = 12, 60, 400, 10


@dataclass(frozen=True)
class ContactSheet(WithJson):
    """`shown` is in the sheet's order, and drawn from `samples` training and test samples."""

    benchmark: str
    file: str
    packaging: str
    samples: int
    shown: list[Shown]


def crops(
    benchmark: str | Benchmark,
    data: DataPaths,
    out: str | Path,
    *,
    count: int | None = None,
    seed: int = 0,
    ids: Sequence[str] = (),
    data_options: DataOptions | None = None,
    overwrite: bool = False,
) -> ContactSheet:
    """Draw a seeded sample of the prepared inputs, or those of `ids`, into one PNG file.

    With `perturb` among the options, each sample is drawn clean and under each perturbation.
    """
    file, found = Path(out), find_benchmark(benchmark)
    if file.suffix.lower() != ".png":
        raise OptionError(f"--out takes a .png file, and got {file}.")
    if count is not None and not 1 <= count <= _MOST:
        raise OptionError(f"--count lies between 1 and {_MOST}.")
    options = checked(data_options)
    rows = _rows(options.perturbations)
    conditions = [condition for row in rows for condition in row]
    task = load_task(found, data, replace(options, perturb=None), trains=False)
    records = {record.id: record for record in all_records(task.folds) if "image" in record.inputs}
    if not records:
        raise IdleOptionError(
            f"{found.id} has no pictures in this data, so there is nothing to draw."
        )
    places = [Path(dataset.location) for dataset in task.datasets]
    starts = [place.parent if place.is_file() else place for place in places]
    starts += [Path(options.image_root)] if options.image_root else []
    named = (r.path for r in records.values() if r.path and r.path.endswith(file.name))
    outputs = Outputs("crops", overwrite, [*places, *(s / path for path in named for s in starts)])
    outputs.check(file)
    clips = all(map(is_clip, records.values()))
    count = count or max(1, (_CLIPS if clips else _STILLS) // len(conditions))
    drawn = seeded_order(records, seed, "crops")[:count]
    chosen = _named(ids, list(records.values())) if ids else sorted(drawn)
    if len(chosen) * len(conditions) > _MOST and len(chosen) > 1:
        raise LimitError(f"A sheet holds {_MOST} pictures. Lower --count, or perturb less.")
    entries = [entry_of(records[n], one) for n in track(chosen, "Preparing") for one in conditions]
    in_a_row = max(map(len, rows)) if len(conditions) > 2 else None
    with outputs.writing(file) as scratch:
        scratch.write_bytes(encode_png(draw_sheet(entries, clips=clips, in_a_row=in_a_row)))
    shown = [one for one, _ in entries]
    return ContactSheet(found.full_name, str(file), task.packaging, len(records), shown)


def _rows(asked: Sequence[Perturbation]) -> list[list[Perturbation | None]]:
    """Each starts with the clean picture. Many conditions get a row for each perturbation."""
    by_name = groupby(asked, lambda one: len(asked) >= _IN_A_ROW and one.name)
    return [[None, *row] for _, row in by_name] or [[None]]


def _named(ids: Sequence[str], records: Sequence[Record]) -> list[str]:
    index = IdIndex(records)
    for name in ids:
        if not index.find(name):
            hint = did_you_mean(name, (record.id for record in records[:2000]))
            raise OptionError(f"--id '{name}' is no sample.{hint} Ids look like '{records[0].id}'.")
    return [match for name in ids for match in index.find(name)][:_MOST]
