from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from affectbench.cli import flags
from affectbench.cli.exits import as_json
from affectbench.cli.text import notice_lines
from affectbench.core.errors import counted


def report(
    runs: Annotated[list[Path], Argument(help="Run folders, or a suite's folder.")],
    out: Annotated[Path, Option(help="The file to write: .html, .md, .tex, .csv or .pdf.")],
    faces: Annotated[
        bool,
        Option("--faces", help="Show the most confident mistakes and the leaked pairs (.html)."),
    ] = False,
    json: flags.Json = False,
) -> str:
    """Write one or more runs up as a page, a table or figures.

    \b
    Example:
      affectbench report runs/mine runs/baseline --out report.html
    """
    from affectbench.api import reporting

    done = reporting.report(runs, out, faces=faces)
    if json:
        return as_json(done.to_json())
    wrote = f"Wrote a report of {counted(len(done.results), 'run')} to {done.file}."
    return "\n".join([wrote, *notice_lines(done.warnings)])
