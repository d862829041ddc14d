"""`run`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from affectbench.api.commands import command_line
from affectbench.api.records import checked, data_record
from affectbench.api.suites import folder_name, for_each_member
from affectbench.auditing.findings import check_run
from affectbench.benchmarks.base import Benchmark
from affectbench.benchmarks.catalog import find_benchmark, suite_members
from affectbench.benchmarks.task import DataPaths, load_task
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions, ModelOptions, ScoringOptions
from affectbench.models.loading import load_model
from affectbench.runner.fingerprints import fingerprints
from affectbench.runner.plan import Plan, will_train
from affectbench.runner.running import carry_out, stored_record
from affectbench.scoring.breakdowns import slice_values
from affectbench.scoring.evaluate import evaluate
from affectbench.scoring.joined import join_run
from affectbench.scoring.matching import sample_table
from affectbench.scoring.result import Result
from affectbench.store.record import RunRecord
from affectbench.store.run_folder import RunFolder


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
) -> Result:
    """Evaluate a model, after training it if it trains. Called again, it resumes.

    `model` is anything that `--model` takes, or a class or object with `classes` and `predict`.
    `out` defaults to a folder under `runs/`. A suite's result holds its benchmarks' as `parts`.
    """
    reading, running = checked(data_options), model_options or ModelOptions()
    scoring = scoring or ScoringOptions()

    def run_one(name: str | Benchmark, folder: str | Path | None) -> Result:
        found = find_benchmark(name)
        loaded = load_model(model, running.settings, found.input)
        task = load_task(found, data, reading, trains=will_train(loaded, running)).limited(limit)
        tried = [f"limit{task.limit}"] if task.limit else []
        path = Path(folder or Path("runs", folder_name(found.full_name, loaded.name, *tried)))
        command = command_line(
            "run",
            found.full_name,
            "--model",
            model if isinstance(model, str | Path) else f"FILE.py:{loaded.name}",
            data=data,
            options=(reading, running, scoring),
            limit=limit,
            audit=None if audit else False,
            out=path,
        )
        return _run_plan(Plan(task, loaded, running), RunFolder(path), scoring, command, audit)

    if not suite_members(benchmark):
        return run_one(benchmark, out)
    parts, notes = for_each_member(
        str(benchmark), lambda name: run_one(name, out and Path(out, folder_name(name)))
    )
    return Result(
        benchmark=str(benchmark),
        model=parts[0].model,
        samples=sum(part.samples for part in parts),
        total_samples=sum(part.total_samples for part in parts),
        partial=any(part.partial for part in parts),
        oracle=any(part.oracle for part in parts),
        notes=notes,
        parts=parts,
    )


def _run_plan(
    plan: Plan, folder: RunFolder, scoring: ScoringOptions, command: tuple[str, ...], audit: bool
) -> Result:
    task = plan.task
    for column in scoring.by or ():
        slice_values(sample_table(task.folds), column)  # Fail now, not after the inference.
    notices = list(task.notices)
    if len(plan.seeds) < len(plan.options.seeds):
        message = f"--seeds repeats training, and {plan.model.name} does not train: it ran once."
        notices.append(Notice("seeds-unused", message, "note"))
    record = RunRecord(
        protocol=task.protocol(),
        data=data_record(task),
        model=plan.model_record(),
        scoring=scoring,
        command=command,
        fingerprints=fingerprints(plan),
    )
    with folder.claim():
        stored = stored_record(folder, record)
        skipped_by = "--limit" if task.limit else None if audit else "--no-audit"
        leaks, doubts = check_run(task.folds, skipped_by)
        versions = stored.versions if stored else {}
        record = replace(record, leaks=leaks, notices=(*notices, *doubts), versions=versions)
        carry_out(plan, record, folder)
        result = evaluate(join_run(folder.read()))
        folder.write_scores(result.to_json())
    return result
