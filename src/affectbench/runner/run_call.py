"""One model on one benchmark, as the user asked for it. Another process can repeat it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from affectbench.auditing.findings import check_run
from affectbench.auditing.framing import uncropped
from affectbench.benchmarks.base import Benchmark
from affectbench.benchmarks.catalog import find_benchmark
from affectbench.benchmarks.locating import DataPaths, as_mapping, as_one_of_several
from affectbench.benchmarks.task import load_task
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions, JudgeOptions, ModelOptions, ScoringOptions
from affectbench.core.records import Target
from affectbench.models.loading import load_model
from affectbench.runner import running
from affectbench.runner.commands import command_line
from affectbench.runner.fingerprints import fingerprints
from affectbench.runner.judging import judge_address, judged
from affectbench.runner.plan import Plan, will_train
from affectbench.runner.records import data_record
from affectbench.runner.suites import folder_name
from affectbench.runner.tuning import combinations
from affectbench.runner.worker import Worker
from affectbench.scoring.breakdowns import slice_values
from affectbench.scoring.evaluate import evaluate, without_score
from affectbench.scoring.joined import join_run
from affectbench.scoring.matching import sample_table
from affectbench.scoring.result import Result
from affectbench.store.job_states import DONE
from affectbench.store.record import RunRecord
from affectbench.store.run_folder import RunFolder


@dataclass(frozen=True)
class DryRun:
    """What `run` would do. `requests` and `jobs` leave out what is stored already."""

    benchmark: str
    model: str
    requests: int
    destination: str
    trains: bool
    prompt: str | None
    judge_requests: int = 0
    judge_destination: str | None = None
    out: str = ""
    jobs: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class RunCall:
    """The arguments of `run`, and the steps that follow from them: load, begin and conclude."""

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
    name: str | None = None

    def member(self, benchmark: str) -> "RunCall":
        """This call for one benchmark of its suite. A judge is only for those with texts."""
        out = self.out and Path(self.out, folder_name(benchmark))
        found = find_benchmark(benchmark)
        data, judge = as_one_of_several(found, self.data), self.judge if found.rouge else None
        return replace(self, benchmark=benchmark, data=data, out=out, judge=judge)

    def worker(self) -> Worker:
        """Load the model and read the data."""
        found, options = find_benchmark(self.benchmark), self.running
        models = [
            load_model(self.model, {**options.settings, **tried}, found.input)
            for tried in combinations(options.tune)
        ]
        first = replace(models[0], name=self.name or models[0].name)
        trains = will_train(first, options)
        # Absolute paths, as samples are read and answers stored while a model may be elsewhere.
        data = {
            key: Path(path).expanduser().absolute() for key, path in as_mapping(self.data).items()
        }
        root = self.reading.image_root and Path(self.reading.image_root).expanduser().absolute()
        task = load_task(found, data, replace(self.reading, image_root=root), trains=trains)
        plan = Plan(task.limited(self.limit), first, options, models if options.tune else ())
        return Worker(plan, RunFolder(self._out(plan).absolute()))

    def _out(self, plan: Plan) -> Path:
        """The run folder as it is shown."""
        task = plan.task
        tried = [f"limit{task.limit}"] if task.limit else []
        default = Path("runs", folder_name(task.benchmark.full_name, plan.model.name, *tried))
        return Path(self.out or default)

    def _record(self, worker: Worker) -> RunRecord:
        plan, task, name = worker.plan, worker.plan.task, worker.plan.model.name
        for column in self.scoring.by or ():
            slice_values(sample_table(task.folds), column)  # Fail before the inference.
        self._judge_address(plan)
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
            name=self.name,
            limit=self.limit,
            audit=None if self.audit else False,
            judge=self.judge,
            out=self._out(plan),
        )
        described = task.protocol(), data_record(task), plan.model_record()
        return RunRecord(*described, self.scoring, command, fingerprints(plan), tuple(notices))

    def _judge_address(self, plan: Plan) -> str | None:
        found = plan.task.benchmark
        return judge_address(self.judge, found.id, bool(found.rouge)) if self.judge else None

    @contextmanager
    def begun(self, worker: Worker) -> Iterator[None]:
        """Hold the run folder, with its record written and its jobs announced."""
        record, folder, task = self._record(worker), worker.folder, worker.plan.task
        with folder.claim(), running.incomplete_if_stopped(folder):
            stored = running.stored_record(worker, record)
            skipped_by = "--limit" if task.limit else None if self.audit else "--no-audit"
            leaks, warnings = check_run(task.folds, skipped_by)
            if task.benchmark.takes_own_data and not (self.reading.detect or worker.plan.prompt):
                warnings += uncropped(task.test)
            notices, versions = (*record.notices, *warnings), stored.versions if stored else {}
            record = replace(record, leaks=leaks, notices=notices, versions=versions)
            running.begin(worker, record, stored)
            del worker, task  # A study holds many folders, and must not hold their models.
            yield

    def conclude(self, worker: Worker) -> Result:
        """Score a run whose jobs are done."""
        running.finish(worker)
        finished = replace(worker.folder.read(), folder=self._out(worker.plan))
        if self.judge:
            finished = judged(finished, self.judge)
            worker.folder.write_scoring(finished)
        unlabelled = all(record.target == Target() for record in worker.plan.task.test)
        result = without_score(finished) if unlabelled else evaluate(join_run(finished))
        worker.folder.write_scores(result.to_json())
        return result

    def dry_run(self) -> DryRun:
        """What the run would do. Nothing is sent or written."""
        worker = self.worker()
        plan, folder, test = worker.plan, worker.folder, worker.plan.task.test
        running.stored_record(worker, self._record(worker))
        done = {name for name, job in folder.board.states().items() if job.state == DONE}
        return DryRun(
            benchmark=plan.task.benchmark.full_name,
            model=plan.model.name,
            requests=running.count_missing(plan, folder),
            destination=plan.model.info.destination,
            trains=plan.trains,
            prompt=plan.prompt.render(test[0], 0) if plan.prompt else None,
            judge_requests=len(test) * len(plan.seeds) * self.judge.repeats if self.judge else 0,
            judge_destination=self._judge_address(plan),
            out=str(self._out(plan)),
            jobs=tuple(name for name in (*worker.fits, *worker.jobs) if name not in done),
        )
