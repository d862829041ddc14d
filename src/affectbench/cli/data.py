"""The verbs that check, fetch and pass on data."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import affectbench
from affectbench.cli import flags
from affectbench.cli.exits import Output
from affectbench.cli.text import labelled, notice_lines
from affectbench.core.errors import counted
from affectbench.core.options import DataOptions


def audit(
    benchmark: flags.Benchmark,
    data: flags.Data = None,
    *,
    options: Annotated[DataOptions, flags.Without({"perturb"})],
) -> Output:
    """Look for leaks, broken files and wrong counts in a data set.

    \b
    Example:
      affectbench audit facial-r1/fer2013 --data fer2013
    """
    yield (found := affectbench.audit(benchmark, flags.data_paths(data), data_options=options))
    yield "\n\n".join(map(_describe, found.parts or [found]))


def _describe(found: "affectbench.Audit") -> str:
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
) -> Output:
    """Draw a contact sheet of what models will see, to check the crops.

    \b
    Example:
      affectbench crops dfme/10fold --data dfme --out sheet.png
    """
    done = affectbench.crops(
        benchmark,
        flags.data_paths(data),
        out,
        count=count,
        seed=seed,
        ids=ids or (),
        data_options=options,
        overwrite=overwrite,
    )
    yield done
    marked = [(one.id, one.detail or ", ".join(one.fallbacks)) for one in done.shown]
    samples = len({one.id for one in done.shown})
    yield (
        f"Wrote {samples:,} of {done.samples:,} samples to {done.file}. It shows "
        "people: mind the data's licence before you share it."
    )
    yield from labelled([("Packaging", done.packaging), *dict.fromkeys(marked)])


def export(
    benchmark: flags.Benchmark,
    out: Annotated[Path, Option(help="A new folder for the images and lists.")],
    data: flags.Data = None,
    test_only: Annotated[bool, Option("--test-only", help="Leave out training data.")] = False,
    limit: flags.Limit = None,
    format: Annotated[
        str, Option(metavar="csv|chat", help="chat writes the training data as conversations.")
    ] = "csv",
    prompt: Annotated[
        str | None, Option(metavar="NAME|FILE", help="The prompt for a language model.")
    ] = None,
    *,
    options: DataOptions,
) -> Output:
    """Write ids, folds and images for a model that lives elsewhere.

    \b
    Example:
      affectbench export facial-r1/fer2013 --data fer2013 --out exported --test-only
    """
    from affectbench.runner.records import command_line

    paths = flags.data_paths(data)
    done = affectbench.export(
        benchmark,
        paths,
        out,
        test_only=test_only,
        limit=limit,
        data_options=options,
        format=format,
        prompt=prompt,
    )
    yield done
    if format == "chat":
        yield f"Wrote {done.training_rows:,} conversations to {out}, for datasets.load_dataset."
        yield from notice_lines(done.warnings)
        return
    partial = done.partial or None
    back = command_line(
        "score", done.benchmark, out / "test.csv", data=paths, options=(options,), partial=partial
    )
    yield (
        f"Wrote {done.samples:,} test samples{' (PARTIAL)' if partial else ''} and "
        f"{done.training_rows:,} training rows to {out}."
    )
    yield from notice_lines(done.warnings)
    yield f"Add to test.csv a column of numbers for each of {', '.join(done.classes)},"
    yield f"or name the answer in a 'prediction' column. Then:\n  {shlex.join(back)}"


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
) -> Output:
    """Download a named model or a detector, once, and check it.

    \b
    Example:
      affectbench fetch yunet
    """
    yield (done := affectbench.fetch(out, name=name, source=source))
    fetched = f"{counted(len(done.files), 'file')} had to be fetched"
    yield f"The models are in {done.folder}; {fetched}. Licence: {done.licence}."


def submit(
    run: Annotated[Path, Argument(help="A run folder of a benchmark with a challenge.")],
    out: Annotated[Path, Option(help="The .zip file to write.")],
    seed: Annotated[int | None, Option(help="Whose answers. Default: the run's first.")] = None,
    overwrite: flags.Overwrite = False,
) -> Output:
    """Pack a run's answers as its benchmark's challenge takes them. Nothing is sent.

    \b
    Example:
      affectbench submit runs/test-b --out submission.zip
    """
    yield (done := affectbench.submit(run, out, seed=seed, overwrite=overwrite))
    yield f"Wrote {done.samples:,} answers for {done.benchmark} (seed {done.seed}) to {done.file}."
    yield from notice_lines(done.warnings)
