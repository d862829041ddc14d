"""The only images of people in a report. A run folder holds none, so the data is read again."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from PIL import Image

from affectbench.auditing.pixels import all_records
from affectbench.benchmarks.catalog import find_benchmark
from affectbench.benchmarks.task import load_task
from affectbench.core.errors import InputError, SampleError
from affectbench.core.hashing import fingerprint, seeded_order
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Record
from affectbench.media.images import encode_png
from affectbench.metrics.base import NO_CLASS
from affectbench.reporting.document import Gallery, Notices, Paragraph, Picture, Section
from affectbench.reporting.leaderboards import Entry

MOST_MISTAKES = 24
MOST_PAIRS = 12
_LONGEST_SIDE = 160
Records = Mapping[str, Record]


class FaceFinder:
    """Finds the faces for each run's galleries. `warnings` names the runs where it could not."""

    def __init__(self) -> None:
        self.warnings: list[Notice] = []
        self._read: dict[str, Records] = {}

    def sections(self, entry: Entry) -> list[Section]:
        try:
            records = self._records(entry)
            _refuse_other_data(entry, records)
            if not all("image" in record.inputs for record in records.values()):
                raise InputError("its data holds no pictures.")
            return [*_mistakes(entry, records), *_leaked_pairs(entry, records)]
        except (InputError, SampleError) as error:
            notice = Notice("faces-unavailable", f"No faces for {entry.folder.path}: {error}")
            self.warnings.append(notice)
            return [Section("Faces", [Notices([notice])])]

    def _records(self, entry: Entry) -> Records:
        record = entry.record
        data, trains = record.data, record.model.trained_here
        if not data.locations:
            raise InputError("it was scored without its data. Score it again with --data.")
        key = fingerprint(record.protocol.benchmark, data.locations, data.options, trains)
        if record.scoring.unit == "clip":
            raise InputError("it is scored by clip. Report a run that is scored by frame.")
        if key not in self._read:
            benchmark = find_benchmark(record.protocol.benchmark)
            try:
                task = load_task(
                    benchmark, data.locations, DataOptions(**data.options), trains=trains
                )
            except InputError as error:
                raise InputError(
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
    same = same and all(i in records for i in (entry.record.leaks or {}).values())
    if same and (stored := entry.record.fingerprints.get("test_inputs")):
        digests = {i: [source.digest() for source in records[i].inputs.values()] for i in gold}
        same = fingerprint(digests) == stored
    if not same:
        places = ", ".join(entry.record.data.locations.values())
        raise InputError(
            f"the data at {places} has changed since the run. Restore it, or run again."
        )


def _picture(caption: str, shown: Sequence[Record]) -> Picture:
    images = [Image.fromarray(record.inputs["image"].load()) for record in shown]
    for image in images:
        image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    return Picture([encode_png(np.asarray(i)) for i in images], caption, [r.id for r in shown])


def _mistakes(entry: Entry, records: Records) -> Iterator[Section]:
    outcomes, ids = entry.joined.outcomes[0], entry.joined.samples["id"]
    if not outcomes.classes:
        return
    wrong = np.flatnonzero(
        ~outcomes.correct & (np.minimum(outcomes.gold, outcomes.predicted) != NO_CLASS)
    )
    confidence = outcomes.confidence
    if confidence is None:
        title, how = "Mistakes", "drawn at random, since the model gives no probabilities"
        row_of = dict(zip(ids.gather(wrong), wrong.tolist(), strict=True))
        rows = [row_of[name] for name in seeded_order(row_of, 0, "mistakes")]
    else:
        title, how = "Most confident mistakes", "the surest first"
        rows = wrong[np.argsort(-confidence[wrong], kind="stable")].tolist()
    pictures = []
    for row in rows[:MOST_MISTAKES]:
        gold, said = (outcomes.classes[codes[row]] for codes in (outcomes.gold, outcomes.predicted))
        sure = "" if confidence is None else f" ({confidence[row]:.1%})"
        pictures.append(_picture(f"{gold}, taken for {said}{sure}", [records[ids[row]]]))
    seed = f" under seed {entry.result.seeds[0]}" if len(entry.result.seeds) > 1 else ""
    text = f"{len(pictures)} of {len(wrong):,} samples given a wrong class{seed}, {how}."
    if not pictures:
        text = f"No sample was given a wrong class{seed}."
    yield Section(title, [Paragraph(text, "aside"), Gallery(pictures)])


def _leaked_pairs(entry: Entry, records: Records) -> Iterator[Section]:
    leaks, scored = entry.record.leaks or {}, set(entry.joined.samples["id"])
    leaked = seeded_order((name for name in leaks if name in scored), 0, "leaks")
    pairs = [(records[name], records[leaks[name]]) for name in leaked[:MOST_PAIRS]]
    pictures = [
        _picture(f"test: {a.target.label}; training: {b.target.label}", [a, b]) for a, b in pairs
    ]
    if pictures:
        text = f"{len(pictures)} of {len(leaked):,} test images, each beside its copy in training."
        yield Section("Leaked pairs", [Paragraph(text, "aside"), Gallery(pictures)])
