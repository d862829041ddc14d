"""How much of its clean score a model keeps under perturbations."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from affectbench.core.errors import IncomparableError, counted
from affectbench.core.perturbing import Perturbation
from affectbench.metrics.base import Metric
from affectbench.metrics.intervals import (
    LEVEL,
    Estimate,
    Jackknife,
    interval,
    jackknife,
    t_quantile,
)
from affectbench.metrics.paired import holm, t_difference
from affectbench.scoring.compare import Pair, PairedMetric, differences, format_p
from affectbench.scoring.joined import JoinedRun
from affectbench.scoring.result import Robustness
from affectbench.store.run_folder import RunFolder

KEPT = "kept"
_SAME_MODEL = ("model", "settings", "modules", "training")


def twin_difference(clean: JoinedRun, other: JoinedRun) -> str | None:
    """None if the two runs differ in nothing but that the second is perturbed."""
    a, b = clean.run.record, other.run.record
    first, second = (
        RunFolder(r.run.folder).weights() if r.run.folder else {} for r in (clean, other)
    )
    if a.protocol.perturbation or not b.protocol.perturbation:
        return "just one of them must be perturbed"
    if a.model.name != b.model.name or any(
        a.fingerprints.get(key) != b.fingerprints.get(key) for key in _SAME_MODEL
    ):
        return "their models differ"
    if a.model.seeds != b.model.seeds:
        return "their seeds differ"
    if any(first[job] != second[job] for job in first.keys() & second.keys()):
        return "they were trained apart, and their weights differ"
    if a.protocol.absent_plugins:
        return "their benchmark's plug-in is absent"
    return "their samples or protocols differ" if any(differences(clean, other)) else None


def sweep_runs(clean: JoinedRun, others: Iterable[JoinedRun]) -> Iterator[JoinedRun]:
    """The clean run and then the others, which must be its twins."""
    yield clean
    for run in others:
        if cause := twin_difference(clean, run):
            raise IncomparableError(
                f"{run.run.folder} and {clean.run.folder} make no sweep: {cause}. Move the first "
                "out of its folder, and repeat the sweep's command."
            )
        yield run


@dataclass(frozen=True)
class Sweep:
    """One model's headline, clean (under None) and perturbed. It holds none of the samples."""

    model: str
    metric: Metric
    scores: dict[Perturbation | None, tuple[Jackknife, Estimate]]

    @classmethod
    def of(cls, runs: Iterable[JoinedRun], model: str | None = None) -> "Sweep":
        scores = {}
        for run in runs:
            protocol = run.run.record.protocol
            [metric] = [one for one in run.metrics if one.key == protocol.headline]
            scored = jackknife(metric, run.seeds(metric), run.design)
            condition = Perturbation.parse(protocol.perturbation) if protocol.perturbation else None
            scores[condition] = scored, Estimate(scored.value, interval(scored, run.design, metric))
        return cls(model or run.run.record.model.name, metric, scores)

    @property
    def conditions(self) -> list[Perturbation]:
        return sorted(filter(None, self.scores), key=lambda one: (one.name, one.severity))

    def kept(self, conditions: Sequence[Perturbation]) -> Jackknife | None:
        """The mean score over the clean one, with each group's share of its standard error."""
        clean, estimate = self.scores[None]
        lowest = estimate.interval[0] if estimate.interval else clean.value
        if not (self.metric.higher_is_better and lowest > 0 and clean.by_seed.min() > 0):
            return None
        each = [self.scores[condition][0] for condition in conditions]
        by_seed = np.mean([one.by_seed for one in each], axis=0) / clean.by_seed
        shares = np.mean([one.shares for one in each], axis=0) - by_seed.mean() * clean.shares
        return Jackknife(by_seed, shares / clean.value, clean.freedom)

    def summary(self) -> Robustness:
        names = dict.fromkeys(condition.name for condition in self.conditions)
        by_name = {n: self.kept([one for one in self.conditions if one.name == n]) for n in names}
        whole = self.kept(self.conditions)
        return Robustness(
            self.model,
            self.metric.key,
            self.scores[None][1],
            {str(condition): self.scores[condition][1] for condition in self.conditions},
            _estimate(whole) if whole else None,
            {name: _estimate(kept) for name, kept in by_name.items() if kept},
        )


def _estimate(kept: Jackknife) -> Estimate:
    if kept.freedom < 1:
        return Estimate(kept.value, None)
    margin = t_quantile(kept.freedom) * math.sqrt(np.sum(kept.shares**2))
    return Estimate(kept.value, (max(min(0, kept.value), kept.value - margin), kept.value + margin))


def compare_sweeps(sweeps: Sequence[Sweep]) -> list[Pair]:
    """For models on the same samples. Each pair is tested on the conditions that both have."""
    tested = []
    for first, second in combinations(sweeps, 2):
        shared = [condition for condition in first.conditions if condition in second.scores]
        if shared and (a := first.kept(shared)) and (b := second.kept(shared)):
            tested.append((first.model, second.model, len(shared), t_difference(a, b)))
    pairs = []
    corrected = holm([difference.p_value for *_, difference in tested])
    for (one, other, count, found), p_value in zip(tested, corrected, strict=True):
        figure = PairedMetric.of(found, p_value)
        ranked = sorted([(found.first, one), (found.second, other)], reverse=True)
        (most, ahead), (least, behind) = ranked
        basis = (
            f"({most:.1%} against {least:.1%} over {counted(count, 'condition')}, "
            f"{format_p(p_value)})."
        )
        better = ahead if p_value <= 1 - LEVEL else None
        verdict = (
            f"{ahead} keeps more of its clean score than {behind} {basis}"
            if better
            else f"The data can't tell whether {ahead} or {behind} keeps more {basis}"
        )
        pairs.append(Pair(one, other, {KEPT: figure}, better, verdict))
    return pairs
