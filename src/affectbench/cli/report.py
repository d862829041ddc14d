"""`compare` and `report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import affectbench
from affectbench.cli import flags
from affectbench.cli.exits import Output
from affectbench.cli.text import notice_lines
from affectbench.core.errors import counted
from affectbench.core.options import TableOptions


def compare(
    runs: Annotated[
        list[Path], Argument(help="Two or more run folders or packs, or folders of a mean's runs.")
    ],
) -> Output:
    """Test whether one model is better than another on the same samples.

    \b
    Example:
      affectbench compare runs/mine runs/baseline
    """
    from affectbench.cli.results import describe_comparison

    yield (comparison := affectbench.compare(runs))
    yield describe_comparison(comparison)


def report(
    runs: Annotated[list[Path], Argument(help="Run folders or packs, or folders of them.")],
    out: Annotated[
        Path, Option(help="The file to write: .html, .md, .tex, .csv, .pdf, .png or .svg.")
    ],
    faces: Annotated[
        bool,
        Option("--faces", help="Show the faces of mistakes and of leaked pairs (.html)."),
    ] = False,
    per_sample: Annotated[
        bool, Option("--per-sample", help="Write a row per sample: .csv, .parquet or .xlsx.")
    ] = False,
    shares: Annotated[
        bool, Option("--shares", help="Show confusion matrices as shares of each row.")
    ] = False,
    figure: Annotated[
        str | None,
        Option(metavar="NAME", help="Write one figure alone, such as confusion or ranking."),
    ] = None,
    title: Annotated[str | None, Option(metavar="TEXT", help="That figure's title.")] = None,
    class_order: Annotated[
        str | None, Option(metavar="A,B,C", help="That figure's classes, in your order.")
    ] = None,
    *,
    table: TableOptions,
    overwrite: flags.Overwrite = False,
) -> Output:
    """Write one or more runs up as a page, a table or figures.

    \b
    Example:
      affectbench report runs/mine runs/baseline --out report.html
    """
    done = affectbench.report(
        runs,
        out,
        faces,
        per_sample=per_sample,
        shares=shares,
        table=table,
        figure=figure,
        title=title,
        class_order=class_order or (),
        overwrite=overwrite,
    )
    yield done
    wrote = f"Wrote a report of {counted(len(done.results), 'run')} to {done.file}."
    if done.further_files:
        wrote += f" Beside it: {', '.join(file.name for file in done.further_files)}."
    yield from [wrote, *notice_lines(done.warnings)]
