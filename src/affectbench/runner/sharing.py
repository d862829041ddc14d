"""One fit serves every run of a call that would train on the same data in the same way."""

import shutil
from collections.abc import Sequence

from affectbench.store.run_folder import RunFolder


def training_of(folder: RunFolder) -> str | None:
    return folder.read_record().fingerprints.get("training")


def adopt_fits(folder: RunFolder, others: Sequence[RunFolder]) -> None:
    """Copy the finished fits that `folder` has not begun, so that each run folder stays whole."""
    if not (training := training_of(folder)):
        return
    for other in (other for other in others if training_of(other) == training):
        for saved in other.path.glob("jobs/*/model"):
            job, own = saved.parent, folder.path / "jobs" / saved.parent.name
            if (job / "fit.json").exists() and not any(own.glob("*")):
                scratch = folder.path / ".adopted"
                shutil.rmtree(scratch, ignore_errors=True)
                shutil.copytree(job, scratch).replace(folder.job_folder(job.name))
