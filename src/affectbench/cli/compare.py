from pathlib import Path
from typing import Annotated

from typer import Argument

from affectbench.cli import flags
from affectbench.cli.exits import as_json


def compare(
    runs: Annotated[
        list[Path], Argument(help="Two or more run folders, or folders of a mean's runs.")
    ],
    json: flags.Json = False,
) -> str:
    """Test whether one model is better than another on the same samples.

    \b
    Example:
      affectbench compare runs/mine runs/baseline
    """
    from affectbench.api import comparing
    from affectbench.cli.results import describe_comparison

    comparison = comparing.compare(runs)
    return as_json(comparison.to_json()) if json else describe_comparison(comparison)
