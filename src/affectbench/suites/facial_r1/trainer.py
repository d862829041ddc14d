"""One stage of training by TRL, as a program that Accelerate can start once for each card.

Its folder holds the job and the conversations. It leaves the weights of each epoch there.
"""

import json
import math
import os
import shutil
import sys
import threading
import time
from pathlib import Path
from typing import Any

import datasets
import peft
import transformers
from accelerate.utils import broadcast_object_list
from trl.trainer.grpo_config import GRPOConfig
from trl.trainer.grpo_trainer import GRPOTrainer
from trl.trainer.sft_config import SFTConfig
from trl.trainer.sft_trainer import SFTTrainer

from affectbench.benchmarks.conversations import INDEX
from affectbench.models.lora import with_adapter
from affectbench.models.torch.vision_language import VisionLanguageModel
from affectbench.store.files import read_json, write_json
from affectbench.suites.facial_r1.launching import DATA, JOB, LOSSES, STEP
from affectbench.suites.facial_r1.rewards import REWARDS

_LATEST = "latest.json"


class _Keeper(transformers.TrainerCallback):
    """Reports progress, and keeps each epoch's weights and the last whole checkpoint."""

    def __init__(self, trainer: Any, folder: Path, seconds: float) -> None:
        self._trainer, self._folder, self._seconds = trainer, folder, seconds
        self._began = time.monotonic()
        self._due = self._began + seconds

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._began = time.monotonic()
        if ends_epoch := float(state.epoch).is_integer():
            self._trainer.save_model(str(self._folder / f"epoch{int(state.epoch)}"))
        # All processes must save together, whatever their clocks say.
        control.should_save = broadcast_object_list([ends_epoch or self._began > self._due])[0]
        if state.is_world_process_zero:
            print(f"\n{STEP} {100 * state.global_step // state.max_steps}", flush=True)

    def on_log(self, args: Any, state: Any, control: Any, **event: Any) -> None:
        if not math.isfinite(loss := event["logs"].get("loss", 0)):
            raise FloatingPointError(f"The loss became {loss}. Try a lower rate, in another --out.")

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._trainer.accelerator.wait_for_everyone()
        if state.is_world_process_zero:
            write_json(self._folder / _LATEST, latest := f"checkpoint-{state.global_step}")
            for older in {*self._folder.glob("checkpoint-*")} - {self._folder / latest}:
                shutil.rmtree(older)
        now = time.monotonic()
        self._due = now + max(self._seconds, 10 * (now - self._began))


def _conversations(folder: Path) -> Any:
    rows = [json.loads(line) for line in (folder / INDEX).read_bytes().splitlines()]
    for row in rows:
        row["images"] = [str(folder / name) for name in row.pop("file_names")]
    return datasets.Dataset.from_list(rows).cast_column("images", datasets.List(datasets.Image()))


def _network(job: dict[str, Any], base: VisionLanguageModel) -> Any:
    network, rank = base.network, job["rank"]
    frozen = network.get_encoder(modality="image") if job["freeze"] else None
    if not rank:
        network = network.float()  # Steps this small are lost in half precision.
    elif job["adapter"]:
        network = with_adapter(network, Path(job["adapter"]), trainable=True)
    else:
        spared = (rf"{name}\..*" for name, part in network.named_modules() if part is frozen)
        layers: dict[str, Any] = {
            "target_modules": "all-linear",
            "exclude_modules": next(spared, None),
        }
        network = peft.get_peft_model(
            network, peft.LoraConfig(r=rank, lora_alpha=2 * rank, **layers)
        )
    if frozen is not None:
        frozen.requires_grad_(False)
    return network


def _trainer(job: dict[str, Any], folder: Path) -> Any:
    base = VisionLanguageModel(job["name"], device="cpu", **job["settings"])
    precision, on_cpu = base.settings["precision"], job["device"] == "cpu"
    transformers.set_seed(job["seed"])
    rows = _conversations(folder / DATA)
    parts = {"model": _network(job, base), "processing_class": base.processor}
    shared = {
        "output_dir": str(folder),
        "seed": job["seed"],
        "num_train_epochs": job["epochs"],
        "learning_rate": job["rate"],
        "use_cpu": on_cpu,
        "bf16": precision == "bf16",
        "fp16": precision == "fp16" and not on_cpu,
        "activation_checkpointing": not on_cpu,
        "save_strategy": "no",
        "logging_steps": 1,
        "logging_nan_inf_filter": False,
        "disable_tqdm": True,
        "report_to": "none",
    }
    batch = min(job["batch"], max(1, len(rows) // int(os.environ.get("WORLD_SIZE", 1))))
    if job["stage"] == "supervised":
        supervised = SFTConfig(
            per_device_train_batch_size=batch, max_length=None, warmup_steps=0.05, **shared
        )
        return SFTTrainer(args=supervised, train_dataset=rows, **parts)
    # A sampled placeholder would claim a picture that is not there.
    marks = (getattr(base.network.config, f"{kind}_token_id", None) for kind in ("image", "video"))
    grpo = GRPOConfig(
        per_device_train_batch_size=job["generations"],
        gradient_accumulation_steps=batch,
        num_generations=job["generations"],
        max_completion_length=job["max_tokens"],
        generation_kwargs={"suppress_tokens": [mark for mark in marks if mark is not None]},
        loss_type="grpo",
        temperature=1.0,
        beta=0.0,
        epsilon=0.2,
        **shared,
    )
    rewards: list[Any] = [*REWARDS]
    return GRPOTrainer(args=grpo, train_dataset=rows, reward_funcs=rewards, **parts)


def _end_with_the_run() -> None:
    """The run holds our standard input open. Without it, we would write into a resumed run."""
    os.read(0, 1)
    os._exit(1)


def main(folder: Path) -> None:
    threading.Thread(target=_end_with_the_run, daemon=True).start()
    job = read_json(folder / JOB)
    trainer = _trainer(job, folder)
    trainer.add_callback(_Keeper(trainer, folder, job["seconds_between_checkpoints"]))
    latest = folder / _LATEST
    trainer.train(str(folder / read_json(latest)) if latest.exists() else None)
    if trainer.is_world_process_zero():
        steps = [row for row in trainer.state.log_history if "loss" in row]
        losses = [
            [row["loss"] for row in steps if epoch < row["epoch"] <= epoch + 1]
            for epoch in range(job["epochs"])
        ]
        write_json(folder / LOSSES, [sum(some) / len(some) for some in losses])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
