"""The only images of people in a report. A run folder holds none, so the data is read again."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from affectbench.auditing.findings import all_records
from affectbench.benchmarks.catalog import newest_of
from affectbench.benchmarks.task import load_task
from affectbench.core.errors import InputError, SampleError
from affectbench.core.hashing import fingerprint, seeded_order
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.perturbing import Perturbation
from affectbench.core.records import Record
from affectbench.core.secrets import without_places
from affectbench.datasets.arrays import NAME as ARRAYS
from affectbench.preprocess.perturbations import perturbed
from affectbench.reporting.document import Gallery, Notices, Paragraph, Section
from affectbench.reporting.leaderboards import Entry, Leaderboard
from affectbench.reporting.mistakes import mistakes_section, picture

MOST_PAIRS = 12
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
        return list(mistakes_section(leaderboard.entries, records)) if records else []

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
                    raise InputError("its data holds no pictures.")
            except (InputError, SampleError) as error:
                notice = Notice(
                    "faces-unavailable",
                    f"No faces for {entry.folder.path}: {error}",
                )
                self.warnings.append(notice)
                self._found[entry] = replace(notice, message=without_places(notice.message))
        return self._found[entry]

    def _records(self, entry: Entry) -> Records:
        record = entry.record
        data, trains = record.data, record.model.trained_here
        if not data.locations:
            raise InputError("it was scored without its data. Score it again with --data.")
        if ARRAYS in data.locations.values():
            raise InputError("its pictures were arrays, which are not kept. Run it on files.")
        key = fingerprint(record.protocol.benchmark, data.locations, data.options, trains)
        if record.scoring.unit == "clip":
            raise InputError("it is scored by clip. Report a run that is scored by frame.")
        if key not in self._read:
            benchmark = newest_of(record.protocol.benchmark)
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
    same = same and all(i in records for i in (entry.record.leaks or {}).values() if i)
    if same and (stored := entry.record.fingerprints.get("test_inputs")):
        digests = {i: [source.digest() for source in records[i].inputs.values()] for i in gold}
        same = fingerprint(digests) == stored
    if not same:
        places = ", ".join(entry.record.data.locations.values())
        raise InputError(
            f"the data at {places} has changed since the run. Restore it, or run again."
        )


def _leaked_pairs(entry: Entry, records: Records) -> Iterator[Section]:
    leaks, scored = entry.record.leaks or {}, set(entry.joined.samples["id"])
    leaked = seeded_order((name for name in leaks if name in scored and leaks[name]), 0, "leaks")
    pairs = [(records[name], records[leaks[name]]) for name in leaked[:MOST_PAIRS]]
    pictures = [
        picture(f"test: {a.target.label}; training: {b.target.label}", [a, b]) for a, b in pairs
    ]
    if pictures:
        text = f"{len(pictures)} of {len(leaked):,} test images, each beside its copy in training."
        yield Section("Leaked pairs", [Paragraph(text, "aside"), Gallery(pictures)])
