"""A run's life in its folder: it is prepared, begun, done job by job, and concluded."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, chdir, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from affectbench.auditing.findings import all_records, check_run
from affectbench.core.devices import Placement
from affectbench.core.errors import ChangedError, IncompleteError, InputError, OutputError, counted
from affectbench.core.hashing import fingerprint
from affectbench.core.notices import Notice
from affectbench.core.parallel import limited_to
from affectbench.core.plain import WithJson
from affectbench.core.progress import progress, say
from affectbench.core.records import Target
from affectbench.predictions.matching import sample_table
from affectbench.runner import reuse
from affectbench.runner.batch_check import CHECKED_SAMPLES, batch_notices
from affectbench.runner.costs import (
    announced_placement,
    counted_cost,
    placement_notices,
    with_speed,
)
from affectbench.runner.features import features_of
from affectbench.runner.fingerprints import fingerprints, refuse_if_changed
from affectbench.runner.fitting import all_trials, best_trial, fit_notices, fitted_model, quantised
from affectbench.runner.judging import judge_address, judged
from affectbench.runner.loader import Loader
from affectbench.runner.plan import FitJob, Plan, PredictJob
from affectbench.runner.predicting import Predictor, predictor_for
from affectbench.runner.records import (
    command_line,
    data_record,
    fallback_notices,
    find_fallbacks,
    refuse_idle_sheet,
)
from affectbench.runner.seen import seen_leaks
from affectbench.runner.spec import RunSpec
from affectbench.scoring.answers import refuse_idle
from affectbench.scoring.evaluate import evaluate, without_score
from affectbench.scoring.joined import join_run
from affectbench.scoring.result import Result
from affectbench.scoring.sample_rows import sample_rows
from affectbench.scoring.slicing import slice_rows
from affectbench.store.job_states import DONE, FAILED, JobState
from affectbench.store.journal import Prediction
from affectbench.store.record import RunRecord
from affectbench.store.run_folder import IMPORTED_JOB, RunFolder, stored_form

JobNames = tuple[str, ...]


@dataclass(frozen=True)
class DryRun(WithJson):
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
    shots: int = 0


class Run:
    """One model on one benchmark.

    `prepare` and `do` are steps for an executor, and return the run with what they found. Only
    within them does it hold the model and the data, so it can travel between processes. The
    scheduler calls `begun` and `conclude`, which write the record.
    """

    def __init__(self, spec: RunSpec, threads: int | None = None) -> None:
        self.spec, self._threads = spec, threads
        self.is_finished = False
        self._key = ""  # Once prepared, it tells a process whether it holds this run's plan.

    @contextmanager
    def _loaded(self, loader: Loader) -> Iterator[None]:
        with limited_to(self._threads):
            self._plan, self._loader = loader.plans.get(self._key) or self._load(loader), loader
        try:
            with limited_to(self._threads):  # Again, for the libraries that the model brought.
                yield
        finally:
            del self._plan, self._loader

    def _load(self, loader: Loader) -> Plan:
        """Checked if it is loaded again: a job may wait for days, while its model is edited."""
        plan = loader.plan(self.spec)
        if not self._key:
            out = self.spec.folder(plan.task.benchmark.full_name, plan.model.name, plan.task.limit)
            self.spec, self.folder = replace(self.spec, out=out), RunFolder(out.absolute())
            self.board = self.folder.board
            return plan
        record = self.folder.read_record()
        now = replace(record, fingerprints=fingerprints(plan))
        refuse_if_changed(record, now, plan, str(self.folder.path))
        reuse.refuse_changed_parts(plan, self.folder, self._parts)
        if now.fingerprints["code"] != record.fingerprints.get("code"):
            raise ChangedError("affectbench changed while this job waited. Repeat the command.")
        return loader.plans.setdefault(self._key, plan)

    def dry(self, loader: Loader) -> DryRun:
        """What the run would do. Nothing is sent or written."""
        with self._loaded(loader):
            plan, judge, test = self._plan, self.spec.judge, self._plan.task.test
            stored = self.folder.read().predictions if self._resumable(self._record()) else None
            answered = 0 if stored is None else int(stored["seed"].is_in(plan.seeds).sum())
            done = {name for name, job in self.board.states().items() if job.state == DONE}
            return DryRun(
                benchmark=plan.task.benchmark.full_name,
                model=plan.model.name,
                requests=len(test) * len(plan.seeds) - answered,
                destination=plan.model.info.destination,
                trains=plan.trains,
                prompt=plan.prompt.render(test[0], 0) if plan.prompt else None,
                judge_requests=len(test) * len(plan.seeds) * judge.repeats if judge else 0,
                judge_destination=self._judge_address(),
                out=str(self.spec.out),
                jobs=tuple(name for name in plan.sizes if name not in done),
                shots=plan.options.shots or 0,
            )

    def prepare(self, loader: Loader) -> Self:
        """Check that the run can begin or resume. The folder's record stays as it is."""
        with self._loaded(loader):
            record, spec, plan, task = self._record(), self.spec, self._plan, self._plan.task
            with self.folder.claim():
                stored = self._resumable(record)
                skipped_by = "--limit" if task.limit else None if spec.audit else "--no-audit"
                leaks, copied = loader.once("leaks", partial(check_run, task.folds, skipped_by))
                known, seen = loader.once("seen", partial(seen_leaks, task, plan.model))
                checked = plan.model.seen and not plan.trains
                copied = [n for n in copied if n.code != "audit-skipped" or not checked]
                notices = [*record.notices, *copied, *seen]
                if stored:
                    notices += reuse.checked(plan, self.folder, stored, record, self._model_for)
                    record = replace(record, versions=stored.versions)
                    self._add_features()
            # A model's digests of its training pictures are a check too.
            leaks = known | (leaks or {}) if plan.model.seen else leaks
            record = replace(record, leaks=leaks, notices=tuple(notices), status="running")
            self._opening = stored_form(record), sample_table(task.folds), plan.sizes
            self._accepted = [one.fingerprints for one in (record, stored) if one]
            self._parts = [model.watch.at_loading or {} for model in plan.models]
            self._key = fingerprint(self.folder.path, record.fingerprints, plan.seeds)
            self.training = reuse.training_of(record, self.folder, str(spec.model))
            self.batches = self._missing_batches()
            self._note_if_finished()
            loader.plans[self._key] = plan
        if plan.trains:  # Another machine must not settle "auto" its own way.
            settings = {**spec.running.settings, **plan.model.info.resolved}
            self.spec = replace(spec, running=replace(spec.running, settings=settings))
        return self

    def _record(self) -> RunRecord:
        spec, plan, task = self.spec, self._plan, self._plan.task
        for column in spec.scoring.by or ():
            slice_rows(sample_table(task.folds), column)  # Fail before the inference.
        if not spec.in_suite:
            refuse_idle(task.declared, spec.scoring, spec.reading)
            refuse_idle_sheet(spec.reading, task.notices)
        self._judge_address()
        notices = plan.notices()
        command = command_line(
            "run",
            task.benchmark.full_name,
            "--model",
            spec.model if isinstance(spec.model, str | Path) else f"FILE.py:{plan.model.name}",
            data=spec.data,
            options=(spec.reading, spec.running, spec.scoring),
            name=spec.name,
            limit=spec.limit,
            audit=None if spec.audit else False,
            judge=spec.judge,
            out=spec.out,
        )
        described = task.protocol(), data_record(task), plan.model_record()
        scoring = spec.scoring.with_slices(spec.reading.subset_columns)
        return RunRecord(*described, scoring, command, fingerprints(plan), notices, watched=True)

    def _judge_address(self) -> str | None:
        found, judge = self._plan.task.benchmark, self.spec.judge
        return judge_address(judge, found.id, bool(found.rouge)) if judge else None

    def _stored(self) -> RunRecord | None:
        """A folder in which nothing was done yet is free, unless its run.json is another tool's."""
        stored = self.folder.read_record() if self.folder.holds_run() else None
        return stored if stored and self.folder.has_work() else None

    def _resumable(self, wanted: RunRecord) -> RunRecord | None:
        if stored := self._stored():
            if (self.folder.path / "jobs" / IMPORTED_JOB).exists():
                raise OutputError(
                    f"{self.folder.path} was written by `score`. Choose another --out."
                )
            refuse_if_changed(stored, wanted, self._plan, str(self.folder.path))
            reuse.refuse_changed_parts(self._plan, self.folder)
            self.folder.refuse_edited_answers(stored)
        return stored

    def _missing_batches(self) -> list[tuple[JobNames, JobNames]]:
        """The jobs left to do, in order and in batches. With each batch come the jobs it needs."""
        plan, by_fits = self._plan, dict[JobNames, list[str]]()
        for name, job in plan.jobs.items():
            if not self.board.is_done(name, len(job.records)):
                trials = plan.trials(job.fit) if job.fit else ()
                by_fits.setdefault(tuple(fit.name for _, fit in trials), []).append(name)
        if plan.trains and not plan.model.can_save:  # It can't leave its process.
            return [(tuple(shards), ()) for shards in by_fits.values()]
        return [
            ((name,), () if name in fits else fits)
            for fits, shards in by_fits.items()
            for name in (*fits, *shards)
        ]

    @contextmanager
    def begun(self) -> Iterator[None]:
        """Hold the folder, which another command may have had since the checks."""
        folder, (content, samples, sizes) = self.folder, self._opening
        del self._opening  # Too large to travel with every job.
        with folder.claim():
            if (stored := self._stored()) and stored.fingerprints not in self._accepted:
                raise OutputError(
                    f"Another process has written to {folder.path}. Choose another --out."
                )
            try:
                folder.drop_scores()
                folder.write_stored_form(content)
                folder.write_samples(samples)
                folder.board.announce(sizes)
                self.board = folder.board
                yield
            finally:
                with suppress(OSError, InputError):
                    if (record := folder.read_record()).status == "running":
                        folder.write_record(replace(record, status="incomplete"))

    def do(self, jobs: JobNames, loader: Loader) -> Self:
        with self._loaded(loader):
            for name in jobs:
                with chdir(self._plan.model.folder):
                    if name in self._plan.fits:
                        self._fitted(name)
                    else:
                        with self.board.working_on(name):
                            self._predict(self._plan.jobs[name])
            self._note_if_finished()
        return self

    def _watching(self, plan: Plan, job: str) -> AbstractContextManager[None]:
        return plan.model.watch.telling(self.folder.path, self.board.parts_writer(job))

    def _fitted(self, name: str) -> Any:
        if name not in (held := self._loader.trained):
            held.clear()
            plan, fit = self._plan.fits[name]
            loaded = plan.model
            say(f"{loaded.name}: fold {fit.fold.name}, seed {fit.seed}")
            with self.board.working_on(name), self._watching(plan, name):
                if not (loaded.can_save and self.board.is_done(name, 0)):
                    placement = announced_placement(name, loaded, loaded.instance, fits=True)
                    self.board.place(name, placement)
                held[name] = quantised(plan, self._fit_once(plan, fit), fit.fold)
        return held[name]

    def _fit_once(self, plan: Plan, fit: FitJob) -> Any:
        """A model that can't be saved stays in memory for the other runs of its sweep."""
        own, watch = self.folder.job_folder(fit.name), plan.model.watch
        if plan.model.can_save:
            return fitted_model(plan, fit, own)
        model, state, first = self._loader.once(
            fit.name, lambda: (fitted_model(plan, fit, own), watch.state(), own)
        )
        watch.afresh(state)
        if first != own:
            shutil.copytree(first, own, dirs_exist_ok=True)
        return model

    def _model_for(self, job: PredictJob) -> tuple[Plan, Any]:
        plan, loaded = self._plan, self._plan.model
        if job.fit is None:
            with loaded.watch:
                ready = loaded.create_for(job.seed) if loaded.of_seed else loaded.instance
                ready = loaded.of_fold(job.fold) if loaded.of_fold else ready
                return plan, quantised(plan, ready, None)
        for _, trial in plan.trials(job.fit):
            if not self.board.is_done(trial.name, 0):
                self._fitted(trial.name)
        plan, best = best_trial(plan, job.fit, self.folder)
        return plan, self._fitted(best.name)

    def _add_features(self) -> None:
        """To the jobs that were finished without --features."""
        for job in self._plan.jobs.values() if self._plan.options.features else ():
            lacks = not self.folder.features_file(job.name).exists()
            if lacks and self.board.is_done(job.name, len(job.records)):
                with chdir(self._plan.model.folder):
                    plan, model = self._model_for(job)
                    with self._watching(plan, job.name):
                        self.folder.write_features(job.name, features_of(plan, model, job))

    def _predict(self, job: PredictJob) -> None:
        journal = self.folder.journal(job.name)
        journal.drop_torn_line()
        done = set(journal.read()["id"])
        missing = [record for record in job.records if record.id not in done]
        if not (left := len(missing)):
            return
        if done:
            say(f"Resuming: {len(done):,} of {len(job.records):,} predictions are stored.")
        plan, model = self._model_for(job)
        with self._watching(plan, job.name):
            placement = announced_placement(job.name, plan.model, model)
            self.board.place(job.name, placement)
            if plan.options.features:  # First, so that no finished job lacks them.
                self.folder.write_features(job.name, features_of(plan, model, job))
            predictor = predictor_for(plan, model, job.seed)
            with progress("Predicting", len(job.records), len(done)) as advance:
                for answered in predictor.predict(missing):
                    left -= len(answered)
                    try:
                        # Before the last answers are stored, so that no finished run lacks it.
                        if not left and job is self._plan.largest_job:
                            answers = journal.first_answers(CHECKED_SAMPLES) | dict(answered)
                            self._inspect(plan, model, predictor, placement, answers)
                    except InputError:
                        answered = []  # A refused run must never count as finished.
                        raise
                    finally:
                        journal.append(job.seed, answered)
                    advance(len(answered))

    def _inspect(
        self,
        plan: Plan,
        model: Any,
        predictor: Predictor,
        placement: Placement,
        answers: Mapping[str, Prediction],
    ) -> None:
        """Find the model's cost, and check its batches. One job does so for all."""
        job = self._plan.largest_job
        records = [r for r in job.records if r.id in answers and not answers[r.id].failure]
        fit = job.fit and best_trial(self._plan, job.fit, self.folder)[1]
        saved = self.folder.job_folder(fit.name) / "model" if fit else None
        count = partial(counted_cost, plan, model, predictor, records, saved)
        cost, notices = self._loader.once("cost", count), []
        if plan.runs_here:
            cost = with_speed(cost, predictor.calls or (), placement)
            if not plan.options.batch_check:
                message = "The run was made with --no-batch-check."
                notices = [Notice("batch-unchecked", message, "note")]
            elif not predictor.info.blind:
                notices = batch_notices(predictor, records[:CHECKED_SAMPLES], answers)
        self.folder.write_inspection(job.name, cost, notices)

    def _note_if_finished(self) -> None:
        """Find what only a process with the model and the data can tell. Nothing is written."""
        plan, test = self._plan, self._plan.task.test
        last_first = reversed(plan.jobs.values())  # The last is seldom done.
        if not all(self.board.is_done(job.name, len(job.records)) for job in last_first):
            return
        fallbacks = find_fallbacks([*map(plan.as_seen, test)])
        self._notices = fallback_notices(fallbacks, "test")
        if plan.trains:
            tested = {record.id for record in test}
            folds = [f if plan.adapts else replace(f, adapt=()) for f in plan.task.folds]
            others = [plan.as_seen(r) for r in all_records(folds) if r.id not in tested]
            self._notices += fallback_notices(find_fallbacks(others), "training")
        self._trials = all_trials(plan, self.folder)
        self._notices += fit_notices(plan, self.folder, self._trials)
        self._fallbacks = {found.kind: len(ids) for found, ids in fallbacks.items()}
        self._has_gold = any(record.target != Target() for record in test)
        self.is_finished = True

    def undone(self) -> list[JobState]:
        """A fit alone is no lack: its predictions are all there."""
        undone = [job for job in self.board.states().values() if job.state != DONE]
        return [] if all(self.board.is_fit(job.name) for job in undone) else undone

    def lack(self) -> IncompleteError:
        undone = self.undone()
        failures = (f"{job.name}: {job.reason}" for job in undone if job.state == FAILED)
        return IncompleteError(
            f"{self.folder.path} lacks {counted(len(undone), 'job')}, which the same command does. "
            f"{next(failures, 'Is the disk full?')}"
        )

    def conclude(self) -> Result:
        """Complete a finished run's record, and score it."""
        folder, board = self.folder, self.board
        record, (cost, checked) = folder.read_record(), folder.inspection()
        devices = {job: placed for job in board.states() if (placed := board.placements(job))}
        notices = *record.notices, *checked, *self._notices, *placement_notices(devices)
        record = replace(record, notices=tuple(dict.fromkeys(notices)), fallbacks=self._fallbacks)
        record = replace(record, devices=devices, cost=cost, trials=self._trials)
        folder.write_record(replace(record, status="complete"))
        with limited_to(self._threads):
            finished = replace(folder.read(), folder=Path(self.spec.out or ""))
            if self.spec.judge:
                finished = judged(finished, self.spec.judge)
                folder.write_scoring(finished)
            result = evaluate(join_run(finished)) if self._has_gold else without_score(finished)
        folder.write_scores(result.to_json())
        if self.spec.sweep and self._has_gold:  # A sweep holds the samples of one run at a time.
            return replace(result, rows=lambda: sample_rows(join_run(folder.read())))
        return result
