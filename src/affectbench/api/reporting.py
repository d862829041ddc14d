"""`report`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from affectbench.core.errors import InputError
from affectbench.core.notices import Notice
from affectbench.reporting.spreadsheet import write_spreadsheet
from affectbench.reporting.standings import read_entries, standings
from affectbench.scoring.result import Result


@dataclass(frozen=True)
class Report:
    file: Path
    results: list[Result]
    warnings: list[Notice]

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"file": str(self.file)}


def report(runs: Sequence[str | Path], out: str | Path, faces: bool = False) -> Report:
    """Write the runs' scores into one file."""
    if Path(out).suffix != ".csv" or faces:
        raise InputError("--out must end in .csv, which holds no faces.")
    entries = read_entries(runs)
    write_spreadsheet(standings(entries), Path(out))
    return Report(Path(out), [entry.result for entry in entries], [])
