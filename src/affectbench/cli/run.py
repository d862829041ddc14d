from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from affectbench.cli import flags
from affectbench.cli.exits import as_json
from affectbench.cli.text import labelled
from affectbench.core.errors import InputError, counted
from affectbench.core.options import ModelOptions

if TYPE_CHECKING:
    from affectbench.runner.run_call import DryRun


def run(
    benchmark: flags.Benchmark,
    model: Annotated[
        str, Option(help="A built-in name, FILE.toml, FILE.py:Class, timm:, hf: or openai:NAME.")
    ],
    data: flags.Data = None,
    out: Annotated[Path | None, Option(help="The run folder. Default: under runs/.")] = None,
    name: Annotated[str | None, Option(help="The model's name in tables.")] = None,
    limit: flags.Limit = None,
    set_: flags.Set = None,
    tune: flags.Tune = None,
    train: Annotated[
        bool | None, Option(help="Whether to train first. Default: if the model is untrained.")
    ] = None,
    seeds: Annotated[str, Option(help="Repeat training with each seed, as in 0,1,2.")] = "0",
    select: Annotated[
        str | None,
        Option(metavar="RULE", help="Which epoch counts: validation (default), last or oracle."),
    ] = None,
    batch_size: Annotated[int | None, Option(help="Samples per call of predict.")] = None,
    workers: Annotated[
        int | None, Option("--workers", "--concurrency", help="Threads, or requests at a time.")
    ] = None,
    prompt: Annotated[
        str | None,
        Option(
            metavar="NAME|FILE", help="For language models: one-word, units, reasoning or a file."
        ),
    ] = None,
    option_orders: Annotated[
        int | None, Option(help="Ask with this many orders of the options, and give the spread.")
    ] = None,
    base_url: Annotated[
        str | None, Option(metavar="URL", help="The server for openai:NAME.")
    ] = None,
    extra_body: Annotated[
        str | None, Option(metavar="JSON", help="The server's own fields, added to each request.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only tell how many requests would be sent, and where.")
    ] = False,
    audit: Annotated[bool, Option(help="Look for test images that copy training images.")] = True,
    extra_classes: flags.ExtraClasses = None,
    absent_classes: flags.AbsentClasses = None,
    aggregation: flags.Aggregation = None,
    unit: flags.Unit = None,
    parser: flags.Parser = None,
    rouge: flags.Rouge = None,
    threshold: flags.Threshold = None,
    ap: flags.Ap = None,
    judge: flags.Judge = None,
    judge_base_url: flags.JudgeBaseUrl = None,
    judge_scale: flags.JudgeScale = "0-10",
    judge_repeats: flags.JudgeRepeats = 1,
    judge_workers: flags.JudgeWorkers = None,
    by: flags.By = None,
    column: flags.Column = None,
    classes: flags.Classes = None,
    metadata: flags.Metadata = None,
    split: flags.Split = None,
    folds: flags.Folds = None,
    test_share: flags.TestShare = None,
    split_seed: flags.SplitSeed = 0,
    detect: flags.Detect = None,
    sampling: flags.Sampling = None,
    fold_file: flags.FoldFile = None,
    image_root: flags.ImageRoot = None,
    sheet: flags.Sheet = None,
    executor: flags.Executor = None,
    processes: flags.Processes = None,
    devices: flags.Devices = None,
    threads: flags.Threads = None,
    slurm: flags.Slurm = None,
    json: flags.Json = False,
) -> str:
    """Evaluate a model on a benchmark or suite. Run it again to resume.

    \b
    Example:
      affectbench run facial-r1/fer2013 --model my_model.toml --data fer2013 --out runs/mine
    """
    from affectbench.api import running
    from affectbench.benchmarks.catalog import suite_members
    from affectbench.cli.results import describe_result

    settings = flags.settings(set_) | _server_settings(base_url, extra_body)
    where = benchmark, model, flags.data_paths(data), out
    how: dict[str, Any] = {
        "name": name,
        "limit": limit,
        "data_options": flags.data_options(locals()),
        "model_options": ModelOptions(
            settings,
            train,
            flags.seeds(seeds),
            select,
            batch_size,
            workers,
            prompt,
            option_orders,
            flags.tuned(tune),
        ),
        "judge": flags.judge_options(locals()),
    }
    if dry_run:
        plans = running.dry_run(*where, **how)
        if json:
            listed = [plan.to_json() for plan in plans]
            return as_json(listed if suite_members(benchmark) else listed[0])
        return "\n\n".join(map(_describe_plan, plans))
    result = running.run(
        *where,
        **how,
        audit=audit,
        scoring=flags.scoring_options(locals()),
        executor=flags.executor_options(locals()),
    )
    return as_json(result.to_json()) if json else describe_result(result)


def _server_settings(base_url: str | None, extra_body: str | None) -> dict[str, Any]:
    settings: dict[str, Any] = {"base_url": base_url} if base_url else {}
    if extra_body:
        settings |= flags.settings([f"extra_body={extra_body}"])
        if not isinstance(settings["extra_body"], dict):
            raise InputError("""--extra-body takes a JSON object, as in '{"top_k": 1}'.""")
    return settings


def _describe_plan(plan: "DryRun") -> str:
    judging = f"up to {counted(plan.judge_requests, 'request')} to {plan.judge_destination}"
    facts = [
        ("Would send", f"{counted(plan.requests, 'request')} to {plan.destination}"),
        ("Training", "yes" if plan.trains else ""),
        ("Judge", judging if plan.judge_destination else ""),
        ("Prompt", plan.prompt or ""),
    ]
    return "\n".join([f"{plan.model} on {plan.benchmark}: nothing was sent.", *labelled(facts)])
