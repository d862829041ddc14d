"""Choosing among settings, in each fold and seed apart, by that fold's own validation data.

One choice for all folds would leak, since one fold's validation subjects are another's test.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from affectbench.core.errors import InputError, counted
from affectbench.core.notices import Notice
from affectbench.runner.plan import FitJob, Plan
from affectbench.store.files import read_json
from affectbench.store.run_folder import RunFolder


def combinations(tune: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(tune, values, strict=True)) for values in product(*tune.values())]


def best_trial(plan: Plan, fit: FitJob, folder: RunFolder) -> tuple[Plan, FitJob]:
    """Of equal scores, the setting that was listed first."""
    trials = plan.trials(fit)
    if len(trials) == 1:
        return trials[0]
    scores = [read_json(folder.job_folder(job.name) / "fit.json")["score"] for _, job in trials]
    if None in scores:
        raise InputError(f"Fold {fit.fold.name} has no validation data to --tune on. Drop --tune.")
    return trials[scores.index(max(scores))]


def tuning_notices(plan: Plan, folder: RunFolder) -> list[Notice]:
    if not plan.options.tune:
        return []
    fits = {job.fit.name: job.fit for job in plan.jobs() if job.fit}
    winners = (best_trial(plan, fit, folder)[0].model.given_settings for fit in fits.values())
    chosen = Counter(
        " ".join(f"{key}={settings[key]}" for key in plan.options.tune) for settings in winners
    )
    listed = "; ".join(f"{text} in {counted(count, 'fit')}" for text, count in chosen.most_common())
    return [Notice("tuned", f"Tuning chose {listed}.", "note")]
