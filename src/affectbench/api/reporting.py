"""`report`."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from affectbench.api.comparing import Run, folders_of
from affectbench.core.errors import InputError
from affectbench.core.notices import Notice
from affectbench.core.options import TableOptions
from affectbench.reporting.content import compose
from affectbench.reporting.document import Document
from affectbench.reporting.faces import FaceFinder
from affectbench.reporting.latex import latex_files
from affectbench.reporting.leaderboards import leaderboards, read_entries
from affectbench.reporting.markdown import write_markdown
from affectbench.reporting.page import write_page
from affectbench.reporting.per_sample import sample_table
from affectbench.reporting.spreadsheet import write_spreadsheet
from affectbench.reporting.sweeps import perturbed_twins
from affectbench.scoring.result import Result
from affectbench.store.outputs import Outputs, inputs_of
from affectbench.tables.writing import FRAME_SUFFIXES, write_frame


@dataclass(frozen=True)
class Report:
    """`warnings` concern the report itself; each run's own are in its result.

    `further_files` were written beside a LaTeX table: methods, references, published figures.
    """

    file: Path
    results: list[Result]
    warnings: list[Notice]
    further_files: list[Path] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {
            "file": str(self.file),
            "results": [result.to_json() for result in self.results],
            "further_files": [*map(str, self.further_files)],
        }


def _write_pdf(document: Document, path: Path) -> None:
    from affectbench.reporting.figures import write_pdf

    write_pdf(document, path)


_WRITERS: dict[str, Callable[[Document, Path], None]] = {
    ".html": write_page,
    ".md": write_markdown,
    ".pdf": _write_pdf,
}
_SUFFIXES = (".html", ".md", ".tex", ".pdf", ".csv")


def check_report_name(path: Path, *, per_sample: bool = False) -> None:
    suffix, known = path.suffix.lower(), FRAME_SUFFIXES if per_sample else _SUFFIXES
    if suffix not in known or path.is_dir():
        hint = (
            f" {suffix} goes with --per-sample." if suffix in {*FRAME_SUFFIXES} - {*known} else ""
        )
        raise InputError(
            f"The report {path} must be a file that ends in one of: {', '.join(known)}.{hint}"
        )


def report(
    runs: Run | Sequence[Run],
    out: str | Path,
    faces: bool = False,
    *,
    missing: Sequence[str] = (),
    per_sample: bool = False,
    shares: bool = False,
    table: TableOptions | None = None,
    overwrite: bool = False,
) -> Report:
    """Write runs up as .html, .md, .tex, .csv or .pdf, by the ending of `out`.

    A run is its folder, or a `Result` that has one. No image of a person is shown unless `faces` is
    true. `missing` names runs that failed. With `shares`, confusion matrices show each row's
    shares. With `per_sample`, `out` is a .csv, .parquet or .xlsx table with a row per sample.
    A file that is not an unchanged report is replaced only with `overwrite`.
    """
    path, options = Path(out), table or TableOptions()
    suffix = path.suffix.lower()
    check_report_name(path, per_sample=per_sample)
    if faces and suffix != ".html":
        raise InputError(f"Only an .html report shows faces. Drop --faces, or rename {path}.")
    entries = read_entries(folders_of(runs), options.rows)
    outputs = Outputs("report", overwrite, [i for e in entries for i in inputs_of(e.record, path)])
    outputs.check(path)
    finder = FaceFinder() if faces else None
    twins = perturbed_twins(entries)
    folded = () if per_sample or suffix == ".csv" else [e for own in twins.values() for e in own]
    ranked = leaderboards([entry for entry in entries if entry not in folded], options.columns)
    document = partial(compose, ranked, finder, missing, options, twins=twins)
    texts: dict[Path, str] = {}
    # No file takes its place until all are whole.
    with outputs.writing(path) as scratch, ExitStack() as beside:
        if per_sample:
            write_frame(sample_table(ranked), suffix, scratch)
        elif suffix == ".csv":
            write_spreadsheet(ranked, twins, scratch)
        elif suffix == ".tex":
            texts = latex_files(document(shares=False), path)
            scratch.write_text(texts.pop(path), encoding="utf-8")
            for file, text in texts.items():
                beside.enter_context(outputs.writing(file)).write_text(text, encoding="utf-8")
        else:
            _WRITERS[suffix](document(shares=shares), scratch)
    warnings = finder.warnings if finder else []
    return Report(
        path,
        [replace(entry.result, run=str(entry.folder.path)) for entry in entries],
        warnings,
        list(texts),
    )
