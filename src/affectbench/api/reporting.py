"""`report`."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from affectbench.api.comparing import Run, folders_of
from affectbench.core.errors import IdleOptionError, OptionError
from affectbench.core.notices import Notice
from affectbench.core.options import TableOptions
from affectbench.core.plain import WithJson
from affectbench.reporting import writers
from affectbench.reporting.content import compose, for_paper
from affectbench.reporting.faces import FaceFinder
from affectbench.reporting.figure_choice import all_figures, one_figure
from affectbench.reporting.leaderboards import leaderboards, read_entries
from affectbench.reporting.spreadsheet import sample_table, write_estimates
from affectbench.scoring.result import Result
from affectbench.store.outputs import Outputs, inputs_of
from affectbench.tables.writing import FRAME_SUFFIXES, write_frame


@dataclass(frozen=True)
class Report(WithJson):
    """`warnings` concern the report itself; each run's own are in its result.

    `further_files` were written beside a LaTeX table: methods, references, published figures.
    """

    file: Path
    results: list[Result]
    warnings: list[Notice]
    further_files: list[Path] = field(default_factory=list)


_SUFFIXES = (".html", ".md", ".tex", ".pdf", ".csv")
_FIGURES = (".pdf", ".png", ".svg")


def check_report_name(path: Path, known: Sequence[str] = _SUFFIXES) -> None:
    suffix = path.suffix.lower()
    if suffix not in known or path.is_dir():
        hint = (
            f" {suffix} goes with --per-sample." if suffix in {*FRAME_SUFFIXES} - {*known} else ""
        )
        raise OptionError(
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
    figure: str | None = None,
    title: str | None = None,
    class_order: str | Sequence[str] = (),
    overwrite: bool = False,
) -> Report:
    """Write runs up as .html, .md, .tex, .csv or .pdf, by the ending of `out`.

    A run is its folder, or a `Result` that has one. No image of a person is shown unless `faces` is
    true. `missing` names runs that failed. With `shares`, confusion matrices show each row's
    shares. With `per_sample`, `out` is a .csv, .parquet or .xlsx table with a row per sample.
    With `figure`, such as `confusion`, it is that figure alone as .png, .svg or .pdf, which takes a
    `title` and a `class_order`.
    A file that is not an unchanged report is replaced only with `overwrite`.
    """
    path, options = Path(out), table or TableOptions()
    suffix = path.suffix.lower()
    if faces and suffix != ".html":
        raise IdleOptionError(f"Only an .html report shows faces. Drop --faces, or rename {path}.")
    order = class_order.split(",") if isinstance(class_order, str) else class_order
    alone = bool(figure or order) or title is not None or suffix in (".png", ".svg")
    if alone and (
        per_sample or suffix not in _FIGURES or options != TableOptions(rows=options.rows)
    ):
        raise IdleOptionError(
            "--figure, --title and --class-order make one figure. Give an --out that ends in .png, "
            ".svg or .pdf, and of the flags for tables only --row."
        )
    check_report_name(path, FRAME_SUFFIXES if per_sample else _FIGURES if alone else _SUFFIXES)
    entries = read_entries(folders_of(runs), options.rows)
    outputs = Outputs("report", overwrite, [i for e in entries for i in inputs_of(e.record, path)])
    outputs.check(path)
    finder = FaceFinder() if faces else None
    folded = () if per_sample or suffix == ".csv" else [t for e in entries for t in e.twins]
    boards = leaderboards([entry for entry in entries if entry not in folded], options.columns)
    document = partial(compose, boards, finder, missing, options, shares)
    texts: dict[Path, str] = {}
    # No file takes its place until all are whole.
    with outputs.writing(path) as scratch, ExitStack() as beside:
        if per_sample:
            write_frame(sample_table(boards), suffix, scratch)
        elif suffix == ".csv":
            write_estimates(boards, scratch)
        elif suffix in _FIGURES:
            from affectbench.reporting.figures import write_figures

            one = [one_figure(document(), figure or "", title, order)] if alone else []
            write_figures(one or all_figures(document()), suffix, scratch, shares)
        elif suffix == ".tex":
            texts = writers.latex_files(for_paper(boards, options), path)
            scratch.write_text(texts.pop(path), encoding="utf-8")
        else:
            written = writers.page if suffix == ".html" else writers.markdown
            scratch.write_text(written(document()), encoding="utf-8")
        for file, text in texts.items():
            beside.enter_context(outputs.writing(file)).write_text(text, encoding="utf-8")
    results = [replace(entry.result, run=str(entry.folder.path)) for entry in entries]
    return Report(path, results, finder.warnings if finder else [], list(texts))
