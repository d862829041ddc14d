"""Starts a stage's trainer in processes of its own, and follows it."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from subprocess import PIPE, STDOUT, Popen
from typing import Any

import torch

from affectbench.core.devices import VISIBLE_CARDS
from affectbench.core.errors import IncompleteError
from affectbench.core.progress import progress
from affectbench.store.files import write_json
from affectbench.training import loop

JOB, DATA, LOSSES, STEP = "job.json", "data", "losses.json", "Percent done:"


def launch(folder: Path, job: Mapping[str, Any], device: torch.device, all_cards: bool) -> None:
    """With `all_cards`, the user's configuration of Accelerate says how they share the work."""
    pace = {"seconds_between_checkpoints": loop.SECONDS_BETWEEN_CHECKPOINTS}
    write_json(folder / JOB, {**job, **pace, "device": device.type})
    environment = os.environ | {
        "HF_HUB_DISABLE_TELEMETRY": "1",  # TRL would report each training to its makers.
        "OMP_NUM_THREADS": str(torch.get_num_threads()),
        "PYTHONSAFEPATH": "1",  # A user's folder `datasets` is not the library.
    }
    if device.type == "cuda" and not all_cards:
        index, visible = device.index or 0, os.environ.get(VISIBLE_CARDS)
        environment[VISIBLE_CARDS] = visible.split(",")[index] if visible else str(index)
    launcher = ["-m", "accelerate.commands.launch"] if all_cards else []
    command = [sys.executable, *launcher, "-m", f"{__package__}.trainer", str(folder)]
    pipes: dict[str, Any] = {"stdin": PIPE, "stdout": PIPE, "stderr": STDOUT, "errors": "replace"}
    log, cause, done = folder / "trainer.log", "", 0
    with (
        Popen(command, env=environment, **pipes) as trainer,
        log.open("a", buffering=1, encoding="utf-8") as lines,
        progress(f"Stage {folder.name}", 100) as advance,
    ):
        for line in trainer.stdout or ():
            lines.write(line)
            if line.startswith(STEP):
                advance((percent := int(line.split()[2])) - done)
                done = percent
            elif "Error: " in line:
                cause = cause or f" with {line.strip().rstrip('.')}"
        trainer.wait()
    if not (folder / LOSSES).exists():
        raise IncompleteError(
            f"The trainer stopped{cause}. See {log}. The same command resumes the training."
        )
