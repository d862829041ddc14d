"""The verbs that check, fetch and pass on data."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from affectbench.cli import flags
from affectbench.cli.exits import as_json
from affectbench.cli.text import labelled, notice_lines
from affectbench.core.errors import counted
from affectbench.core.options import DataOptions

if TYPE_CHECKING:
    from affectbench.auditing.findings import Audit


def audit(
    benchmark: flags.Benchmark,
    data: flags.Data = None,
    *,
    options: Annotated[DataOptions, flags.Without({"perturb"})],
    json: flags.Json = False,
) -> str:
    """Look for leaks, broken files and wrong counts in a data set.

    \b
    Example:
      affectbench audit facial-r1/fer2013 --data fer2013
    """
    from affectbench.api import inspecting

    found = inspecting.audit(benchmark, flags.data_paths(data), data_options=options)
    return as_json(found.to_json()) if json else "\n\n".join(map(_describe, found.parts or [found]))


def _describe(found: "Audit") -> str:
    title = f"{found.benchmark}: {found.images:,} images"
    if not found.findings:
        return f"{title}, no findings."
    lines = labelled([(finding.code, finding.message) for finding in found.findings])
    return "\n".join([title, "", *lines, "", "--json lists the ids."])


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
    from affectbench.api import inspecting

    paths = flags.data_paths(data)
    done = inspecting.crops(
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
    from affectbench.runner.records import command_line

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
