"""The one training loop: stages, selection, early stopping and exact resume."""

import json
import math
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import nn

from affectbench.core.errors import DamagedError, ModelError
from affectbench.core.hashing import derived_seed
from affectbench.core.model import FitContext, Predict
from affectbench.core.parallel import map_ahead
from affectbench.core.progress import progress, say
from affectbench.networks.weights import cpu_copies
from affectbench.store.files import replacing
from affectbench.training.stage import Stage

CHECKPOINT = "checkpoint.safetensors"
SECONDS_BETWEEN_CHECKPOINTS = 60.0
# Of a stage, at the ends of epochs. Saving after each of 800 short ones took a third of the time.
_MOST_SAVES = 100


@dataclass
class _Position:
    """The next step to take, and what the stage has gathered so far."""

    stage: int = 0
    epoch: int = 0
    step: int = 0
    loss_sum: float = 0.0
    seconds: float = 0.0
    best_weights: dict[str, torch.Tensor] | None = None
    history: list[dict[str, Any]] = field(default_factory=list)


def train(
    network: nn.Module,
    stages: Sequence[Callable[[], Stage]],
    predictor: Callable[[], Predict],
    context: FitContext,
) -> None:
    """Leave `network` with the selected weights. Each stage starts from those of the one before.

    `predictor` gives a function that predicts with the present weights, for `context.score`.
    Every step has its own seed, so a resumed training needs no generator state to be exact.
    """
    file, position, stage_state = context.folder / CHECKPOINT, _Position(), None
    if file.exists():
        stored = read_checkpoint(file)
        network.load_state_dict(stored["network"])
        position, stage_state = _Position(**stored["position"]), stored["stage"]
        say(f"Resuming training at epoch {position.epoch + 1}, step {position.step + 1}.")
    for index in range(position.stage, len(stages)):
        torch.manual_seed(derived_seed(context.seed, f"stage {index}"))
        stage = stages[index]()
        if stage_state:
            stage.restore(stage_state)
        _StageRun(network, stage, position, predictor, context).finish()
        if position.best_weights:
            network.load_state_dict(position.best_weights)
        position, stage_state = _Position(index + 1, history=position.history), None
    context.record_history(position.history)
    network.eval()


@dataclass
class _StageRun:
    network: nn.Module
    stage: Stage
    at: _Position
    predictor: Callable[[], Predict]
    context: FitContext
    clock: float = field(default_factory=time.monotonic)
    saved: float = field(default_factory=time.monotonic)

    def finish(self) -> None:
        while self.at.epoch < self.stage.epochs and not self._out_of_patience():
            steps = self._finish_epoch()
            self._score_epoch(steps)
            self.at.epoch, self.at.step, self.at.loss_sum = self.at.epoch + 1, 0, 0.0
            self.at.seconds, self.clock = 0.0, time.monotonic()
            if self.at.epoch % math.ceil(self.stage.epochs / _MOST_SAVES) == 0:
                self._save()

    @property
    def _rows(self) -> list[dict[str, Any]]:
        return self.at.history[len(self.at.history) - self.at.epoch :]

    def _out_of_patience(self) -> bool:
        patience, rows = self.stage.patience, self._rows
        return bool(patience and rows and not any(row["selected"] for row in rows[-patience:]))

    def _seed(self, purpose: object) -> None:
        name = f"stage {self.at.stage} epoch {self.at.epoch} {purpose}"
        seed = derived_seed(self.context.seed, name)
        if next(self.network.parameters()).is_cpu:
            # torch.manual_seed also notes a stack trace for each kind of device that is not in use.
            torch.default_generator.manual_seed(seed)
        else:
            torch.manual_seed(seed)

    def _batches(self, planned: Sequence[Any]) -> Generator[Any, None, None]:
        if self.stage.loads_ahead:
            return map_ahead(self.stage.load, planned, self.stage.loaders)
        return (self.stage.load(batch) for batch in planned)

    def _finish_epoch(self) -> int:
        at, stage = self.at, self.stage
        if at.step == 0:
            self._seed("begin")
            stage.begin_epoch(at.epoch)
        self._seed("plan")
        planned = stage.plan_epoch()
        steps = len(planned)
        self.network.train()
        title = f"Epoch {at.epoch + 1} of {stage.epochs}"
        with (
            progress(title, stage.epochs * steps, at.epoch * steps + at.step) as advance,
            closing(self._batches(planned[at.step :])) as batches,
        ):
            for batch in batches:
                self._seed(at.step)
                loss = float(
                    stage.update(batch, (at.epoch + (at.step + 0.5) / steps) / stage.epochs)
                )
                if not math.isfinite(loss):
                    raise ModelError(
                        f"The loss became {loss} in epoch {at.epoch + 1}. Try a lower --set "
                        "learning_rate=..., in another --out."
                    )
                at.step, at.loss_sum = at.step + 1, at.loss_sum + loss
                advance(1)
                if time.monotonic() - self.saved >= SECONDS_BETWEEN_CHECKPOINTS:
                    self._save()
        return steps

    def _score_epoch(self, steps: int) -> None:
        self.network.eval()
        score, earlier = self.context.score(self.predictor()), self._rows
        score = None if score == -math.inf else score  # The metric has no value for its answers.
        scores = [row["score"] for row in earlier if row["score"] is not None]
        selected = not scores or (score is not None and score > max(scores))
        if selected:
            for row in earlier:
                row["selected"] = False
            self.at.best_weights = None if score is None else cpu_copies(self.network.state_dict())
        row = {
            "epoch": len(self.at.history) + 1,
            "stage": self.stage.name,
            "train_loss": self.at.loss_sum / steps,
            "score": score,
            "seconds": round(self.at.seconds + time.monotonic() - self.clock, 1),
            "selected": selected,
            **self.stage.epoch_figures(),
        }
        self.at.history.append(row)
        rated = "" if score is None else f", score {score:.4f}"
        say(f"Epoch {self.at.epoch + 1}: loss {row['train_loss']:.4f}{rated}")

    def _save(self) -> None:
        self.saved = now = time.monotonic()
        self.at.seconds, self.clock = self.at.seconds + now - self.clock, now
        state = {
            "network": self.network.state_dict(),
            "stage": self.stage.state(),
            "position": vars(self.at),
        }
        write_checkpoint(self.context.folder / CHECKPOINT, state)
        self.context.record_history(self.at.history)


def write_checkpoint(file: Path, state: dict[str, Any]) -> None:
    """Nested state in one safetensors file: tensors as tensors, the rest as JSON."""
    tensors: dict[str, torch.Tensor] = {}

    def packed(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            tensors[name := str(len(tensors))] = value
            return {"tensor": name}
        if isinstance(value, dict):
            # As pairs, since optimisers use integer keys and JSON would make text of them.
            return {"pairs": [[key, packed(entry)] for key, entry in value.items()]}
        return [packed(entry) for entry in value] if isinstance(value, list | tuple) else value

    outline = json.dumps(packed(state))
    with replacing(file) as scratch:
        scratch.write_bytes(save(cpu_copies(tensors), {"state": outline}))


def read_checkpoint(file: Path) -> dict[str, Any]:
    def unpacked(value: Any) -> Any:
        if isinstance(value, dict) and "tensor" in value:
            return stored.get_tensor(value["tensor"]).clone()
        if isinstance(value, dict):
            return {key: unpacked(entry) for key, entry in value["pairs"]}
        return [unpacked(entry) for entry in value] if isinstance(value, list) else value

    try:
        with safe_open(file, "pt") as stored:
            return dict(unpacked(json.loads(stored.metadata()["state"])))
    except SafetensorError:
        raise DamagedError(f"{file} is damaged. Remove it to train this fold anew.") from None
