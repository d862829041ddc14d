"""`run`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from affectbench.benchmarks.base import Benchmark
from affectbench.benchmarks.catalog import suite_members
from affectbench.benchmarks.locating import DataPaths
from affectbench.core.errors import AffectbenchError
from affectbench.core.executing import IN_PROCESS, ExecutorOptions
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions, JudgeOptions, ModelOptions, ScoringOptions
from affectbench.core.parallel import limited_to
from affectbench.runner.records import checked
from affectbench.runner.run_call import DryRun, RunCall
from affectbench.runner.running import carry_out
from affectbench.runner.scheduler import dispatch
from affectbench.runner.suites import for_each_member, suite_result
from affectbench.scoring.result import Result
from affectbench.store.run_folder import RunFolder

T = TypeVar("T")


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
    executor = executor or ExecutorOptions()
    work = _here(executor.threads) if executor.kind == IN_PROCESS else _elsewhere(call, executor)
    parts, notes = _for_each(call, work)
    return suite_result(str(benchmark), parts, notes) if suite_members(benchmark) else parts[0]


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
    return _for_each(call, RunCall.rehearse)[0]


def _for_each(call: RunCall, work: Callable[[RunCall], T]) -> tuple[list[T], list[Notice]]:
    if not suite_members(call.benchmark):
        return [work(call)], []
    return for_each_member(str(call.benchmark), lambda member: work(call.member(member)))


def _here(threads: int | None) -> Callable[[RunCall], Result]:
    """Stops at the first failure, with its own message."""
    finished: list[RunFolder] = []

    def work(call: RunCall) -> Result:
        with limited_to(threads):
            worker = call.worker()
        with limited_to(threads), call.begun(worker):
            carry_out(worker, finished)
            finished.append(worker.folder)
            return call.conclude(worker)

    return work


def _elsewhere(whole: RunCall, options: ExecutorOptions) -> Callable[[RunCall], Result]:
    calls = [whole.member(member) for member in suite_members(whole.benchmark)] or [whole]
    outcomes = dispatch(calls, options)

    def outcome_of(call: RunCall) -> Result:
        if isinstance(outcome := outcomes[calls.index(call)], AffectbenchError):
            raise outcome
        return outcome

    return outcome_of
