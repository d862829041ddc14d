from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import affectbench
from affectbench.cli import flags
from affectbench.cli.exits import Output
from affectbench.cli.text import columns, labelled
from affectbench.core import registry
from affectbench.core.errors import IdleOptionError, OptionError
from affectbench.core.names import BenchmarkName


def list_benchmarks(
    word: Annotated[str, Argument(help="List only what has this word.", show_default=False)] = "",
    models: Annotated[bool, Option("--models", help="List the trained models instead.")] = False,
    runs: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="List this folder's runs and packs instead."),
    ] = None,
    sort: Annotated[
        str | None,
        Option(metavar="folder|model|benchmark|data|score|date", help="The order of the runs."),
    ] = None,
    json: flags.Json = False,
) -> Output:
    """List the benchmarks by task, the trained models, or your runs.

    \b
    Example:
      affectbench list video
    """
    if (runs and models) or (sort and not runs):
        raise IdleOptionError("--sort goes with --runs, and --models does not. Drop one.")
    if runs:
        yield (listed := affectbench.list_runs(runs, word, sort=sort or "folder"))
        yield from _run_lines(listed) if listed else [f"{runs} holds no such run."]
        return
    from affectbench.benchmarks.base import OWN_DATA
    from affectbench.benchmarks.catalog import USUAL_SUITE

    if models:
        known = affectbench.list_models()
        yield (named := [m for m in known if word.casefold() in f"{m.name} {m.summary}".casefold()])
        yield "\n\n".join(map(_describe_model, named))
        return
    yield (found := affectbench.list_benchmarks(word, variants=not json))
    if not found:
        raise OptionError(
            f"No benchmark has '{word}' in its name, title or task. Try another word."
        )
    # The field's usual protocols lead each task, and the user's own data comes last.
    found.sort(key=lambda info: BenchmarkName(info.id).suite != USUAL_SUITE)
    rows: list[tuple[str, str, str]] = []
    for task in sorted(dict.fromkeys(info.task for info in found), key=OWN_DATA.__eq__):
        rows += [("", "", ""), (task, "Test size", "")]
        rows += [_row(info) for info in found if info.task == task]
    yield from columns(rows[1:], "<><")
    if not word:
        built_in = "Built-in models", ", ".join(registry.names("models"))
        yield ""
        yield from labelled(
            [built_in, ("Trained models", "`affectbench list --models` lists them.")]
        )


def _run_lines(runs: list["affectbench.ListedRun"]) -> list[str]:
    header = ("Folder", "Model", "Benchmark", "Data", "Score", "Marks", "Date")
    rows = [
        (r.folder, r.model, r.benchmark, r.data, r.score, ", ".join(r.marks), r.date[:-3])
        for r in runs
    ]
    errors = labelled([("Unreadable", run.error or "") for run in runs])
    return [*columns([header, *rows], "<<<<><<"), *errors]


def _row(info: "affectbench.BenchmarkInfo") -> tuple[str, str, str]:
    name = f"{info.id}:{info.variant}" if info.variant else info.id
    return f"  {name}", f"{info.counts['test']:,}" if "test" in info.counts else "", info.title


def _describe_model(model: "affectbench.NamedModel") -> str:
    real = model.run_with_real_weights
    facts = [
        ("Weights", f"{model.size / 1e6:.1f} MB, {model.weights}"),
        ("Tested", "with its real weights" if real else "not with its real weights"),
        ("Outputs", ", ".join(model.classes)),
        ("Trained on", ", ".join(model.trained_on)),
        ("Published", "; ".join(f"{name} {score:g}" for name, score in model.published.items())),
        ("Licence", model.licence),
        ("Cite", model.citation),
    ]
    return "\n".join([": ".join(filter(None, (model.name, model.summary))), *labelled(facts)])


def show(benchmark: flags.Benchmark) -> Output:
    """Show a benchmark's protocol, published figures and data layouts.

    \b
    Example:
      affectbench show gimefive/fer2013
    """
    from affectbench.benchmarks.catalog import find_mean, suite_members

    members = [] if find_mean(benchmark) else suite_members(benchmark)
    found = [affectbench.show(name) for name in members or [benchmark]]
    yield found if members else found[0]
    yield "\n\n".join(map(_describe, found))


def _listed(names: tuple[object, ...] | None) -> str:
    return "those of your gold labels" if names is None else ", ".join(map(str, names))


def _describe(info: "affectbench.BenchmarkInfo") -> str:
    from affectbench.scoring.wording import shown

    facts = [
        ("Paper", info.paper or ""),
        ("Variants", ", ".join(info.variants)),
        ("Parts", ", ".join(info.parts)),
        ("Classes", _listed(info.classes)),
        ("Action units", _listed(info.action_units)),
        ("Split", info.split),
        ("Samples", ", ".join(f"{count:,} {part}" for part, count in info.counts.items())),
        ("Input", f"{info.input}, unless the model brings its own"),
        ("Headline", f"{info.headline}, {info.aggregation}"),
        *(("Metric", f"{key}: {definition}") for key, definition in info.metrics.items()),
        *(("Departure", departure) for departure in info.departures),
    ]
    for dataset in info.datasets:
        facts.append(("Data", f"{dataset.title} (--data {dataset.name}=PATH). {dataset.obtain}"))
        for layout in dataset.layouts:
            tested = "real data" if layout.met_real_data else "generated files only"
            facts.append(("Layout", f"{layout.name}: {layout.description} (tested on {tested})"))
    variant = f":{info.variant}" if info.variant else ""
    lines = [f"{info.id}{variant}@{info.version}: {info.title}", "", *labelled(facts)]
    if info.published:
        rows = [(f.method, f.metric, shown(f.metric, f.value), f.source) for f in info.published]
        lines += ["", *columns([("Published", "Metric", "Score", "Source"), *rows], "<<><")]
        caveats = dict.fromkeys(figure.caveat for figure in info.published if figure.caveat)
        lines += labelled([("Context only", f"{caveat}.") for caveat in caveats])
    return "\n".join(lines)
