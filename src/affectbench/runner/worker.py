"""Doing a plan's jobs by name, in whichever process."""

from contextlib import chdir
from typing import Any

from affectbench.core.progress import progress, say
from affectbench.models.identity import is_built_in
from affectbench.runner.fitting import fitted_model
from affectbench.runner.plan import FitJob, Plan, PredictJob
from affectbench.runner.predicting import Outages, predict_records, verify_stored
from affectbench.runner.quantisation import calibrated
from affectbench.runner.tuning import best_trial
from affectbench.store.run_folder import RunFolder

# The names of jobs that one process does in turn.
Chain = tuple[str, ...]


class Worker:
    """It holds one trained model at a time."""

    def __init__(self, plan: Plan, folder: RunFolder) -> None:
        self.plan, self.folder = plan, folder
        self.jobs = {job.name: job for job in plan.jobs()}
        trials = (trial for job in self.jobs.values() if job.fit for trial in plan.trials(job.fit))
        self.fits = {fit.name: (own_plan, fit) for own_plan, fit in trials}
        self._held: dict[str, Any] = {}

    def chains(self) -> list[tuple[Chain, Chain]]:
        """Each chain with the jobs that must be done before it."""

        def needs(job: PredictJob) -> Chain:
            return tuple(fit.name for _, fit in self.plan.trials(job.fit)) if job.fit else ()

        if self.plan.trains and not self.plan.model.can_save:  # It can't leave its process.
            shards: dict[Chain, list[str]] = {}
            for name, job in self.jobs.items():
                shards.setdefault(needs(job), []).append(name)
            return [(tuple(names), ()) for names in shards.values()]
        predicting = [((name,), needs(job)) for name, job in self.jobs.items()]
        return [*(((name,), ()) for name in self.fits), *predicting]

    def do(self, name: str) -> None:
        with chdir(self.plan.model.folder):
            if name in self.fits:
                self._fitted(name)
            else:
                with self.folder.board.working_on(name):
                    self._predict_missing(self.jobs[name])

    def verify_reuse(self, *, in_doubt: bool = False) -> bool:
        """Any job that a new model would have to finish; in doubt also the first one.

        Returns whether any was tested. Our client of a server is not: each request is paid for,
        and a server may answer the same request differently.
        """
        loaded, tested = self.plan.model, False
        served = is_built_in(type(loaded.instance)) and loaded.info.served
        first = (in_doubt and not served) or not loaded.weights_are_known
        if not first and (loaded.can_save or not self.plan.trains):
            return False
        for job in self.jobs.values():
            stored = self.folder.journal(job.name).read()
            if stored.height and (first or stored.height < len(job.records)):
                with chdir(loaded.folder):
                    plan, model = self._model_for(job.fit)
                    verify_stored(plan, model, job, stored, str(self.folder.path))
                first, tested = False, True
        return tested

    def _fitted(self, name: str) -> Any:
        if name not in self._held:
            self._held.clear()
            plan, fit = self.fits[name]
            say(f"{plan.model.name}: fold {fit.fold.name}, seed {fit.seed}")
            with self.folder.board.working_on(name):
                model = fitted_model(plan, fit, self.folder.job_folder(name))
            self._held[name] = calibrated(plan, model, fit.fold)
        return self._held[name]

    def _model_for(self, fit: FitJob | None) -> tuple[Plan, Any]:
        if fit is None:
            return self.plan, calibrated(self.plan, self.plan.model.instance, None)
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
        (plan, model), outages = self._model_for(job.fit), Outages()
        with progress("Predicting", len(job.records), len(done)) as advance:
            for answered in predict_records(plan, model, missing, job.seed, outages):
                journal.append(job.seed, answered)
                advance(len(answered))
        outages.raise_any()
