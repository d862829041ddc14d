from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from affectbench.cli import flags
from affectbench.cli.exits import as_json
from affectbench.core.errors import counted


def fetch(
    name: Annotated[
        str | None,
        Argument(help="A model of `list --models`, or yunet. Default: mediapipe (36 MB)."),
    ] = None,
    source: Annotated[
        Path | None,
        Option("--from", metavar="FOLDER", help="Take the files from here, without a network."),
    ] = None,
    out: Annotated[
        Path | None,
        Option(help="Default: the cache folder; for mediapipe first $AFFECTBENCH_MEDIAPIPE."),
    ] = None,
    json: flags.Json = False,
) -> str:
    """Download a named model or a detector, once, and check it.

    \b
    Example:
      affectbench fetch yunet
    """
    from affectbench.api import fetching

    done = fetching.fetch(out, name=name, source=source)
    if json:
        return as_json(done.to_json())
    return (
        f"The models are in {done.folder}; {counted(len(done.files), 'file')} had to be fetched. "
        f"Licence: {done.licence}."
    )
