"""Doing a plan's jobs by name, in whichever process."""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, chdir
from functools import partial
from typing import Any

from affectbench.core.devices import Placement
from affectbench.core.errors import InputError
from affectbench.core.progress import progress, say
from affectbench.core.records import Record
from affectbench.runner.batch_check import CHECKED_SAMPLES, TURNED_OFF, batch_notices
from affectbench.runner.costs import announced_placement, counted_cost, with_speed
from affectbench.runner.fitting import fitted_model, quantised
from affectbench.runner.plan import FitJob, Plan, PredictJob
from affectbench.runner.predicting import Predictor, predictor_for
from affectbench.runner.sharing import Kept
from affectbench.runner.tuning import best_trial
from affectbench.store.journal import Prediction
from affectbench.store.run_folder import RunFolder

JobNames = tuple[str, ...]


class Worker:
    """Does the jobs of one run, with its model and data loaded. It holds one trained model.

    The runs of a sweep share `kept`, for all that is the same in each.
    """

    def __init__(self, plan: Plan, folder: RunFolder, kept: Kept | None = None) -> None:
        self.plan, self.folder, self.kept = plan, folder, kept or Kept(keeps=False)
        self.jobs = {job.name: job for job in plan.jobs()}
        self._inspected = max(self.jobs.values(), key=lambda job: len(job.records))
        trials = (trial for job in self.jobs.values() if job.fit for trial in plan.trials(job.fit))
        self.fits = {fit.name: (own_plan, fit) for own_plan, fit in trials}
        self._held: dict[str, Any] = {}

    def missing_jobs(self) -> list[tuple[JobNames, JobNames]]:
        """The jobs left to do, in order and in batches. With each batch come the jobs it needs."""
        by_fits: dict[JobNames, list[str]] = {}
        for name, job in self.jobs.items():
            if not self._is_done(job):
                trials = self.plan.trials(job.fit) if job.fit else ()
                by_fits.setdefault(tuple(fit.name for _, fit in trials), []).append(name)
        if self.plan.trains and not self.plan.model.can_save:  # It can't leave its process.
            return [(tuple(shards), ()) for shards in by_fits.values()]
        return [
            ((name,), () if name in fits else fits)
            for fits, shards in by_fits.items()
            for name in (*fits, *shards)
        ]

    def is_finished(self) -> bool:
        return all(map(self._is_done, reversed(self.jobs.values())))  # The last is seldom done.

    def _is_done(self, job: PredictJob) -> bool:
        return self.folder.board.is_done(job.name, len(job.records))

    def do(self, name: str) -> None:
        with chdir(self.plan.model.folder):
            if name in self.fits:
                self._fitted(name)
            else:
                with self.folder.board.working_on(name):
                    self._predict_missing(self.jobs[name])

    def _watching(self, plan: Plan, job: str) -> AbstractContextManager[None]:
        return plan.model.watch.telling(self.folder.path, self.folder.board.parts_writer(job))

    def _fitted(self, name: str) -> Any:
        if name not in self._held:
            self._held.clear()
            plan, fit = self.fits[name]
            say(f"{plan.model.name}: fold {fit.fold.name}, seed {fit.seed}")
            with self.folder.board.working_on(name), self._watching(plan, name):
                if not (plan.model.can_save and self.folder.board.is_done(name, 0)):
                    placement = announced_placement(
                        name, plan.model, plan.model.instance, fits=True
                    )
                    self.folder.board.place(name, placement)
                self._held[name] = quantised(plan, self._fit_once(plan, fit), fit.fold)
        return self._held[name]

    def _fit_once(self, plan: Plan, fit: FitJob) -> Any:
        """A model that can't be saved stays in memory for the other runs of its sweep."""
        own = self.folder.job_folder(fit.name)
        if plan.model.can_save:
            return fitted_model(plan, fit, own)
        watch = plan.model.watch
        model, state, first = self.kept.value(
            fit.name, lambda: (fitted_model(plan, fit, own), watch.state(), own)
        )
        watch.afresh(state)
        if first != own:
            shutil.copytree(first, own, dirs_exist_ok=True)
        return model

    def model_for(self, job: PredictJob) -> tuple[Plan, Any]:
        if (fit := job.fit) is None:
            loaded, first = self.plan.model, job.records[0]
            fold = next(f.name for f in self.plan.task.folds if any(r is first for r in f.test))
            with loaded.watch:
                ready = loaded.of_fold(fold) if loaded.of_fold else loaded.instance
                return self.plan, quantised(self.plan, ready, None)
        for _, trial in self.plan.trials(fit):
            if not (self.folder.job_folder(trial.name) / "fit.json").exists():
                self._fitted(trial.name)
        plan, best = best_trial(self.plan, fit, self.folder)
        return plan, self._fitted(best.name)

    def _predict_missing(self, job: PredictJob) -> None:
        journal = self.folder.journal(job.name)
        journal.drop_torn_line()
        done = set(journal.read()["id"])
        missing = [record for record in job.records if record.id not in done]
        if not missing:
            return
        if done:
            say(f"Resuming: {len(done):,} of {len(job.records):,} predictions are stored.")
        plan, model = self.model_for(job)
        with self._watching(plan, job.name):
            self._predict(plan, model, job, missing)

    def _predict(self, plan: Plan, model: Any, job: PredictJob, missing: Sequence[Record]) -> None:
        journal = self.folder.journal(job.name)
        placement = announced_placement(job.name, plan.model, model)
        self.folder.board.place(job.name, placement)
        predictor, left = predictor_for(plan, model, job.seed), len(missing)
        with progress("Predicting", len(job.records), len(job.records) - left) as advance:
            for answered in predictor.predict(missing):
                left -= len(answered)
                try:
                    # Before the last answers are stored, so that no finished run lacks it.
                    if not left and job is self._inspected:
                        stored = journal.first_answers(CHECKED_SAMPLES)
                        self._inspect(plan, model, predictor, placement, stored | dict(answered))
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
        """Find the model's cost, and check its batches. The run's largest job does so for all."""
        job = self._inspected
        records = [r for r in job.records if r.id in answers and not answers[r.id].failure]
        fit = job.fit and best_trial(self.plan, job.fit, self.folder)[1]
        saved = self.folder.job_folder(fit.name) / "model" if fit else None
        count = partial(counted_cost, plan, model, predictor, records, saved)
        cost, notices = self.kept.value("cost", count), []
        if plan.runs_here:
            cost = with_speed(cost, predictor.calls or (), placement)
            if not plan.options.batch_check:
                notices = [TURNED_OFF]
            elif not predictor.info.blind:
                notices = batch_notices(predictor, records[:CHECKED_SAMPLES], answers)
        self.folder.write_inspection(job.name, cost, notices)
