"""One fit serves every run of a call that would train on the same data in the same way."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from affectbench.core.hashing import fingerprint
from affectbench.store.run_folder import RunFolder

T = TypeVar("T")
# The notice of a run that kept work from before a change.
REUSED = "reused-after-change"
_SAME_FIT = ("training", "settings", "modules", "code")


@dataclass
class Kept:
    """Values that the runs of one sweep compute once. Without `keeps`, each is computed anew."""

    keeps: bool = True
    _values: dict[str, Any] = field(default_factory=dict)

    def value(self, name: str, compute: Callable[[], T]) -> T:
        if name not in self._values:
            if not self.keeps:
                return compute()
            self._values[name] = compute()
        return cast(T, self._values[name])


def training_of(folder: RunFolder, model: str) -> str | None:
    """Equal for runs whose fits may serve each other. Fits from before a change serve no other.

    Two files with equal code are two models, since each may find other files beside it.
    """
    record = folder.read_record()
    if "training" not in record.fingerprints:
        return None
    apart = any(notice.code == REUSED for notice in record.notices)
    return fingerprint(
        [record.fingerprints.get(key) for key in _SAME_FIT], model, apart and folder.path
    )


def adopt_fits(folder: RunFolder, others: Sequence[RunFolder]) -> None:
    """Copy the fits that runs of the same training have finished, and `folder` has not begun."""
    for other in others:
        for saved in other.path.glob("jobs/*/model"):
            job, own = saved.parent, folder.path / "jobs" / saved.parent.name
            if (job / "fit.json").exists() and not any(own.glob("*")):
                scratch = folder.path / ".adopted"
                shutil.rmtree(scratch, ignore_errors=True)
                shutil.copytree(job, scratch)
                folder.job_folder(job.name).rmdir()  # Windows renames onto no folder, even empty.
                scratch.rename(own)
