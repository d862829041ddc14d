from collections import Counter, defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from affectbench.cli import flags
from affectbench.cli.exits import Unfinished, as_json
from affectbench.cli.text import columns, labelled
from affectbench.core.errors import counted, some
from affectbench.core.executing import ExecutorOptions

if TYPE_CHECKING:
    from affectbench.runner.run_call import DryRun
    from affectbench.runner.status import Status


def study(
    file: Annotated[Path, Argument(help="A TOML file of benchmarks, models, settings and seeds.")],
    out: Annotated[Path | None, Option(help="The study's folder. Default: the file's.")] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only check every path and model, and list the jobs.")
    ] = False,
    *,
    options: ExecutorOptions,
    overwrite: flags.Overwrite = False,
    json: flags.Json = False,
) -> str:
    """Do many runs and write one report. Run it again to do what is missing.

    \b
    Example:
      affectbench study study.toml --processes 2
    """
    from affectbench.api import studying

    if dry_run:
        plans = studying.dry_study(file, out, executor=options)
        return as_json([plan.to_json() for plan in plans]) if json else _describe_jobs(plans)
    done = studying.study(file, out, executor=options, overwrite=overwrite)
    where = f"\n\nThe report is {done.report}." if done.report else ""
    output = as_json(done.to_json()) if json else _describe(done.status) + where
    return output if done.status.complete else Unfinished(output)


def status(
    folder: Annotated[Path, Argument(help="The folder of a study, a suite or a run.")],
    json: flags.Json = False,
) -> str:
    """Show what is done, running and failed, and why.

    \b
    Example:
      affectbench status runs/study
    """
    from affectbench.api.status import status as status_of

    found = status_of(folder)
    return as_json(found.to_json()) if json else _describe(found)


def _describe_jobs(plans: list["DryRun"]) -> str:
    lines = []
    for plan in plans:
        lines.append(f"{plan.model} on {plan.benchmark}, in {plan.out}")
        sent = f"{counted(plan.requests, 'prediction')} by {plan.destination}"
        lines += labelled([(f"  {counted(len(plan.jobs), 'job')}", ", ".join([*plan.jobs, sent]))])
    total = sum(len(plan.jobs) for plan in plans)
    return "\n".join([*lines, "", f"{counted(total, 'job')} to do. Nothing was started."])


def _describe(found: "Status") -> str:
    rows, reasons = [("State", "Benchmark", "Model", "Jobs")], []
    for run in found.runs:
        tally = Counter(job.state for job in run.jobs)
        jobs = ", ".join(f"{count} {state}" for state, count in tally.items())
        rows.append((run.state, run.benchmark, run.model, jobs))
        failed = defaultdict(list)
        for job in run.jobs:
            failed[job.reason].append(job.name)
        why = [f"{some(names, 3)}: {reason}" for reason, names in failed.items() if reason]
        if run.state == "failed":
            reasons += ["", f"{run.model} on {run.benchmark}:", *(why or [run.reason or ""])]
    return "\n".join([*columns(rows, "<<<<"), *reasons])
