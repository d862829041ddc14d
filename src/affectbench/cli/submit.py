from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from affectbench.cli import flags
from affectbench.cli.exits import as_json
from affectbench.cli.text import notice_lines


def submit(
    run: Annotated[Path, Argument(help="A run folder of a benchmark with a challenge.")],
    out: Annotated[Path, Option(help="The .zip file to write.")],
    seed: Annotated[int | None, Option(help="Whose answers. Default: the run's first.")] = None,
    overwrite: flags.Overwrite = False,
    json: flags.Json = False,
) -> str:
    """Pack a run's answers as its benchmark's challenge takes them. Nothing is sent.

    \b
    Example:
      affectbench submit runs/test-b --out submission.zip
    """
    from affectbench.api import submitting

    done = submitting.submit(run, out, seed=seed, overwrite=overwrite)
    if json:
        return as_json(done.to_json())
    wrote = (
        f"Wrote {done.samples:,} answers for {done.benchmark} (seed {done.seed}) to {done.file}."
    )
    return "\n".join([wrote, *notice_lines(done.warnings)])
