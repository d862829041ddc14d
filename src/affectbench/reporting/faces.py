"""The only images of people in a report. A run folder holds none, so the data is read again."""

import io
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from affectbench.auditing.findings import all_records
from affectbench.benchmarks.catalog import newest_of
from affectbench.benchmarks.task import load_task
from affectbench.core.errors import ChangedError, DataError, InputError, SampleError, counted
from affectbench.core.hashing import fingerprint, seeded_order
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.perturbing import Perturbation
from affectbench.core.records import Record
from affectbench.core.secrets import without_places
from affectbench.datasets.arrays import NAME as ARRAYS
from affectbench.metrics.base import NO_CLASS, Outcomes
from affectbench.preprocess.perturbations import perturbed
from affectbench.reporting.document import Block, Gallery, Notices, Paragraph, Picture, Section
from affectbench.reporting.leaderboards import Entry, Leaderboard
from affectbench.store.run_folder import METADATA_PREFIX

MOST_PICTURES = 2000
_SHOWN_AT_FIRST = 24
_MOST_SLICE_VALUES = 50
_LONGEST_SIDE = 112
_MOST_PAIRS = 12
Records = Mapping[str, Record]


class FaceFinder:
    """Finds the faces for a report's galleries. `warnings` names the runs where it could not."""

    def __init__(self) -> None:
        self.warnings: list[Notice] = []
        self._read: dict[str, Records] = {}
        self._found: dict[Entry, Records | Notice] = {}

    def mistakes(self, leaderboard: Leaderboard) -> list[Section]:
        """Its runs share their samples, so one run's data serves for all."""
        found = (self._faces(entry) for entry in leaderboard.entries)
        records = next((one for one in found if not isinstance(one, Notice)), None)
        if records and (name := leaderboard.entries[0].result.perturbation):
            records = {key: perturbed(r, Perturbation.parse(name)) for key, r in records.items()}
        return list(_mistakes(leaderboard.entries, records)) if records else []

    def leaks(self, entry: Entry) -> list[Section]:
        if isinstance(found := self._faces(entry), Notice):
            return [Section("Faces", [Notices([found])])]
        return list(_leaked_pairs(entry, found))

    def _faces(self, entry: Entry) -> Records | Notice:
        if entry not in self._found:
            try:
                self._found[entry] = records = self._records(entry)
                _refuse_other_data(entry, records)
                if not all("image" in record.inputs for record in records.values()):
                    raise DataError("its data holds no pictures.")
            except (InputError, SampleError) as error:
                notice = Notice("faces-unavailable", f"No faces for {entry.folder.path}: {error}")
                self.warnings.append(notice)
                self._found[entry] = replace(notice, message=without_places(notice.message))
        return self._found[entry]

    def _records(self, entry: Entry) -> Records:
        record = entry.record
        data, trains = record.data, record.model.trained_here
        if not data.locations:
            raise DataError("it was scored without its data. Score it again with --data.")
        if ARRAYS in data.locations.values():
            raise DataError("its pictures were arrays, which are not kept. Run it on files.")
        key = fingerprint(record.protocol.benchmark, data.locations, data.options, trains)
        if record.scoring.unit == "clip":
            raise DataError("it is scored by clip. Report a run that is scored by frame.")
        if key not in self._read:
            benchmark = newest_of(record.protocol.benchmark)
            try:
                task = load_task(
                    benchmark, data.locations, DataOptions(**data.options), trains=trains
                )
            except InputError as error:
                raise DataError(
                    f"its data can't be read at {', '.join(data.locations.values())}. "
                    f"Put it back there. ({error})"
                ) from None
            found = [*(r for d in task.datasets for r in d.records), *all_records(task.folds)]
            self._read[key] = {found_record.id: found_record for found_record in found}
        return self._read[key]


def _refuse_other_data(entry: Entry, records: Records) -> None:
    """A picture under another picture's verdict would mislead."""
    gold = dict(entry.joined.run.samples.select("id", "gold").iter_rows())
    same = all(i in records and records[i].target.label == label for i, label in gold.items())
    same = same and all(i in records for i in (entry.record.leaks or {}).values() if i)
    if same and (stored := entry.record.fingerprints.get("test_inputs")):
        digests = {i: [source.digest() for source in records[i].inputs.values()] for i in gold}
        same = fingerprint(digests) == stored
    if not same:
        places = ", ".join(entry.record.data.locations.values())
        raise ChangedError(
            f"the data at {places} has changed since the run. Restore it, or run again."
        )


def _leaked_pairs(entry: Entry, records: Records) -> Iterator[Section]:
    leaks, scored = entry.record.leaks or {}, set(entry.joined.samples["id"])
    leaked = seeded_order((name for name in leaks if name in scored and leaks[name]), 0, "leaks")
    pairs = [(records[name], records[leaks[name]]) for name in leaked[:_MOST_PAIRS]]
    pictures = [
        _picture(f"test: {a.target.label}; training: {b.target.label}", [a, b]) for a, b in pairs
    ]
    if pictures:
        text = f"{len(pictures)} of {len(leaked):,} test images, each beside its copy in training."
        yield Section("Leaked pairs", [Paragraph(text, "aside"), Gallery(pictures)])


def _picture(caption: str, shown: Sequence[Record]) -> Picture:
    return Picture(list(map(_thumbnail, shown)), caption, [record.id for record in shown])


def _thumbnail(record: Record) -> bytes:
    try:
        image = Image.fromarray(record.inputs["image"].load())
    except SampleError:
        image = Image.new("RGB", (8, 8), "lightgray")
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    stream = io.BytesIO()
    image.save(stream, "JPEG", quality=88)
    return stream.getvalue()


def _wrong_rows(outcomes: Outcomes, ids: Sequence[str]) -> list[int]:
    """The surest first, and at random where the model gives no probabilities."""
    wrong = np.flatnonzero(~outcomes.correct & (outcomes.gold != NO_CLASS)).tolist()
    row_of = {ids[row]: row for row in wrong}
    rows = [row_of[name] for name in seeded_order(row_of, 0, "mistakes")]
    sure = None if outcomes.confidence is None else np.nan_to_num(outcomes.confidence, nan=-1)
    return rows if sure is None else sorted(rows, key=lambda row: -sure[row])


def _within_cap(each: Sequence[Outcomes], wrong: Sequence[list[int]]) -> list[int]:
    """The cells of all confusion matrices take turns, so that a rare confusion keeps its faces."""
    turn: dict[int, int] = {}
    for outcomes, rows in zip(each, wrong, strict=True):
        taken: Counter[tuple[int, int]] = Counter()
        for row in rows:
            taken[cell := (outcomes.gold[row], outcomes.predicted[row])] += 1
            turn[row] = min(turn.get(row, taken[cell]), taken[cell])
    kept = set(sorted(turn, key=turn.__getitem__)[:MOST_PICTURES])
    return [row for row in turn if row in kept]


def _answers(name: str, outcomes: Outcomes, rows: list[int]) -> dict[str, Any]:
    """The position after the last class stands for no valid answer."""
    size = len(outcomes.classes)
    said = np.where(outcomes.predicted == NO_CLASS, size, outcomes.predicted)
    labelled, counts = outcomes.gold != NO_CLASS, np.zeros((size, size + 1), int)
    np.add.at(counts, (outcomes.gold[labelled], said[labelled]), 1)
    sure = np.full(len(said), np.nan) if outcomes.confidence is None else outcomes.confidence
    return {
        "name": name,
        "counts": counts.tolist(),
        "said": said[rows].tolist(),
        "confidence": [None if np.isnan(one) else round(one, 4) for one in sure[rows].tolist()],
    }


def _mistakes(entries: Sequence[Entry], records: Mapping[str, Record]) -> Iterator[Section]:
    each, samples = [entry.joined.outcomes[0] for entry in entries], entries[0].joined.samples
    if not (classes := entries[0].result.classes):
        return
    ids = samples["id"].to_list()
    wrong = [_wrong_rows(outcomes, ids) for outcomes in each]
    rows, total = _within_cap(each, wrong), len(set().union(*wrong))
    columns = (c for e in entries for c in e.joined.samples if c.name.startswith(METADATA_PREFIX))
    slices = {
        column.name.removeprefix(METADATA_PREFIX): column.gather(rows).to_list()
        for column in (samples["fold"], samples["group"], *columns)
        if 1 < column.n_unique() <= _MOST_SLICE_VALUES
    }
    models = [_answers(e.name, outcomes, rows) for e, outcomes in zip(entries, each, strict=True)]
    names, gold = [*classes, "no valid answer"], each[0].gold[rows].tolist()
    pictures = [
        _picture(f"{names[truth]}, taken for {names[said]}", [records[ids[row]]])
        for row, truth, said in zip(rows, gold, models[0]["said"], strict=True)
    ]
    who = "a model" if len(entries) > 1 else entries[0].name
    text = f"All {counted(total, 'sample')} that {who} got wrong are in this file."
    if len(rows) < total:
        text = (
            f"A report holds at most {MOST_PICTURES:,} pictures per benchmark, and {who} got "
            f"{total:,} samples wrong. These are the surest of each cell of the matrix. "
            "The table of `report --per-sample` lists all."
        )
    if any(len(entry.result.seeds) > 1 for entry in entries):
        text += " Each model's first seed is shown."
    data = {"classes": names, "gold": gold, "models": models, "slices": slices}
    browser = Gallery(pictures, data, min(_SHOWN_AT_FIRST, len(set(rows) & set(wrong[0]))))
    blocks: list[Block] = (
        [Paragraph(text, "aside"), browser] if total else [Paragraph("No answer was wrong.")]
    )
    yield Section("Mistakes", blocks, entries[0].result.marks)
