import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from affectbench.cli import flags
from affectbench.cli.exits import as_json
from affectbench.cli.text import notice_lines
from affectbench.core.options import DataOptions


def export(
    benchmark: flags.Benchmark,
    out: Annotated[Path, Option(help="A new folder for the images and lists.")],
    data: flags.Data = None,
    test_only: Annotated[bool, Option("--test-only", help="Leave out training data.")] = False,
    limit: flags.Limit = None,
    *,
    options: DataOptions,
    json: flags.Json = False,
) -> str:
    """Write ids, folds and images for a model that lives elsewhere.

    \b
    Example:
      affectbench export facial-r1/fer2013 --data fer2013 --out exported --test-only
    """
    from affectbench.api import exporting
    from affectbench.runner.commands import command_line

    paths = flags.data_paths(data)
    done = exporting.export(
        benchmark, paths, out, test_only=test_only, limit=limit, data_options=options
    )
    if json:
        return as_json(done.to_json())
    partial = done.partial or None
    back = command_line(
        "score", done.benchmark, out / "test.csv", data=paths, options=(options,), partial=partial
    )
    return "\n".join(
        [
            f"Wrote {done.samples:,} test samples{' (PARTIAL)' if partial else ''} and "
            f"{done.training_rows:,} training rows to {out}.",
            *notice_lines(done.warnings),
            f"Add a 'prediction' column to test.csv ({', '.join(done.classes)}),",
            "or a column of scores for each class. Then:",
            f"  {shlex.join(back)}",
        ]
    )
