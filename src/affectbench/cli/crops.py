from pathlib import Path
from typing import Annotated

from typer import Option

from affectbench.cli import flags
from affectbench.cli.exits import as_json
from affectbench.cli.text import labelled
from affectbench.core.options import DataOptions

_NO_SPLIT = flags.Without(
    {"split", "folds", "test_share", "split_seed", "fold_file", "on", "subsets"}
)


def crops(
    benchmark: flags.Benchmark,
    out: Annotated[Path, Option(help="The .png file to write.")],
    data: flags.Data = None,
    count: Annotated[int | None, Option(help="Default: 12 clips, or 60 stills.")] = None,
    seed: Annotated[int, Option(help="Another seed draws other samples.")] = 0,
    ids: Annotated[
        list[str] | None, Option("--id", metavar="ID", help="Show this sample. Repeatable.")
    ] = None,
    *,
    options: Annotated[DataOptions, _NO_SPLIT],
    overwrite: flags.Overwrite = False,
    json: flags.Json = False,
) -> str:
    """Draw a contact sheet of what models will see, to check the crops.

    \b
    Example:
      affectbench crops dfme/10fold --data dfme --out sheet.png
    """
    from affectbench.api import cropping

    paths = flags.data_paths(data)
    done = cropping.crops(
        benchmark,
        paths,
        out,
        count=count,
        seed=seed,
        ids=ids or (),
        data_options=options,
        overwrite=overwrite,
    )
    if json:
        return as_json(done.to_json())
    marked = [(one.id, one.detail or ", ".join(one.fallbacks)) for one in done.shown]
    samples = len({one.id for one in done.shown})
    return "\n".join(
        [
            f"Wrote {samples:,} of {done.samples:,} samples to {done.file}. It shows "
            "people: mind the data's licence before you share it.",
            *labelled([("Packaging", done.packaging), *dict.fromkeys(marked)]),
        ]
    )
