"""The model `facial-r1`: a vision-language model that learns in the paper's stages."""

import gc
import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import torch
from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from affectbench.benchmarks.conversations import write_conversations
from affectbench.clients.servers import find_server
from affectbench.core.errors import DataError, IdleOptionError, ModelError, OptionError
from affectbench.core.hashing import derived_seed
from affectbench.core.model import Answer, FitContext, ModelInfo
from affectbench.core.progress import say, track
from affectbench.core.registry import require
from affectbench.core.samples import Sample
from affectbench.models import lora
from affectbench.models.chat import KEY_VARIABLE
from affectbench.models.loading import load_part
from affectbench.models.torch.vision_language import ALL_CARDS, VisionLanguageModel
from affectbench.store.files import read_json, write_json
from affectbench.suites.facial_r1.launching import DATA, LOSSES, launch
from affectbench.suites.facial_r1.rewards import REWARDS
from affectbench.suites.facial_r1.synthesis import synthesised
from affectbench.training.devices import find_device
from affectbench.training.recipe import Settings, Share

_Stages = Annotated[
    tuple[Literal["supervised", "grpo", "synthesis"], ...],
    BeforeValidator(lambda given: given.split(",") if isinstance(given, str) else given),
    Field(min_length=1),
]
# Those of full tuning are the paper's.
_RATES = {"lora": {"supervised": 2e-4, "grpo": 1e-5}, "full": {"supervised": 5e-6, "grpo": 1e-6}}
_MOST_GRPO_TOKENS = 256
_OF_THE_BASE = ("max_tokens", "image_splitting", "precision", "batch_size", "revision", "size")

_OF_A_SERVER = ("base_url", "extra_body")


class Recipe(Settings):
    """A setting that starts with the name of a stage is for that stage alone."""

    stages: _Stages | None = None
    tuning: Literal["lora", "full"] = "lora"
    rank: PositiveInt = 16
    freeze: bool = False
    validation_share: Share = 0.1
    supervised_samples: PositiveInt | None = None
    supervised_epochs: PositiveInt = 2
    supervised_rate: PositiveFloat | None = None
    supervised_batch: PositiveInt = 8
    grpo_samples: PositiveInt | None = None
    grpo_epochs: PositiveInt = 8
    grpo_rate: PositiveFloat | None = None
    grpo_batch: PositiveInt = 4
    grpo_generations: Annotated[int, Field(ge=2)] = 8
    grpo_held_out: NonNegativeInt = 256
    synthesis_samples: PositiveInt | None = None
    synthesis_model: str | None = None
    base_url: str | None = None
    extra_body: dict[str, Any] | None = None


class FacialR1:
    """Supervised tuning, GRPO and synthesis of a vision-language model (Wu et al. 2025)."""

    output = "text"
    inputs = ("image",)
    takes_examples = True
    adapts = False
    files = ()

    def __init__(self, base: str | None = None, device: str = "auto", **settings: Any) -> None:
        if not isinstance(base, str):
            raise OptionError(
                "facial-r1 tunes a vision-language model. Name it, as in --set "
                "base=HuggingFaceTB/SmolVLM-256M-Instruct."
            )
        self._base, self._given = base.removeprefix("hf:"), settings
        self._reading = {key: settings[key] for key in _OF_THE_BASE if key in settings}
        self._recipe = recipe = Recipe().changed(_without(settings, _OF_THE_BASE))
        self._all_cards = device == ALL_CARDS
        self.device = find_device("cuda" if self._all_cards else device)
        self._weights: Path | None = None  # None stands for the base as it came.
        self._texts: dict[str, str] | None = None
        # Only a model that predicts takes room on a card.
        untuned = VisionLanguageModel(self._base, device="cpu", **self._reading)
        self._reading["precision"] = untuned.settings["precision"]
        self.version, self.batch_size = untuned.version, untuned.batch_size
        self.validation_share = recipe.validation_share
        self.settings = {"base": base, **untuned.settings, **recipe.model_dump(mode="json")}
        tuned = f"LoRA of rank {recipe.rank}" if recipe.tuning == "lora" else "all weights"
        self.choices = untuned.choices | {"tuning": f"{tuned} of {self._base}"}
        self.destination = f"{self._base} on this machine ({self.device})"
        url = recipe.base_url and find_server(recipe.base_url, "--base-url", KEY_VARIABLE).url
        if recipe.synthesis_model:
            writer = " at ".join(filter(None, [recipe.synthesis_model, url]))
            self.destination += f", and training pictures to {writer}"

    def _source(self) -> tuple[str, dict[str, Any], Path | None]:
        """The whole model to load, its settings, and the adapter to add."""
        if self._weights and self._recipe.tuning == "full":
            return str(self._weights), _without(self._reading, ["revision"]), None
        return self._base, self._reading, self._weights

    @cached_property
    def _model(self) -> VisionLanguageModel:
        name, settings, adapter = self._source()
        return VisionLanguageModel(name, device=str(self.device), adapter=adapter, **settings)

    def _use(self, weights: Path | None) -> None:
        """Frees the card, until the next prediction."""
        self._weights = weights
        if vars(self).pop("_model", None):
            gc.collect()
            torch.cuda.empty_cache()

    def predict(self, samples: Sequence[Sample]) -> list[Answer]:
        return self._model.predict(samples)

    def save(self, folder: Path) -> None:
        if self._weights and self._recipe.tuning == "lora":
            for file in lora.adapter_files(self._weights):
                shutil.copy(file, folder)
        elif self._weights:
            pickled = shutil.ignore_patterns("*.bin")
            shutil.copytree(self._weights, folder, ignore=pickled, dirs_exist_ok=True)
        if self._texts is not None:
            write_json(folder / "synthesis.json", self._texts)
        self.load(folder)

    def load(self, folder: Path) -> None:
        """A run of synthesis alone has left no weights."""
        tuned = any(folder.glob("*.safetensors")) or not (folder / "synthesis.json").exists()
        if tuned and (folder / lora.CONFIG).exists() != (self._recipe.tuning == "lora"):
            raise ModelError(
                f"{folder} holds no weights of {self._recipe.tuning} tuning. Use the folder as it "
                "was saved, without --set tuning."
            )
        self._use(folder if tuned else None)

    def fit(
        self,
        train: Sequence[Sample],
        validation: Sequence[Sample],
        adapt: Sequence[Sample],
        context: FitContext,
    ) -> None:
        """Each stage starts from the chosen epoch of the one before."""
        require("tune", "peft", "trl")
        # In an order that the seed shuffles, so that the first few are a fair sample.
        usable = sorted((s for s in train if s.reference.reply), key=lambda sample: sample.seed)
        stages, history = self._stages("<think>" in train[0].question), list[dict[str, Any]]()
        if "synthesis" in stages:
            self._writer()  # A wrong name or a missing key must not show after hours of training.
        for number, stage in enumerate(stages, 1):
            folder = context.folder / "checkpoint.stages" / f"{number}-{stage}"
            if stage == "synthesis":
                self._synthesise(usable, folder)
            elif replies := self._replies(stage, usable):
                held_out = validation[: self._recipe.grpo_held_out] if stage == "grpo" else ()
                rows = self._stage(stage, folder, replies, held_out, context)
                history += [{"epoch": n, **row} for n, row in enumerate(rows, len(history) + 1)]
                context.record_history(history)
            elif history:
                say(f"Stage {folder.name} is left out, as synthesis kept no text.")
            else:
                raise DataError(
                    "No training sample has a reply to learn. Check the gold, or name a stronger "
                    "--set synthesis_model in another --out."
                )

    def _stages(self, reasons: bool) -> Sequence[str]:
        recipe, further = self._recipe, ("synthesis", "supervised") if reasons else ()
        stages = recipe.stages or ("supervised", "grpo", *further)
        if "synthesis" in stages and not reasons:
            raise OptionError("Synthesis needs a prompt with <think>. Give --prompt reasoning.")
        off = {"supervised", "grpo", "synthesis"} - {*stages}
        idle = [key for key in self._given if key.partition("_")[0] in off]
        idle += ["rank"] * (recipe.tuning == "full") + [*_OF_A_SERVER] * (
            not recipe.synthesis_model
        )
        # A model that trains further brings the settings of its earlier stages along.
        if (idle := [key for key in idle if key in self._given]) and not self._weights:
            raise IdleOptionError(
                f"The setting {idle[0]} has no effect with {recipe.tuning} tuning in the stages "
                f"{', '.join(stages)}. Drop it."
            )
        return stages

    def _writer(self) -> tuple[Any, ModelInfo]:
        if not (name := self._recipe.synthesis_model):
            return self, ModelInfo(batch_size=self.batch_size)
        self._use(self._weights)
        loaded = load_part(name, {k: v for k, v in self._given.items() if k in _OF_A_SERVER})
        if loaded.info.output != "text":
            raise OptionError(f"{name} writes no text. Give a language model as synthesis_model.")
        return loaded.instance, loaded.info

    def _synthesise(self, train: Sequence[Sample], folder: Path) -> None:
        known = self._texts or {}
        wanted = [s for s in train if not (s.reference.written or s.key in known)]
        wanted = wanted[: self._recipe.synthesis_samples]
        texts = synthesised(*self._writer(), wanted, folder / "texts.jsonl")
        say(f"Synthesis kept a text for {len(texts):,} of {len(wanted):,} samples.")
        self._texts = known | texts

    def _replies(self, stage: str, train: Sequence[Sample]) -> list[tuple[Sample, str]]:
        """Once there was a synthesis, a supervised stage learns only real texts."""
        texts = self._texts if stage == "supervised" else None
        if texts is not None:
            train = [sample for sample in train if sample.reference.written or sample.key in texts]
        train = train[: getattr(self._recipe, f"{stage}_samples")]
        return [(sample, (texts or {}).get(sample.key, sample.reference.reply)) for sample in train]

    def _stage(
        self,
        stage: str,
        folder: Path,
        replies: Sequence[tuple[Sample, str]],
        held_out: Sequence[Sample],
        context: FitContext,
    ) -> list[dict[str, Any]]:
        """Leaves the model with the best epoch's weights, and returns a row for each epoch."""
        start, concluded = self._weights, folder / "history.json"
        if not (folder / LOSSES).exists():
            self._use(start)
            write_conversations(folder / DATA, track(replies, "Preparing"))
            job = self._job(stage, derived_seed(context.seed, folder.name))
            launch(folder, job, self.device, self._all_cards)
        if not concluded.exists():
            rows = []
            for epoch, loss in enumerate(read_json(folder / LOSSES), 1):
                self._use(folder / f"epoch{epoch}")
                score = context.score(self.predict)
                rows.append({"stage": stage, "train_loss": loss, "score": score, "selected": False})
                rated = "" if score is None else f", score {score:.4f}"
                say(f"Stage {folder.name}, epoch {epoch}: loss {loss:.4f}{rated}")
            scores = [row["score"] for row in rows]
            best = len(rows) - 1 if None in scores else scores.index(max(scores))
            rows[best]["selected"] = True
            if held_out:
                before = self._mean_reward(start, held_out)
                after = self._mean_reward(folder / f"epoch{best + 1}", held_out)
                rows[best] |= {"reward_before": before, "reward": after}
                say(f"Mean reward on {len(held_out)} held-out prompts: {before:.3f} to {after:.3f}")
            write_json(concluded, rows)
        rows = read_json(concluded)
        chosen = folder / f"epoch{[row['selected'] for row in rows].index(True) + 1}"
        for spent in filter(Path.is_dir, {*folder.iterdir()} - {chosen}):
            shutil.rmtree(spent)
        self._use(chosen)
        return list(rows)

    def _job(self, stage: str, seed: int) -> dict[str, Any]:
        recipe, (name, settings, adapter) = self._recipe, self._source()
        return {
            "stage": stage,
            "seed": seed,
            "name": name,
            "settings": settings,
            "adapter": adapter,
            "rank": recipe.rank if recipe.tuning == "lora" else None,
            "freeze": recipe.freeze,
            "epochs": getattr(recipe, f"{stage}_epochs"),
            "batch": getattr(recipe, f"{stage}_batch"),
            "rate": getattr(recipe, f"{stage}_rate") or _RATES[recipe.tuning][stage],
            "generations": recipe.grpo_generations,
            "max_tokens": min(self.settings["max_tokens"], _MOST_GRPO_TOKENS),
        }

    def _mean_reward(self, weights: Path | None, samples: Sequence[Sample]) -> float:
        """Of the greedy replies, as the model gives them in a test."""
        self._use(weights)
        texts = [answer.text for answer in self.predict(samples)]
        gold, aus = zip(*((s.reference.label, s.reference.units) for s in samples), strict=True)
        return sum(sum(reward(texts, gold=gold, aus=aus)) for reward in REWARDS) / len(samples)


def _without(settings: dict[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key not in keys}
