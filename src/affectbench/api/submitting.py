"""`submit`: a run's answers as the file that DFME's challenge takes."""

import zipfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import polars as pl

from affectbench.benchmarks.dfme import TEST_A, TEST_B
from affectbench.core.errors import InputError, counted, some
from affectbench.core.notices import Notice
from affectbench.datasets.dfme import CLASSES, COUNTS
from affectbench.datasets.micro_sheet import SHEET_ROW
from affectbench.metrics.base import NO_CLASS
from affectbench.scoring.joined import join_run
from affectbench.store.files import replacing
from affectbench.store.record import RunRecord
from affectbench.store.run_folder import METADATA_PREFIX, RunFolder

MEMBER = "prediction.txt"
# The format has no way to leave a clip unanswered.
STAND_IN = max(CLASSES, key=COUNTS["train"].__getitem__)
_ROW = METADATA_PREFIX + SHEET_ROW


@dataclass(frozen=True)
class Submission:
    """`stood_in` lists the clips without an answer, which got the training set's largest class."""

    benchmark: str
    file: str
    samples: int
    seed: int
    stood_in: list[str]
    warnings: list[Notice]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def submit(run: str | Path, out: str | Path, *, seed: int | None = None) -> Submission:
    """Write a zip with one class id per line, in the sheet's order. Nothing is sent."""
    file = Path(out)
    if file.suffix.lower() != ".zip":
        raise InputError(f"--out takes a .zip file, and got {file}.")
    stored = RunFolder(Path(run)).read()
    protocol, seeds = stored.record.protocol, stored.record.model.seeds
    if protocol.benchmark.rpartition("@")[0] not in (TEST_A.id, TEST_B.id):
        raise InputError(
            f"{run} is a run of {protocol.benchmark}. Only {TEST_A.id} and {TEST_B.id} have a "
            "submission file."
        )
    if not stored.record.data.locations:
        raise InputError(f"{run} does not know the sheet's order. Score it again with --data.")
    if seed is not None and seed not in seeds:
        raise InputError(f"{run} has no seed {seed}. It has: {some(seeds, 10)}.")
    joined, seed = join_run(stored), seeds[0] if seed is None else seed
    if joined.samples.height < protocol.samples:
        raise InputError(
            f"{run} answers {joined.samples.height:,} of {protocol.samples:,} clips, and a "
            "submission has a line for each. Run again without --limit or --partial."
        )
    predicted = pl.Series(joined.outcomes[seeds.index(seed)].predicted)
    rows = joined.samples.with_columns(predicted=predicted).sort(pl.col(_ROW).cast(int))
    names = [STAND_IN if n == NO_CLASS else protocol.classes[n] for n in rows["predicted"]]
    with replacing(file) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(MEMBER, "".join(f"{CLASSES.index(name)}\n" for name in names))
    unanswered = rows.filter(predicted=NO_CLASS)["id"].to_list()
    warnings = list(_warnings(stored.record, unanswered))
    return Submission(protocol.benchmark, str(file), len(names), seed, unanswered, warnings)


def _warnings(record: RunRecord, unanswered: list[str]) -> Iterator[Notice]:
    if unanswered:
        message = (
            f"{counted(len(unanswered), 'clip')} without a valid answer went in as {STAND_IN}, the "
            f"largest training class: {some(unanswered)}."
        )
        yield Notice("stood-in", message)
    if record.model.selection == "oracle":
        yield Notice("oracle", "The epoch or setting was chosen on the test set.")
    yield from (notice for notice in record.notices if notice.level == "warning")
