"""`run`."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from affectbench.api.commands import command_line
from affectbench.api.judging import judge_address, judge_flags, judged
from affectbench.api.records import checked, data_record
from affectbench.api.suites import folder_name, for_each_member, suite_result
from affectbench.auditing.findings import check_run
from affectbench.benchmarks.base import Benchmark
from affectbench.benchmarks.catalog import find_benchmark, suite_members
from affectbench.benchmarks.task import DataPaths, load_task
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions, JudgeOptions, ModelOptions, ScoringOptions
from affectbench.models.loading import load_model
from affectbench.runner.fingerprints import fingerprints
from affectbench.runner.plan import Plan, will_train
from affectbench.runner.running import carry_out, count_missing, stored_record
from affectbench.scoring.breakdowns import slice_values
from affectbench.scoring.evaluate import evaluate
from affectbench.scoring.joined import join_run
from affectbench.scoring.matching import sample_table
from affectbench.scoring.result import Result
from affectbench.store.record import RunRecord
from affectbench.store.run_folder import RunFolder

T = TypeVar("T")


@dataclass(frozen=True)
class DryRun:
    """What `run` would do. `requests` counts the predictions that are not stored yet."""

    benchmark: str
    model: str
    requests: int
    destination: str
    trains: bool
    prompt: str | None
    judge_requests: int = 0
    judge_destination: str | None = None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def run(
    benchmark: str | Benchmark,
    model: Any,
    data: DataPaths = None,
    out: str | Path | None = None,
    *,
    limit: int | None = None,
    audit: bool = True,
    data_options: DataOptions | None = None,
    model_options: ModelOptions | None = None,
    scoring: ScoringOptions | None = None,
    judge: JudgeOptions | None = None,
) -> Result:
    """Evaluate a model, after training it if it trains. Called again, it resumes.

    `model` is anything that `--model` takes, or a class or object with `classes` and `predict`.
    `out` defaults to a folder under `runs/`. A suite's result holds its benchmarks' as `parts`.
    """
    options = checked(data_options), model_options or ModelOptions(), scoring or ScoringOptions()
    call = _Call(benchmark, model, data, out, limit, audit, *options, judge)
    parts, notes = call.for_each(call.run)
    return suite_result(str(benchmark), parts, notes) if suite_members(benchmark) else parts[0]


def dry_run(
    benchmark: str | Benchmark,
    model: Any,
    data: DataPaths = None,
    out: str | Path | None = None,
    *,
    limit: int | None = None,
    data_options: DataOptions | None = None,
    model_options: ModelOptions | None = None,
    judge: JudgeOptions | None = None,
) -> list[DryRun]:
    """What `run` would send, and where, for each benchmark. Nothing is sent or written."""
    options = checked(data_options), model_options or ModelOptions(), ScoringOptions()
    call = _Call(benchmark, model, data, out, limit, False, *options, judge)
    return call.for_each(call.rehearse)[0]


@dataclass(frozen=True)
class _Call:
    benchmark: str | Benchmark
    model: Any
    data: DataPaths
    out: str | Path | None
    limit: int | None
    audit: bool
    reading: DataOptions
    running: ModelOptions
    scoring: ScoringOptions
    judge: JudgeOptions | None
    finished: list[RunFolder] = field(default_factory=list)

    def for_each(self, work: Callable[[Plan, RunFolder], T]) -> tuple[list[T], list[Notice]]:
        def on(name: str | Benchmark, folder: str | Path | None) -> T:
            found = find_benchmark(name)
            loaded = load_model(self.model, self.running.settings, found.input)
            trains = will_train(loaded, self.running)
            task = load_task(found, self.data, self.reading, trains=trains).limited(self.limit)
            tried = [f"limit{task.limit}"] if task.limit else []
            path = Path(folder or Path("runs", folder_name(found.full_name, loaded.name, *tried)))
            return work(Plan(task, loaded, self.running), RunFolder(path))

        if not suite_members(self.benchmark):
            return [on(self.benchmark, self.out)], []
        return for_each_member(
            str(self.benchmark),
            lambda name: on(name, self.out and Path(self.out, folder_name(name))),
        )

    def _judge_of(self, plan: Plan) -> tuple[JudgeOptions | None, str | None]:
        """The judge and its address. In a suite, it judges only the benchmarks with texts."""
        found = plan.task.benchmark
        if self.judge is None or (suite_members(self.benchmark) and not found.rouge):
            return None, None
        return self.judge, judge_address(self.judge, found.id, bool(found.rouge))

    def _record(self, plan: Plan, folder: RunFolder) -> RunRecord:
        task, name = plan.task, plan.model.name
        notices = list(task.notices)
        if len(plan.options.seeds) > 1 and not plan.trains:
            message = f"--seeds repeats training, and {name} does not train: it ran once."
            notices.append(Notice("seeds-unused", message, "note"))
        command = command_line(
            "run",
            task.benchmark.full_name,
            "--model",
            self.model if isinstance(self.model, str | Path) else f"FILE.py:{name}",
            data=self.data,
            options=(self.reading, self.running, self.scoring),
            limit=self.limit,
            audit=None if self.audit else False,
            **judge_flags(self._judge_of(plan)[0]),
            out=folder.path,
        )
        described = task.protocol(), data_record(task), plan.model_record()
        return RunRecord(*described, self.scoring, command, fingerprints(plan), tuple(notices))

    def run(self, plan: Plan, folder: RunFolder) -> Result:
        for column in self.scoring.by or ():
            slice_values(sample_table(plan.task.folds), column)  # Fail before the inference.
        record = self._record(plan, folder)
        with folder.claim():
            stored = stored_record(folder, record)
            skipped_by = "--limit" if plan.task.limit else None if self.audit else "--no-audit"
            leaks, doubts = check_run(plan.task.folds, skipped_by)
            versions = stored.versions if stored else {}
            notices = (*record.notices, *doubts)
            record = replace(record, leaks=leaks, notices=notices, versions=versions)
            carry_out(plan, record, folder, self.finished)
            self.finished.append(folder)
            finished = folder.read()
            if judge := self._judge_of(plan)[0]:
                finished = judged(finished, judge)
                folder.write_scoring(finished)
            result = evaluate(join_run(finished))
            folder.write_scores(result.to_json())
        return result

    def rehearse(self, plan: Plan, folder: RunFolder) -> DryRun:
        stored_record(folder, self._record(plan, folder))
        test, (judge, address) = plan.task.test, self._judge_of(plan)
        return DryRun(
            benchmark=plan.task.benchmark.full_name,
            model=plan.model.name,
            requests=count_missing(plan, folder),
            destination=plan.model.attribute("destination", "this machine"),
            trains=plan.trains,
            prompt=plan.prompt.render(test[0], 0) if plan.prompt else None,
            judge_requests=len(test) * len(plan.seeds) * judge.repeats if judge else 0,
            judge_destination=address,
        )
