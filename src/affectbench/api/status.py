"""`status`."""

from pathlib import Path

from affectbench.runner.status import Status, read_status


def status(folder: str | Path) -> Status:
    """What is done, running and failed in the folder of a study, a suite or a run."""
    return read_status(Path(folder))
