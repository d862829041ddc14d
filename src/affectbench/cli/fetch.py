from pathlib import Path
from typing import Annotated

from typer import Option

from affectbench.cli import flags
from affectbench.cli.exits import as_json
from affectbench.core.errors import counted


def fetch(
    out: Annotated[
        Path | None, Option(help="Default: $AFFECTBENCH_MEDIAPIPE, else the cache folder.")
    ] = None,
    json: flags.Json = False,
) -> str:
    """Download MediaPipe's face and pose models (Apache-2.0, 36 MB), once.

    \b
    Example:
      affectbench fetch
    """
    from affectbench.api import fetching

    done = fetching.fetch(out)
    if json:
        return as_json(done.to_json())
    return f"The models are in {done.folder}; {counted(len(done.files), 'file')} had to be fetched."
