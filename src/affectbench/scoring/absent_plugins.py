"""The result of a run whose metric or answer kind came from a plug-in that is not installed."""

import shlex
from dataclasses import replace

from affectbench.core.errors import InputError, some
from affectbench.core.notices import Notice
from affectbench.scoring.result import Result, read_result
from affectbench.store.files import read_json
from affectbench.store.run_folder import StoredRun


def stored_result(run: StoredRun) -> Result:
    """The figures that the folder holds. Nothing can be scored anew."""
    absent = some(run.record.protocol.absent_plugins)
    file = run.folder and run.folder / "scores.json"
    try:
        result = read_result(file and file.is_file() and read_json(file))
    except ValueError:
        result = None
    if result is None or result.command != shlex.join(run.record.command):
        what = run.folder or "this run"
        raise InputError(f"Scoring {what} needs {absent}. Install the plug-in that has it.")
    message = (
        f"The plug-in with {absent} is not installed. These are the figures that the run folder "
        "stored, and no paired test is made."
    )
    protocol = run.record.protocol
    if protocol.headline in set(protocol.absent_plugins) - protocol.scales.keys():
        message += " The folder does not say whether higher is better; that is assumed."
    warnings = [*result.warnings, Notice("plug-in-absent", message)]
    return replace(result, warnings=warnings, run=str(run.folder))
