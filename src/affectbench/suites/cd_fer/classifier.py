"""What all cross-domain methods share as models: features, first weights and stages."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, cast

from torch import nn

from affectbench.core.errors import LeakError, ModelError, OptionError, counted
from affectbench.core.model import FitContext
from affectbench.core.progress import say
from affectbench.core.samples import Sample
from affectbench.models.model_file import ModelFile, read_model_file
from affectbench.models.torch.classifier import (
    DESCRIPTION_FILE,
    SHOWN_DIGITS,
    WEIGHTS_FILE,
    TorchClassifier,
)
from affectbench.models.trained_runs import MODEL_FILE, saved_model, trained_run
from affectbench.networks.weights import load_weights, read_weights, weights_digest
from affectbench.store.files import read_json, write_json
from affectbench.store.run_folder import RunFolder
from affectbench.suites.cd_fer.backbones import PAPERS, TIMM, backbone_input, make_backbone
from affectbench.suites.cd_fer.feed import FaceFeed
from affectbench.suites.cd_fer.heads import CrossDomainNetwork, FaceFeatures, Heads
from affectbench.suites.cd_fer.stages import AdaptationRecipe, SourceStage
from affectbench.training.stage import Stage

_ORIGIN = "origin.json"
# The paper's recipe is for pretrained backbones. The small one trains from scratch.
_SMALL = {"optimizer": "adamw", "schedule": "cosine", "batch_size": 56, "new_layer_factor": 1.0}
_SMALL_FIRST = {"epochs": 20, "learning_rate": 3e-3, "weight_decay": 0.05}
_SMALL_FURTHER = _SMALL_FIRST | {"epochs": 4, "learning_rate": 1e-3}
_MOBILENET_FIRST = {"learning_rate": 1e-3}
_FROM_SCRATCH = "from scratch"
_PRETRAINED = (
    f"--set backbone={TIMM}resnet18.a1_in1k --set size=112 --set optimizer=adamw "
    "--set learning_rate=0.001 --set source_learning_rate=0.001 --set new_layer_factor=1 "
    "--set schedule=cosine"
)
_LEAST_STEPS, _LEAST_REVERSAL = 100, 0.5


@dataclass(frozen=True)
class Origin:
    """A model's backbone and first weights. Saved with it, it replaces the files that it names."""

    backbone: str
    weights: str
    local: bool
    adapted: bool
    start: str | None = None

    @classmethod
    def load(cls, folder: Path) -> "Origin":
        return cls(**read_json(folder / _ORIGIN))

    def require_fit_as_start(self, recipe: AdaptationRecipe) -> None:
        assert recipe.start
        start = f"--set start={recipe.start}"
        if recipe.weights:
            raise OptionError("--set start brings its own weights. Drop --set weights.")
        if self.adapted:
            raise LeakError(f"{start} has already adapted to a target. Name a source-only model.")
        if (self.backbone, self.local) != (recipe.backbone, recipe.local):
            raise ModelError(
                f"{start} has other features. Give this run --set backbone={self.backbone} "
                f"--set local={str(self.local).lower()} --set size={source_size(recipe.start)}."
            )


def source_weights(start: Path, seed: int | None = None) -> Path:
    """Of the run, fit or model file that `--set start` names. A run's are those of `seed`."""
    if not RunFolder(start).holds_run():
        folder = start.parent if start.name == MODEL_FILE else saved_model(start) or start
        return folder / WEIGHTS_FILE
    run = trained_run(start)
    if seed is not None:
        run.require(seed)
    return (run.first if seed is None else run.folders.get(seed, run.first)) / WEIGHTS_FILE


def source_size(start: Path) -> int:
    """The side of the pictures that it was trained on."""
    return int(read_json(source_weights(start).with_name(DESCRIPTION_FILE))["input"]["size"][0])


def source_model(start: Path) -> ModelFile:
    folder = source_weights(start).parent
    files = _ORIGIN, WEIGHTS_FILE, DESCRIPTION_FILE, MODEL_FILE
    whole = all((folder / name).is_file() for name in files)
    if not (whole and isinstance(described := read_model_file(folder / MODEL_FILE), ModelFile)):
        raise OptionError(
            f"--set start={start} holds no finished cross-domain model. Train --model source-only, "
            "and name its RUN/jobs/fit-*/model."
        )
    return described


def hardly_adapted(history: Sequence[Mapping[str, Any]]) -> str | None:
    """Why the kept epoch says little about the method, if so."""
    steps = 0
    for row in (row for row in history if "adaptation_steps" in row):
        steps += row["adaptation_steps"]
        if row["selected"] and steps < _LEAST_STEPS:
            return f"it took only {counted(steps, 'step')} with the target"
        if row["selected"] and row.get("reversal", 1) < _LEAST_REVERSAL:
            return f"its gradient reversal rose only to {row['reversal']:.2f} of 1"
    return None


class CrossDomainModel(TorchClassifier):
    """A domain adaptation method as a model. Subclass it with a `method`.

    `method` is the stage that follows any `source_epochs` of the stage `first`.
    `with_small` and `with_start` hold the settings whose defaults differ under the small backbone,
    and with `start`.
    """

    recipe: AdaptationRecipe = AdaptationRecipe()
    first: type[SourceStage] = SourceStage
    method: type[SourceStage] = SourceStage
    with_small: ClassVar[Mapping[str, Any]] = {}
    with_start: ClassVar[Mapping[str, Any]] = {}

    def __init__(self, device: str = "auto", **settings: Any) -> None:
        declared = self.recipe.model_dump(exclude_unset=True)
        defaults = self._defaults(self.recipe.changed(settings))
        super().__init__(device, **(defaults | declared | settings))
        spec, size = backbone_input(self.recipe.backbone), self.recipe.size
        self.input = replace(spec, size=(size, size)) if size else spec
        self._origin: Origin | None = None
        start = self.recipe.start
        self._start_file = source_weights(start) if start else self.recipe.weights

    def _defaults(self, asked: AdaptationRecipe) -> dict[str, Any]:
        """Those that depend on the backbone, and on whether the method's stage comes first."""
        small = asked.backbone == "small"
        first = (
            _SMALL_FIRST if small else _MOBILENET_FIRST if asked.backbone == "mobilenet-v2" else {}
        )
        defaults: dict[str, Any] = {f"source_{key}": value for key, value in first.items()}
        if asked.start or not asked.source_epochs:
            defaults["source_epochs"] = 0
        if not (asked.start or asked.source_epochs):
            defaults |= first
        elif small:
            defaults |= _SMALL_FURTHER
        if asked.start:
            defaults |= self.with_start
        return defaults | _SMALL | dict(self.with_small) if small else defaults

    def heads(self, width: int, classes: int) -> nn.Module:
        """Maps features, and which of them are the source's, to `Outputs`."""
        return Heads(width, classes)

    def build(self, classes: int) -> CrossDomainNetwork:
        features = FaceFeatures(make_backbone(self.recipe.backbone), local=self.recipe.local)
        return CrossDomainNetwork(features, self.heads(features.width, classes))

    def stages(self, train: Sequence[Sample], adapt: Sequence[Sample]) -> list[Callable[[], Stage]]:
        network = cast(CrossDomainNetwork, self._network)
        planned = [(self.method, self.recipe)]
        if self.recipe.source_epochs:
            planned.insert(0, (self.first, self.recipe.for_source_stage()))
        return [
            partial(stage, network, train, adapt, self.classes, self.feed, recipe)
            for stage, recipe in planned
        ]

    def fit(
        self,
        train: Sequence[Sample],
        validation: Sequence[Sample],
        adapt: Sequence[Sample],
        context: FitContext,
    ) -> None:
        if self._start_file and self.recipe.start:
            self._start_file = source_weights(self.recipe.start, context.seed)
        for code, message in self._poor_beginnings():
            say(message)  # The result comes hours later.
            context.warn(code, message)
        history: list[dict[str, Any]] = []

        def record(rows: Sequence[dict[str, Any]]) -> None:
            history[:] = rows
            context.record_history(rows)

        super().fit(train, validation, adapt, replace(context, record_history=record))
        if cause := hardly_adapted(history):
            context.warn(
                "hardly-trained",
                f"The method has hardly adapted: up to the kept epoch, {cause}. Raise --set "
                "epochs, and keep the last with --select last.",
            )

    def _poor_beginnings(self) -> Iterator[tuple[str, str]]:
        if self.recipe.backbone in PAPERS and self.origin.weights == _FROM_SCRATCH:
            message = (
                f"The backbone {self.recipe.backbone} starts at random, but its default recipe is "
                "for weights pretrained on faces. Give --set weights=FILE, or take a pretrained "
                f"backbone with {_PRETRAINED}."
            )
            yield "random-backbone", message
        start, own = self._start_file and self.recipe.start, self._spec.size[0]
        if start and (size := source_size(start)) != own:
            message = (
                f"The start was trained on faces of {size} pixels, and this method on {own}, so a "
                f"gap between them may come from the size. Train it with --set size={size}."
            )
            yield "other-source", message

    @property
    def feed(self) -> FaceFeed:
        return FaceFeed(self._spec, self.recipe.local)

    @property
    def inputs(self) -> Sequence[str]:
        return ("image", "landmarks") if self.feed.reads_landmarks else ("image",)

    @property
    def adapts(self) -> bool:
        return self.first.reads_target or self.method.reads_target

    @property
    def origin(self) -> Origin:
        self._origin = self._origin or self._find_origin()
        return self._origin

    def _find_origin(self) -> Origin:
        recipe, weights = self.recipe, _FROM_SCRATCH
        if recipe.start:
            source = source_model(recipe.start)
            origin = Origin.load(source.path)
            origin.require_fit_as_start(recipe)
            start = f"{source.name} ({self._start_digest()})"
            return replace(origin, adapted=self.adapts, start=start)
        if recipe.weights:
            weights = f"weights {self._start_digest()}"
        elif recipe.backbone.startswith(TIMM):
            digest = weights_digest(make_backbone(recipe.backbone, pretrained=True))
            weights = f"pretrained weights {digest[:SHOWN_DIGITS]}"
        return Origin(recipe.backbone, weights, recipe.local, self.adapts)

    @property
    def files(self) -> Sequence[Path]:  # type: ignore[override]
        if (start := self._start_file and self.recipe.start) and RunFolder(start).holds_run():
            return [folder / WEIGHTS_FILE for folder in trained_run(start).folders.values()]
        return [self._start_file] if self._start_file else []

    @property
    def trained_on(self) -> Sequence[str]:
        start = self._start_file and self.recipe.start
        return source_model(start).trained_on if start else ()

    @property
    def training_digests(self) -> tuple[Path, ...]:
        start = self._start_file and self.recipe.start
        return (seen,) if start and (seen := source_model(start).seen) else ()

    @property
    def settings(self) -> dict[str, Any]:
        return self.recipe.model_dump(mode="json")

    @property
    def choices(self) -> dict[str, str]:
        origin = self.origin
        named = {
            "backbone": f"{origin.backbone}, {origin.weights}",
            "features": "holistic and five local" if origin.local else "holistic alone",
        }
        return super().choices | named | ({"start": origin.start} if origin.start else {})

    def _use_for(self, classes: Sequence[str]) -> None:
        if self.network is None:
            super()._use_for(classes)
        elif self.classes != tuple(classes):
            raise ModelError(
                f"This model trains on only with its own classes ({', '.join(self.classes)}). "
                "Train the method anew on this benchmark."
            )

    def _give_first_weights(self, train: Sequence[Sample]) -> None:
        recipe, network = self.recipe, cast(CrossDomainNetwork, self._network)
        if recipe.start:
            self._continue_from(recipe.start)
        elif recipe.weights:
            network.features.backbone.load(recipe.weights)
        elif recipe.backbone.startswith(TIMM):
            pretrained = make_backbone(recipe.backbone, pretrained=True)
            load_weights(network.features.backbone, pretrained.state_dict(), recipe.backbone)

    def _continue_from(self, start: Path) -> None:
        """Take all of a source-only model's features, and the heads that both networks have."""
        if (source := source_model(start)).classes != self.classes:
            raise ModelError(
                f"{source.path} has the classes {', '.join(source.classes)}, and this benchmark "
                f"has {', '.join(self.classes)}. Train the source-only model on this one."
            )
        stored = read_weights(file := self._start_file or source_weights(start))
        both = stored.keys() & self._network.state_dict().keys()
        load_weights(
            self._network, stored, str(file), lambda n: n.startswith("features.") or n in both
        )

    def save(self, folder: Path) -> None:
        super().save(folder)
        write_json(folder / _ORIGIN, asdict(self.origin))

    def load(self, folder: Path) -> None:
        super().load(folder)
        self._origin = Origin.load(folder)
