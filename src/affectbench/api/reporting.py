"""`report`."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from affectbench.core.errors import InputError
from affectbench.core.notices import Notice
from affectbench.reporting.content import compose
from affectbench.reporting.document import Document
from affectbench.reporting.faces import FaceFinder
from affectbench.reporting.latex import write_latex
from affectbench.reporting.leaderboards import Entry, leaderboards, read_entries
from affectbench.reporting.markdown import write_markdown
from affectbench.reporting.page import write_page
from affectbench.reporting.spreadsheet import write_spreadsheet
from affectbench.reporting.summary import with_target_tables
from affectbench.scoring.result import Result
from affectbench.store.files import replacing


@dataclass(frozen=True)
class Report:
    """`warnings` concern the report itself; each run's own are in its result."""

    file: Path
    results: list[Result]
    warnings: list[Notice]

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"file": str(self.file)}


def _write_pdf(document: Document, path: Path) -> None:
    from affectbench.reporting.figures import write_pdf

    write_pdf(document, path)


_WRITERS: dict[str, Callable[[Document, Path], None]] = {
    ".html": write_page,
    ".md": write_markdown,
    ".tex": write_latex,
    ".pdf": _write_pdf,
}
_SUFFIXES = (*_WRITERS, ".csv")


def check_report_name(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES or path.is_dir():
        raise InputError(
            f"The report {path} must be a file that ends in one of: {', '.join(_SUFFIXES)}."
        )


def report(
    runs: str | Path | Sequence[str | Path],
    out: str | Path,
    faces: bool = False,
    *,
    missing: Sequence[str] = (),
) -> Report:
    """Write runs up as .html, .md, .tex, .csv or .pdf, by the ending of `out`.

    No image of a person is shown unless `faces` is true. `missing` names runs that failed.
    """
    path = Path(out)
    suffix = path.suffix.lower()
    check_report_name(path)
    if faces and suffix != ".html":
        raise InputError(f"Only an .html report shows faces. Drop --faces, or rename {path}.")
    entries = read_entries([runs] if isinstance(runs, str | Path) else runs)
    _refuse_to_replace_inputs(entries, path)
    finder = FaceFinder() if faces else None
    ranked = leaderboards(entries)
    with replacing(path) as scratch:
        if suffix == ".csv":
            write_spreadsheet(ranked, scratch)
        else:
            _WRITERS[suffix](with_target_tables(compose(ranked, finder, missing), ranked), scratch)
    return Report(path, [entry.result for entry in entries], finder.warnings if finder else [])


def _refuse_to_replace_inputs(entries: Sequence[Entry], path: Path) -> None:
    """Predictions and manifests end in .csv too."""
    for entry in entries:
        named = (*entry.record.command, *entry.record.data.locations.values())
        if path.exists() and path.resolve() in (Path(word).resolve() for word in named):
            raise InputError(f"{path} is an input of {entry.folder.path}. Choose another --out.")
