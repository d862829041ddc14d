"""The file that DFME's challenge takes: a zip with one class id per line, in the sheet's order."""

import zipfile
from pathlib import Path

import polars as pl

from affectbench.core.errors import OptionError, counted, some
from affectbench.core.notices import Notice
from affectbench.metrics.base import NO_CLASS
from affectbench.scoring.joined import JoinedRun
from affectbench.store.run_folder import METADATA_PREFIX
from affectbench.suites.dfme.dfme import CLASSES, COUNTS
from affectbench.suites.micro.sheets import SHEET_ROW

MEMBER = "prediction.txt"
# The format has no way to leave a clip unanswered.
STAND_IN = max(CLASSES, key=COUNTS["train"].__getitem__)
_ROW = METADATA_PREFIX + SHEET_ROW


def write_submission(joined: JoinedRun, seed: int, file: Path) -> tuple[list[str], list[Notice]]:
    if file.suffix.lower() != ".zip":
        raise OptionError(f"--out takes a .zip file, and got {file.name}.")
    protocol, seeds = joined.run.record.protocol, joined.run.record.model.seeds
    predicted = pl.Series(joined.outcomes[seeds.index(seed)].predicted)
    rows = joined.samples.with_columns(predicted=predicted).sort(pl.col(_ROW).cast(int))
    names = [STAND_IN if n == NO_CLASS else protocol.classes[n] for n in rows["predicted"]]
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(MEMBER, "".join(f"{CLASSES.index(name)}\n" for name in names))
    unanswered = rows.filter(predicted=NO_CLASS)["id"].to_list()
    message = (
        f"{counted(len(unanswered), 'clip')} without a valid answer went in as {STAND_IN}, the "
        f"largest training class: {some(unanswered)}."
    )
    return unanswered, [Notice("stood-in", message)] if unanswered else []
