"""`pack` and `verify`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import affectbench
from affectbench.cli import flags
from affectbench.cli.exits import Output
from affectbench.cli.text import labelled
from affectbench.core.flags import flags_of
from affectbench.core.options import DataOptions

_FILES = flags.Without(flags_of(DataOptions).keys() - {"metadata", "fold_file", "image_root"})


def pack(
    run: Annotated[Path, Argument(help="A run folder.")],
    out: Annotated[Path, Option(help="The .zip file to write.")],
    overwrite: flags.Overwrite = False,
) -> Output:
    """Put a result into one small file that anyone can verify.

    \b
    Example:
      affectbench pack runs/mine --out mine.zip
    """
    yield (done := affectbench.pack(run, out, overwrite=overwrite))
    yield from labelled(
        [
            ("Wrote", f"{done.file}, {done.size / 1000:,.0f} kB"),
            ("SHA-256", done.sha256),
            (
                "Holds",
                "The protocol, answers, gold, scores and versions, but no picture or weights.",
            ),
            (
                "Terms",
                "It holds the samples' names and labels, and any metadata that --by uses. These "
                "may have terms of their own: check the data set's before you pass it on.",
            ),
        ]
    )


def verify(
    pack: Annotated[Path, Argument(help="A .zip file that `pack` wrote.")],
    data: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]PATH", help="Your copy of the data, to check the gold too."),
    ] = None,
    *,
    reading: Annotated[DataOptions, _FILES],
) -> Output:
    """Check a pack's scores and protocol, without the model or the data.

    \b
    Example:
      affectbench verify mine.zip
    """
    from affectbench.cli.results import describe_result

    yield (done := affectbench.verify(pack, flags.data_paths(data), data_options=reading))
    yield from [describe_result(done.result), ""]
    facts = [("Shown", text) for text in done.shown]
    facts += [("Not shown", text) for text in done.not_shown]
    yield from labelled([("Verified", str(done.file)), ("SHA-256", done.sha256), *facts])
