"""The verbs that make runs, and `status`."""

import os
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import affectbench
from affectbench.cli import flags
from affectbench.cli.exits import Output, Unfinished
from affectbench.cli.text import columns, labelled
from affectbench.core.errors import OptionError, counted, some
from affectbench.core.flags import read_settings
from affectbench.core.options import (
    DataOptions,
    ExecutorOptions,
    JudgeOptions,
    ModelOptions,
    ScoringOptions,
)


def run(
    benchmark: flags.Benchmark,
    model: Annotated[
        str,
        Option(
            help="A name, a trained run's folder, FILE.toml, FILE.py:Class, timm:, hf:, "
            "zero-shot: or openai:NAME."
        ),
    ],
    data: flags.Data = None,
    out: Annotated[Path | None, Option(help="The run folder. Default: under runs/.")] = None,
    name: Annotated[str | None, Option(help="The model's name in tables.")] = None,
    limit: flags.Limit = None,
    *,
    model_options: ModelOptions,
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
    scoring: Annotated[ScoringOptions, flags.Without({"partial"})],
    judge: JudgeOptions | None,
    data_options: DataOptions,
    executor: ExecutorOptions,
    verbose: flags.Verbose = False,
) -> Output:
    """Evaluate a model on a benchmark or suite. Run it again to resume.

    \b
    Example:
      affectbench run fer2013 --model my_model.toml --data fer2013 --out runs/mine
    """
    from affectbench.benchmarks.catalog import suite_members

    settings = {**model_options.settings, **_server_settings(base_url, extra_body)}
    where = benchmark, model, flags.data_paths(data), out
    how: dict[str, Any] = {
        "name": name,
        "limit": limit,
        "data_options": data_options,
        "model_options": replace(model_options, settings=settings),
        "judge": judge,
    }
    if dry_run:
        plans = affectbench.dry_run(*where, **how)
        yield plans if suite_members(benchmark) or plans[1:] else plans[0]
        yield "\n\n".join(map(_describe_plan, plans))
        return
    yield (
        result := affectbench.run(*where, **how, audit=audit, scoring=scoring, executor=executor)
    )
    yield _describe(result, verbose)


def _describe(result: "affectbench.Result", verbose: bool = False) -> str:
    from affectbench.cli.results import describe_result

    return describe_result(result, verbose)


def _server_settings(base_url: str | None, extra_body: str | None) -> dict[str, Any]:
    settings: dict[str, Any] = {"base_url": base_url} if base_url else {}
    if extra_body:
        settings |= read_settings("--extra-body", [f"extra_body={extra_body}"])
        if not isinstance(settings["extra_body"], dict):
            raise OptionError("""--extra-body takes a JSON object, as in '{"top_k": 1}'.""")
    return settings


def _describe_plan(plan: "affectbench.DryRun") -> str:
    judging = f"up to {counted(plan.judge_requests, 'request')} to {plan.judge_destination}"
    facts = [
        ("Would send", f"{counted(plan.requests, 'request')} to {plan.destination}"),
        ("Training", "yes" if plan.trains else ""),
        ("Judge", judging if plan.judge_destination else ""),
        ("Shots", f"{counted(plan.shots, 'training example')} in each request" * bool(plan.shots)),
        ("Prompt", plan.prompt or ""),
    ]
    return "\n".join([f"{plan.model} on {plan.benchmark}: nothing was sent.", *labelled(facts)])


def score(
    benchmark: flags.Benchmark,
    predictions: Annotated[
        Path, Argument(help="A predictions file, another tool's output, or a run folder.")
    ],
    data: flags.Data = None,
    out: Annotated[Path | None, Option(help="Keep the result as a run folder.")] = None,
    name: Annotated[str | None, Option(help="The model's name. Default: the file's.")] = None,
    *,
    rules: ScoringOptions,
    judge: JudgeOptions | None,
    reading: DataOptions,
    verbose: flags.Verbose = False,
) -> Output:
    """Score a predictions file, or a run again, without the model.

    \b
    Example:
      affectbench score facial-r1/fer2013 predictions.csv --data fer2013
    """

    where = benchmark, predictions, flags.data_paths(data), out
    result = affectbench.score(*where, name=name, data_options=reading, scoring=rules, judge=judge)
    yield result
    yield _describe(result, verbose)


def study(
    file: Annotated[Path, Argument(help="A TOML file of benchmarks, models, settings and seeds.")],
    out: Annotated[Path | None, Option(help="The study's folder. Default: the file's.")] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only check every path and model, and list the jobs.")
    ] = False,
    *,
    options: ExecutorOptions,
    overwrite: flags.Overwrite = False,
) -> Output:
    """Do many runs and write one report. Run it again to do what is missing.

    \b
    Example:
      affectbench study study.toml --processes 2
    """
    if dry_run:
        yield (plans := affectbench.dry_study(file, out, executor=options))
        yield from _job_lines(plans)
        return
    done = affectbench.study(file, out, executor=options, overwrite=overwrite)
    yield done if done.status.complete else Unfinished(done)
    yield from _status_lines(done.status)
    yield from ["", f"The report is {done.report}."] if done.report else []


def status(
    folder: Annotated[Path, Argument(help="A study, a run, or any folder that holds some.")],
) -> Output:
    """Show what is done, running and failed, and why.

    \b
    Example:
      affectbench status runs/study
    """
    yield (found := affectbench.status(folder))
    yield from _status_lines(found)


def _job_lines(plans: list["affectbench.DryRun"]) -> Output:
    for plan in plans:
        yield f"{plan.model} on {plan.benchmark}, in {plan.out}"
        sent = f"{counted(plan.requests, 'prediction')} by {plan.destination}"
        yield from labelled(
            [(f"  {counted(len(plan.jobs), 'job')}", ", ".join([*plan.jobs, sent]))]
        )
    yield f"\n{counted(sum(len(plan.jobs) for plan in plans), 'job')} to do. Nothing was started."


def _status_lines(found: "affectbench.Status") -> list[str]:
    rows, reasons = [("State", "Benchmark", "Model", "Score", "Jobs", "Folder")], []
    for run in found.runs:
        tally = Counter(job.state for job in run.jobs)
        jobs = ", ".join(f"{count} {state}" for state, count in tally.items())
        rows.append(
            (run.state, run.benchmark, run.model, run.score, jobs, os.path.relpath(run.folder))
        )
        failed = defaultdict(list)
        for job in run.jobs:
            failed[job.reason].append(job.name)
        why = [f"{some(names, 3)}: {reason}" for reason, names in failed.items() if reason]
        if run.state == "failed":
            reasons += ["", f"{run.model} on {run.benchmark}:", *(why or [run.reason or ""])]
    return [*columns(rows, "<<<<<<"), *reasons]


def demo(
    out: Annotated[Path, Option(help="Where the faces, runs and report go.")] = Path(
        "affectbench-demo"
    ),
    overwrite: flags.Overwrite = False,
) -> Output:
    """Try everything on synthetic faces, without data or network.

    \b
    Example:
      affectbench demo --out my-demo
    """

    yield (done := affectbench.demo(out, overwrite=overwrite))
    yield f"{_describe(done.results[0])}\n\n{done.comparison.pairs[0].verdict}\n"
    yield "These faces are synthetic: the scores show the tool, and say nothing about the models."
    yield f"Open the report in a browser: {done.report}"
    yield "Next, see where to get real data and how it is scored:"
    yield "  affectbench show standard/fer2013"
    yield "Or run the included model on a photo of your own:"
    yield "  affectbench predict photo.jpg --model compact-fer2013"
