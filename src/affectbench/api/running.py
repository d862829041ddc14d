"""`run`."""

from pathlib import Path
from typing import Any

from affectbench.benchmarks.base import Benchmark
from affectbench.benchmarks.catalog import suite_members
from affectbench.benchmarks.locating import DataPaths
from affectbench.core.executing import ExecutorOptions
from affectbench.core.options import DataOptions, JudgeOptions, ModelOptions, ScoringOptions
from affectbench.runner.loader import Loader
from affectbench.runner.records import checked
from affectbench.runner.run_call import DryRun, RunCall
from affectbench.runner.scheduler import run_benchmark
from affectbench.runner.suites import for_each_member
from affectbench.scoring.result import Result


def run(
    benchmark: str | Benchmark,
    model: Any,
    data: DataPaths = None,
    out: str | Path | None = None,
    *,
    name: str | None = None,
    limit: int | None = None,
    audit: bool = True,
    data_options: DataOptions | None = None,
    model_options: ModelOptions | None = None,
    scoring: ScoringOptions | None = None,
    judge: JudgeOptions | None = None,
    executor: ExecutorOptions | None = None,
) -> Result:
    """Evaluate a model, after training it if it trains. Called again, it resumes.

    `model` is anything that `--model` takes, or a class or object with `classes` and `predict`.
    `out` defaults to a folder under `runs/`. A suite's result holds its benchmarks' as `parts`.
    """
    options = checked(data_options), model_options or ModelOptions(), scoring or ScoringOptions()
    call = RunCall(benchmark, model, data, out, limit, audit, *options, judge, name)
    return run_benchmark(call, executor or ExecutorOptions())


def dry_run(
    benchmark: str | Benchmark,
    model: Any,
    data: DataPaths = None,
    out: str | Path | None = None,
    *,
    name: str | None = None,
    limit: int | None = None,
    data_options: DataOptions | None = None,
    model_options: ModelOptions | None = None,
    judge: JudgeOptions | None = None,
) -> list[DryRun]:
    """What `run` would send, and where, for each benchmark. Nothing is sent or written."""
    options = checked(data_options), model_options or ModelOptions(), ScoringOptions()
    call = RunCall(benchmark, model, data, out, limit, False, *options, judge, name)
    loader = Loader()
    if not suite_members(benchmark):
        return [call.dry_run(loader)]
    return for_each_member(str(benchmark), lambda member: call.member(member).dry_run(loader))[0]
