"""What the user asked for. A suite, mean or sweep becomes single runs, and then one result."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

from affectbench.benchmarks.base import Benchmark
from affectbench.benchmarks.catalog import find_benchmark, find_mean, suite_members
from affectbench.benchmarks.locating import DataPaths, as_one_of_several
from affectbench.benchmarks.means import mean_result
from affectbench.core.errors import AffectbenchError, DataNotFoundError, OptionError, OutputError
from affectbench.core.hashing import fingerprint
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions, JudgeOptions, ModelOptions, ScoringOptions
from affectbench.core.perturbing import CLEAN
from affectbench.scoring.joined import join_run
from affectbench.scoring.result import Result, ResultSet
from affectbench.scoring.robustness import Sweep, sweep_runs
from affectbench.store.run_folder import RunFolder

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class RunSpec:
    """The arguments of `run`, from which any process can repeat it.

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

    @property
    def model_key(self) -> str:
        """Equal for runs that load the same model."""
        model = str(self.model) if isinstance(self.model, str | Path) else id(self.model)
        return fingerprint(model, self.running.settings, list(self.running.tune.items()))

    def fails_on(self, outcome: object) -> bool:
        """A suite's benchmark without its data is only left out."""
        left_out = self.in_suite and isinstance(outcome, DataNotFoundError)
        return isinstance(outcome, AffectbenchError) and not left_out

    def folder(self, benchmark: str, model: str, limit: int | None) -> Path:
        marks = replace(self.reading, perturb=None).marks if self.sweep else self.reading.marks
        marks += self.running.marks
        name = folder_name(benchmark, model, *marks, *([f"limit{limit}"] if limit else []))
        if self.sweep:
            name = f"{name}_sweep/{folder_name(str(self.reading.perturbation or CLEAN))}"
        return Path(self.out or Path("runs", name))


def expand(spec: RunSpec) -> list[RunSpec]:
    """A run for each benchmark of a suite or mean, each rate of noise and each perturbation."""

    def within(name: str, **changes: Any) -> RunSpec:
        return replace(spec, out=spec.out and Path(spec.out, folder_name(name)), **changes)

    runs = []
    for member in suite_members(spec.benchmark) if not spec.in_suite else ():
        found = find_benchmark(member)
        data, judge = as_one_of_several(found, spec.data), spec.judge if found.rouge else None
        runs += expand(within(member, benchmark=member, data=data, judge=judge, in_suite=True))
    asked, rates = spec.reading.perturbations, spec.running.noise_rates
    adds_one = asked and spec.out and RunFolder(Path(spec.out, CLEAN)).holds_run()
    if runs or (len(asked) < 2 and len(rates) < 2 and not adds_one):
        return runs or [spec]
    if spec.out and RunFolder(Path(spec.out)).holds_run():
        raise OutputError(f"{spec.out} holds a single run. Choose another --out for a sweep.")
    if rates[1:]:
        if asked[1:]:
            raise OptionError("Several rates of --label-noise go with one --perturb at most.")
        each = ((rate, replace(spec.running, label_noise=rate or None)) for rate in rates)
        return [within(f"label-noise-{rate:g}", running=running) for rate, running in each]
    sweep = uuid4().hex
    return [
        within(condition or CLEAN, reading=replace(spec.reading, perturb=condition), sweep=sweep)
        for condition in (None, *map(str, asked))
    ]


def model_by_model(specs: Sequence[RunSpec]) -> list[list[RunSpec]]:
    """With the runs of one model together, so that it is loaded once."""
    groups: dict[str, list[RunSpec]] = {}
    for spec in specs:
        groups.setdefault(spec.model_key, []).append(spec)
    return list(groups.values())


def by_benchmark(
    name: str | Benchmark, outcomes: Mapping[RunSpec, T | AffectbenchError]
) -> tuple[list[list[T]], list[Notice]]:
    """The outcomes of each benchmark's conditions, and a note for each that was left out."""

    def conditions(benchmark: str | Benchmark) -> list[T]:
        own: list[Any] = [found for spec, found in outcomes.items() if spec.benchmark == benchmark]
        for error in (found for found in own if isinstance(found, AffectbenchError)):
            raise error
        return own

    return for_each_member(name, conditions) if suite_members(name) else ([conditions(name)], [])


def folder_name(*parts: str) -> str:
    return "_".join(re.sub(r"[^\w.]+", "-", part).strip("-.") for part in parts)


def for_each_member(
    suite: str | Benchmark, work: Callable[[str], T]
) -> tuple[list[T], list[Notice]]:
    """The results, and a note for each benchmark that was left out."""
    results, notes, errors = [], [], []
    for member in suite_members(suite):
        try:
            results.append(work(member))
        except DataNotFoundError as error:
            errors.append(f"{member}: {error}")
            # A mean changes with what is left out, so it says why.
            why = str(error).split(". ")[0] if find_mean(suite) else "its data is absent"
            notes.append(Notice("data-absent", f"Left out {member}: {why.rstrip('.')}.", "note"))
    if not results:
        raise DataNotFoundError("\n".join([f"No benchmark of {suite} has its data.", *errors]))
    return results, notes


def suite_result(suite: str | Benchmark, parts: list[Result], notes: list[Notice]) -> ResultSet:
    if (mean := find_mean(suite)) and not parts[0].parts:  # A report has the means of sweeps.
        return replace(mean_result(mean, parts), notes=notes)
    return ResultSet.of(str(suite), parts, notes=notes)


def one_result(parts: list[Result]) -> Result:
    """Of the runs that one benchmark was expanded to."""
    if not parts[1:]:
        return parts[0]
    if parts[0].label_noise == parts[1].label_noise:
        return sweep_result(parts)
    return ResultSet.of(parts[0].benchmark, parts)


def sweep_result(parts: list[Result]) -> ResultSet:
    """From the clean run and the perturbed ones, which are read again one at a time."""
    clean, folders = parts[0], [RunFolder(Path(part.run or "")) for part in parts]
    runs = (join_run(folder.read()) for folder in folders)
    return ResultSet.of(
        clean.benchmark,
        parts,
        samples=clean.samples,
        total_samples=clean.total_samples,
        run=str(folders[0].path.parent),
        robustness=Sweep.of(sweep_runs(next(runs), runs)).summary() if clean.metrics else None,
    )
