from pathlib import Path
from typing import Annotated

from typer import Option

from affectbench.cli import flags
from affectbench.cli.exits import as_json


def demo(
    out: Annotated[Path, Option(help="Where the faces, runs and report go.")] = Path(
        "affectbench-demo"
    ),
    overwrite: flags.Overwrite = False,
    json: flags.Json = False,
) -> str:
    """Try everything on synthetic faces, without data or network.

    \b
    Example:
      affectbench demo --out my-demo
    """
    from affectbench.api import demo as api
    from affectbench.cli.results import describe_result

    done = api.demo(out, overwrite=overwrite)
    if json:
        return as_json(done.to_json())
    lines = [
        describe_result(done.results[0]),
        "",
        done.comparison.pairs[0].verdict,
        "",
        "These faces are synthetic: the scores show the tool, and say nothing about the models.",
        f"Open the report in a browser: {done.report}",
        "Next, see where to get real data and how it is scored:",
        "  affectbench show standard/fer2013",
        "Or run the included model on a photo of your own:",
        "  affectbench predict photo.jpg --model compact-fer2013",
    ]
    return "\n".join(lines)
