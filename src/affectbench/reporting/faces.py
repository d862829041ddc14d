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
from affectbench.reporting.document import Gallery, Notices, Paragraph, Picture, Section
from affectbench.reporting.leaderboards import Entry, Leaderboard
from affectbench.scoring.slicing import slice_rows
from affectbench.store.run_folder import METADATA_PREFIX
from affectbench.tables.table import column_key

MOST_PICTURES = 2000
_MOST_SLICE_VALUES = 50
_LONGEST_SIDE = 112
Records = Mapping[str, Record]


class FaceFinder:
    """Finds the faces for a report's galleries. `warnings` names the runs where it could not."""

    def __init__(self) -> None:
        self.warnings: list[Notice] = []
        self._read: dict[str, Records] = {}

    def sections(self, leaderboard: Leaderboard) -> list[Section]:
        """Its runs share their samples, so one run's data serves for the mistakes of all."""
        found, notices = {}, []
        for entry in leaderboard.entries:
            try:
                records = self._records(entry)
                _refuse_other_data(entry, records)
                found[entry] = records
            except (InputError, SampleError) as error:
                notice = Notice("faces-unavailable", f"No faces for {entry.folder.path}: {error}")
                self.warnings.append(notice)
                notices.append(replace(notice, message=without_places(notice.message)))
        return [
            *([Section("Faces", [Notices(notices)])] if notices else []),
            *(_mistakes(leaderboard.entries, next(iter(found.values()))) if found else []),
            *_leaked_pairs(found),
        ]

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
    if not all("image" in record.inputs for record in records.values()):
        raise DataError("its data holds no pictures.")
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


def _leaked_pairs(found: Mapping[Entry, Records]) -> Iterator[Section]:
    """A saved model also knows pictures for whose copies there is no id."""
    leaked = {entry: entry.joined.samples["id"].filter(entry.joined.leaked) for entry in found}
    pairs = {
        name: (records[name], records[copy])
        for entry, records in found.items()
        for name in leaked[entry]
        if (copy := (entry.record.leaks or {})[name])
    }
    pictures = [
        _picture([a, b], [f"Test: {a.target.label}", f"Training: {b.target.label}"])
        for a, b in map(pairs.__getitem__, seeded_order(pairs, 0, "leaks")[: MOST_PICTURES // 2])
    ]
    if pictures:
        total = len(set().union(*leaked.values()))
        text = f"{len(pictures):,} of {total:,} leaked images, each beside its copy in training."
        yield Section("Leaked pairs", [Paragraph(text, "aside"), Gallery(pictures)])


def _picture(shown: Sequence[Record], caption: Sequence[str]) -> Picture:
    return Picture([(record.id, _thumbnail(record)) for record in shown], caption)


def _thumbnail(record: Record) -> bytes:
    try:
        image = Image.fromarray(record.inputs["image"].load())
    except SampleError:
        image = Image.new("RGB", (8, 8), "lightgray")
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    stream = io.BytesIO()
    image.save(stream, "JPEG", quality=88)
    return stream.getvalue()


def _wrong_rows(each: Sequence[Outcomes], ids: Sequence[str]) -> list[int]:
    """The rows that any model got wrong, with first those whose pictures are most worth keeping.

    The cells of all matrices take turns, the surest first, so that a rare confusion keeps faces.
    """
    row_of, turn = {name: row for row, name in enumerate(ids)}, dict[int, int]()
    shuffled = np.array([row_of[name] for name in seeded_order(ids, 0, "mistakes")])
    for outcomes in each:
        rows = shuffled[(~outcomes.correct & (outcomes.gold != NO_CLASS))[shuffled]]
        if outcomes.confidence is not None:
            rows = rows[np.argsort(-outcomes.confidence[rows], kind="stable")]
        taken: Counter[tuple[int, int]] = Counter()
        for row in rows.tolist():
            taken[cell := (outcomes.gold[row], outcomes.predicted[row])] += 1
            turn[row] = min(turn.get(row, taken[cell]), taken[cell])
    kept = set(sorted(turn, key=turn.__getitem__)[:MOST_PICTURES])
    return sorted(turn, key=lambda row: row not in kept)


def _slices(entries: Sequence[Entry], rows: list[int]) -> Iterator[dict[str, Any]]:
    """Those of the report's tables, and then the other columns, as `--by` would slice them."""
    tabled = [(by, entry) for entry in entries for by in entry.result.slices]
    used = {column_key(by.partition(":")[0]) for by, _ in tabled}
    others = [
        (name, entry)
        for entry in entries
        for column in entry.joined.samples
        if column.name in ("fold", "group") or column.name.startswith(METADATA_PREFIX)
        if (name := column.name.removeprefix(METADATA_PREFIX)) not in used
        if 1 < column.n_unique() <= _MOST_SLICE_VALUES
    ]
    found: dict[str, list[dict[str, Any]]] = {}
    for by, entry in (*tabled, *others):
        parts = slice_rows(entry.joined.samples, by, checked=False)
        codes = np.zeros(entry.joined.samples.height, int)
        for code, own in enumerate(parts.values()):
            codes[own] = code
        sliced = {"values": list(parts), "codes": codes[rows].tolist()}
        if sliced not in (known := found.setdefault(by, [])):
            # Two runs may have other values under one header.
            name = f"{by}, in {entry.name}" if known else by
            known.append(sliced)
            yield {"name": name, **sliced, "further": bool(tabled) and (by, entry) not in tabled}


def _answers(entry: Entry, rows: list[int]) -> dict[str, Any]:
    """The position after the last class stands for no valid answer. Confidence is in percent."""
    outcomes = entry.joined.outcomes[0]
    said = np.where(outcomes.predicted == NO_CLASS, len(outcomes.classes), outcomes.predicted)
    sure = np.full(len(said), np.nan) if outcomes.confidence is None else 100 * outcomes.confidence
    confidence = [None if np.isnan(one) else round(one, 2) for one in sure[rows].tolist()]
    return {"name": entry.name, "said": said[rows].tolist(), "confidence": confidence}


def _mistakes(entries: Sequence[Entry], records: Records) -> Iterator[Section]:
    first, each = entries[0].result, [entry.joined.outcomes[0] for entry in entries]
    if not first.classes:
        return
    rows = _wrong_rows(each, ids := entries[0].joined.samples["id"].to_list())
    names, gold = [*first.classes, "no valid answer"], each[0].gold[rows].tolist()
    models, pictures = [_answers(entry, rows) for entry in entries], []
    change = Perturbation.parse(first.perturbation) if first.perturbation else None
    for place, row in enumerate(rows[:MOST_PICTURES]):
        caption = [f"Gold: {names[gold[place]]}"]
        for model in models:
            said, sure = model["said"][place], model["confidence"][place]
            answer = names[said] + ("" if sure is None else f", {int(sure)}%")
            caption.append(f"{'✓' if said == gold[place] else '✗'} {model['name']}: {answer}")
        pictures.append(_picture([perturbed(records[ids[row]], change)], caption))
    who = "At least one model" if len(entries) > 1 else entries[0].name
    text = f"{who} got {counted(len(rows), 'sample')} wrong."
    if len(pictures) < len(rows):
        text += (
            f" This file has pictures of {len(pictures):,}, the surest of each kind of mistake. "
            "A report with --per-sample lists all."
        )
    if any(len(entry.result.seeds) > 1 for entry in entries):
        text += " Each model's first seed is shown."
    data = {"classes": names, "gold": gold, "models": models, "slices": [*_slices(entries, rows)]}
    browser = [Gallery(pictures, data)] if rows else []
    yield Section("Mistakes", [Paragraph(text, "aside"), *browser], first.marks)
