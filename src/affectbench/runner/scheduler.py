"""The one scheduler: it begins runs, hands their jobs to an executor, and concludes them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TypeVar

from affectbench.core.errors import AffectbenchError, DataNotFoundError, OptionError
from affectbench.core.options import IN_PROCESS, LOCAL, SLURM, ExecutorOptions
from affectbench.core.progress import say
from affectbench.core.secrets import secret_names
from affectbench.runner.executors import Executor, LocalExecutor
from affectbench.runner.loader import Loader
from affectbench.runner.reuse import adopt_fits
from affectbench.runner.run import DryRun, JobNames, Run
from affectbench.runner.slurm import SlurmExecutor
from affectbench.runner.spec import RunSpec, model_by_model
from affectbench.scoring.result import Result
from affectbench.store.job_states import DONE, FAILED

T = TypeVar("T")
_EXECUTORS = {IN_PROCESS: Executor, LOCAL: LocalExecutor, SLURM: SlurmExecutor}


def _tried(work: Callable[..., T], *arguments: object) -> T | AffectbenchError:
    try:
        return work(*arguments)
    except AffectbenchError as error:
        return error


def _prepare_each(runs: Sequence[Run], loader: Loader) -> list[Run | AffectbenchError]:
    return [_tried(run.prepare, loader) for run in runs]


def dry_runs(specs: Sequence[RunSpec]) -> dict[RunSpec, DryRun | AffectbenchError]:
    loader, groups = Loader(), model_by_model(specs)
    found = {spec: _tried(Run(spec).dry, loader) for group in groups for spec in group}
    return {spec: found[spec] for spec in specs}


class Scheduler:
    """Does runs on one executor, which it checks at once.

    It holds the folders and writes their records. Models and data are loaded on the executor alone.
    In process it takes one run and one batch of jobs at a time, so that a trained model predicts
    before the next is trained. Other executors get all that is ready. A failed job stops no other,
    unless `fail_fast` is set and it ran in process.
    """

    def __init__(self, options: ExecutorOptions, *, fail_fast: bool = False) -> None:
        self._executor, self._kind = _EXECUTORS[options.kind](options), options.kind
        self._executor.raises = fail_fast and options.kind == IN_PROCESS
        self._begun: list[Run] = []
        self._ended: dict[Run, Run | AffectbenchError] = {}

    def outcomes(
        self, specs: Sequence[RunSpec]
    ) -> Iterator[tuple[RunSpec, Result | AffectbenchError]]:
        """Each spec with its result, or with the error that kept it from one."""
        self._refuse_what_cannot_travel(specs)
        groups = model_by_model(specs)
        one_by_one = [[[spec]] for group in groups for spec in group]
        for together in one_by_one if self._kind == IN_PROCESS else [groups]:
            with ExitStack() as held:
                with closing(self._executor):  # The processes go before any scoring.
                    runs = self._begin(together, held)
                    for wave in self._waves([run for run in runs.values() if isinstance(run, Run)]):
                        steps = [partial(run.do, jobs) for run, jobs in wave]
                        for at, reply in self._executor.run(steps, "Jobs", wave[0][0].board.logs):
                            self._receive(*wave[at], reply)
                found = {spec: _tried(self._conclude, run) for spec, run in runs.items()}
            for spec, outcome in found.items():
                yield spec, outcome
                if self._executor.raises and spec.fails_on(outcome):
                    return

    def _refuse_what_cannot_travel(self, specs: Sequence[RunSpec]) -> None:
        if self._kind != IN_PROCESS and not all(isinstance(s.model, str | Path) for s in specs):
            raise OptionError("Other processes load a model by name. Give it as FILE.py:Class.")
        if self._kind == SLURM and (names := secret_names(*(s.running.settings for s in specs))):
            raise OptionError(
                f"--set {names[0]} holds a credential, and a Slurm job's settings "
                "are written to disk. Have the model read it from an environment variable."
            )

    def _begin(
        self, groups: Sequence[Sequence[RunSpec]], held: ExitStack
    ) -> dict[RunSpec, Run | AffectbenchError]:
        """A step prepares the runs of one model. Its logs are hidden: no folder is a run's yet."""
        threads, runs = self._executor.threads, {}
        steps = [partial(_prepare_each, [Run(s, threads) for s in group]) for group in groups]
        logs = Path(groups[0][0].out or "runs", ".logs").absolute()
        for at, reply in sorted(self._executor.run(steps, "Checking the runs", logs)):
            for index, spec in enumerate(groups[at]):
                run = reply[index] if isinstance(reply, list) else reply
                if isinstance(run, Run):
                    run = _tried(held.enter_context, run.begun()) or run
                if isinstance(run, Run):
                    self._begun.append(run)
                elif not (self._executor.raises or isinstance(run, DataNotFoundError)):
                    say(f"{spec.benchmark} can't start: {run}")
                runs[spec] = run
        return runs

    def _waves(self, runs: Sequence[Run]) -> Iterator[list[tuple[Run, JobNames]]]:
        """The batches that are ready. Of equal fits one is done, and the other runs adopt it."""
        self._ended = {run: run for run in runs if run.is_finished}
        untried = {(run, jobs): needs for run in runs for jobs, needs in run.batches}
        while True:
            for run in (run for run in runs if run.training):
                adopt_fits(
                    run.folder, [r.folder for r in self._begun if r.training == run.training]
                )
            due: dict[object, tuple[Run, JobNames]] = {}
            for (run, jobs), needs in untried.items():
                if _states(run, needs) <= {DONE} and _is_open(_states(run, jobs)):
                    shared = run.training if run.board.is_fit(jobs[0]) else run
                    due.setdefault((shared, jobs), (run, jobs))
                    if self._kind == IN_PROCESS:
                        break
            if not due:
                break
            for batch in due.values():
                del untried[batch]
            yield list(due.values())
        # The last job finishes its run, unless it was stopped or another command did it.
        if late := [run for run in runs if run not in self._ended and not run.undone()]:
            yield [(run, ()) for run in late]

    def _receive(self, run: Run, jobs: JobNames, reply: Run | AffectbenchError) -> None:
        if not jobs or (isinstance(reply, Run) and reply.is_finished):
            self._ended[run] = reply
        elif isinstance(reply, AffectbenchError):
            for job in (job for job in jobs if _is_open(_states(run, (job,)))):
                run.board.fail(job, str(reply))

    def _conclude(self, run: Run | AffectbenchError) -> Result | AffectbenchError:
        ended = self._ended.get(run, run) if isinstance(run, Run) else run
        if isinstance(ended, AffectbenchError):
            return ended
        return ended.conclude() if ended.is_finished else ended.lack()


def _states(run: Run, jobs: JobNames) -> set[str]:
    return {run.board.state(job).state for job in jobs}


def _is_open(states: set[str]) -> bool:
    return states != {DONE} and FAILED not in states
