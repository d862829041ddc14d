"""One model on one benchmark, as the user asked for it. Another process can repeat it."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from affectbench.auditing.findings import check_run
from affectbench.benchmarks.base import Benchmark
from affectbench.benchmarks.catalog import find_benchmark
from affectbench.benchmarks.locating import DataPaths, as_mapping, as_one_of_several
from affectbench.benchmarks.task import load_task
from affectbench.core.errors import InputError
from affectbench.core.folds import VALIDATION_SHARE
from affectbench.core.hashing import fingerprint
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions, JudgeOptions, ModelOptions, ScoringOptions
from affectbench.core.perturbing import CLEAN
from affectbench.datasets.arrays import Arrays
from affectbench.predictions.matching import sample_table
from affectbench.runner import running
from affectbench.runner.costs import require_card
from affectbench.runner.fingerprints import fingerprints
from affectbench.runner.fold_weights import FoldFiles, fold_files, patterns_in, with_fold_files
from affectbench.runner.judging import judge_address, judged
from affectbench.runner.loader import Loader
from affectbench.runner.plan import Plan, will_train
from affectbench.runner.reading import task_for_model
from affectbench.runner.records import command_line, data_record
from affectbench.runner.reuse import checked_reuse
from affectbench.runner.running import Findings, PreparedRun
from affectbench.runner.seen import seen_leaks, unseen
from affectbench.runner.suites import folder_name
from affectbench.runner.tuning import combinations
from affectbench.runner.worker import Worker
from affectbench.scoring.evaluate import evaluate, without_score
from affectbench.scoring.idle_options import refuse_idle
from affectbench.scoring.joined import join_run
from affectbench.scoring.result import Result
from affectbench.scoring.sample_rows import sample_rows
from affectbench.scoring.slicing import slice_rows
from affectbench.store.job_states import DONE
from affectbench.store.record import RunRecord
from affectbench.store.run_folder import RunFolder, stored_form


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
    """The arguments of `run`, and the steps that follow from them: load, prepare, conclude.

    `sweep` is the same for the runs of one sweep, and None for any other run. A run
    `in_suite` may get options that only another benchmark has a use for.
    """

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
    sweep: str | None = None
    in_suite: bool = False

    def conditions(self) -> list["RunCall"]:
        """This call, or for a sweep the clean run and one per perturbation, in `out`."""
        asked = self.reading.perturbations
        adds_one = asked and self.out and RunFolder(Path(self.out, CLEAN)).holds_run()
        if len(asked) < 2 and not adds_one:
            return [self]
        if self.out and RunFolder(Path(self.out)).holds_run():
            raise InputError(f"{self.out} holds a single run. Choose another --out for a sweep.")
        sweep = uuid4().hex
        return [
            replace(
                self,
                reading=replace(self.reading, perturb=condition),
                out=self.out and Path(self.out, folder_name(condition or CLEAN)),
                sweep=sweep,
            )
            for condition in (None, *map(str, asked))
        ]

    def member(self, benchmark: str) -> "RunCall":
        """This call for one benchmark of its suite. A judge is only for those with texts."""
        out = self.out and Path(self.out, folder_name(benchmark))
        found = find_benchmark(benchmark)
        data, judge = as_one_of_several(found, self.data), self.judge if found.rouge else None
        return replace(self, benchmark=benchmark, data=data, out=out, judge=judge, in_suite=True)

    @property
    def model_key(self) -> str:
        """Equal for calls that load the same model."""
        model = str(self.model) if isinstance(self.model, str | Path) else id(self.model)
        return fingerprint(model, self.running.settings, list(self.running.tune.items()))

    def worker(self, loader: Loader) -> Worker:
        """Load the model and read the data, unless `loader` has them."""
        found, options = find_benchmark(self.benchmark), self.running
        # Absolute paths, as samples are read and answers stored while a model may be elsewhere.
        data = {
            key: place if isinstance(place, Arrays) else Path(place).expanduser().absolute()
            for key, place in as_mapping(self.data).items()
        }
        root = self.reading.image_root and Path(self.reading.image_root).expanduser().absolute()
        reading = replace(self.reading, image_root=root)
        files: FoldFiles = {}
        if patterns := patterns_in(options.settings):
            whole = load_task(found, data, reading, trains=False, read=loader.dataset)
            files = fold_files(patterns, whole)
        first_files = next(iter(files.values()), {})
        settings = [
            {**options.settings, **tried, **first_files} for tried in combinations(options.tune)
        ]
        models = loader.models(
            fingerprint(self.model_key, first_files), self.model, settings, found.input
        )
        if loader.card:
            require_card(models[0], loader.card)
        first = replace(models[0], name=self.name or models[0].name)
        if files:
            first = with_fold_files(first, self.model, options, files, whole)
        trains = will_train(first, options)
        share = (trains and first.info.validation_share) or VALIDATION_SHARE
        kept = loader.kept_for(self.sweep)
        load = partial(
            load_task, found, data, trains=trains, read=loader.dataset, validation_share=share
        )
        perturbs = bool(self.sweep or reading.perturb)
        read = partial(task_for_model, load, reading, first, perturbs=perturbs)
        task = kept.value("task", read).read_with(reading)
        task = unseen(task.limited(self.limit), first)
        plan = Plan(task, first, options, models if options.tune else ())
        return Worker(plan, RunFolder(self._out(plan).absolute()), kept)

    def _out(self, plan: Plan) -> Path:
        """The run folder as it is shown."""
        task = plan.task
        marks = replace(self.reading, perturb=None).marks if self.sweep else self.reading.marks
        tried = [*marks, *([f"limit{task.limit}"] if task.limit else [])]
        name = folder_name(task.benchmark.full_name, plan.model.name, *tried)
        if self.sweep:
            name = f"{name}_sweep/{folder_name(str(task.perturbation or CLEAN))}"
        return Path(self.out or Path("runs", name))

    def _record(self, worker: Worker) -> RunRecord:
        plan, task, name = worker.plan, worker.plan.task, worker.plan.model.name
        for column in self.scoring.by or ():
            slice_rows(sample_table(task.folds), column)  # Fail before the inference.
        if not self.in_suite:
            refuse_idle(task.declared, self.scoring, self.reading)
        self._judge_address(plan)
        notices = [*task.notices, *plan.crop_notices(), *plan.perturbation_notices()]
        notices += plan.history_notices()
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
        scoring = self.scoring.with_slices(self.reading.subset_columns)
        digests = fingerprints(plan)
        return RunRecord(*described, scoring, command, digests, tuple(notices), watched=True)

    def _judge_address(self, plan: Plan) -> str | None:
        found = plan.task.benchmark
        return judge_address(self.judge, found.id, bool(found.rouge)) if self.judge else None

    def prepare(self, worker: Worker) -> PreparedRun:
        """Check that the run can begin or resume. The folder's record stays as it is."""
        record, plan, task = self._record(worker), worker.plan, worker.plan.task
        with worker.folder.claim():
            stored = running.stored_record(worker, record)
            skipped_by = "--limit" if task.limit else None if self.audit else "--no-audit"
            leaks, found = worker.kept.value("leaks", partial(check_run, task.folds, skipped_by))
            known, notices = worker.kept.value("seen", partial(seen_leaks, task, plan.model))
            leaks, notices = known | (leaks or {}) or leaks, [*found, *notices]
            if stored:
                notices += checked_reuse(worker, stored, record)
                record = replace(record, versions=stored.versions)
        notices = [*record.notices, *notices]
        predictions = {name: len(job.records) for name, job in worker.jobs.items()}
        return PreparedRun(
            self._out(plan),
            stored_form(replace(record, leaks=leaks, notices=tuple(notices), status="running")),
            stored.fingerprints if stored else None,
            sample_table(task.folds),
            dict.fromkeys(worker.fits, 0) | predictions,
            worker.missing_jobs(),
            dict(plan.model.info.resolved) if plan.trains else {},
            running.findings(worker),
            [model.watch.at_loading or {} for model in plan.candidates or [plan.model]],
        )

    def conclude(self, folder: RunFolder, found: Findings) -> Result:
        """Score a run whose jobs are done. It takes neither the model nor the data."""
        running.finish(folder, found)
        finished = replace(folder.read(), folder=Path(self.out or folder.path))
        if self.judge:
            finished = judged(finished, self.judge)
            folder.write_scoring(finished)
        result = evaluate(join_run(finished)) if found.has_gold else without_score(finished)
        folder.write_scores(result.to_json())
        if self.sweep and found.has_gold:  # So that a sweep holds the samples of one run at a time.
            return replace(result, rows=lambda: sample_rows(join_run(folder.read())))
        return result

    def dry_run(self, loader: Loader) -> DryRun:
        """What the run would do. Nothing is sent or written."""
        worker = self.worker(loader)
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
