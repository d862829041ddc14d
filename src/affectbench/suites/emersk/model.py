"""A model in the style of EMERSK. docs/guides/whole-people.md says which parts are our reading."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import Any

import torch
from torch import nn

from affectbench.core.errors import ModelError, OptionError, did_you_mean
from affectbench.core.image_spec import GRAY_48, ImageSpec
from affectbench.core.model import FitContext
from affectbench.core.progress import track
from affectbench.core.samples import Sample
from affectbench.kinds.catalog import outputs_by_kind
from affectbench.kinds.labels import Labels
from affectbench.store.files import read_json, write_json
from affectbench.suites.emersk.explanations import (
    Explanation,
    LabelPrior,
    Scores,
    StreamEvidence,
    closest_prior,
    count_priors,
    top_class,
    with_sentence,
)
from affectbench.suites.emersk.fusion import FusionNetwork, FusionStage
from affectbench.suites.emersk.people import STREAM_INPUTS
from affectbench.suites.emersk.scenes import SCENE_SETTINGS, Scenes
from affectbench.suites.emersk.stream_classifier import (
    StreamClassifier,
    StreamFeed,
    StreamRecipe,
    no_stream,
)
from affectbench.training.devices import computing_in
from affectbench.training.recipe import Share
from affectbench.training.stage import Stage

_PRIORS_FILE = "situations.json"
_OTHER_NAMES = {"pose": "posture", "background": "context"}


class FusionRecipe(StreamRecipe):
    stream_dropout: Share = 0.25


def chosen_streams(given: object) -> tuple[str, ...]:
    """In the usual order, so that the order in which they are named changes nothing."""
    words = given if isinstance(given, list | tuple) else str(given).split(",")
    names = [_OTHER_NAMES.get(name, name) for name in (str(w).strip().casefold() for w in words)]
    for name in names or [""]:
        if name not in STREAM_INPUTS:
            raise OptionError(
                f"--set streams can't have '{name}'.{did_you_mean(name, STREAM_INPUTS)} "
                f"List some of: {','.join(STREAM_INPUTS)}."
            )
    return tuple(name for name in STREAM_INPUTS if name in names)


def stream_inputs(streams: Sequence[str]) -> list[str]:
    return [*(STREAM_INPUTS[name] for name in streams), *["faces"] * ("face" in streams)]


def with_scene(
    found: Explanation, sample: Sample, scenes: Scenes, priors: Sequence[LabelPrior]
) -> Explanation:
    scene = scenes.of(sample)
    return with_sentence(replace(found, scene=scene, usual=closest_prior(scene, priors)))


class Emersk(StreamClassifier):
    pictures = MappingProxyType(
        {"face": GRAY_48, "context": ImageSpec((128, 128), mean=(0.5,), std=(0.5,))}
    )
    recipe: FusionRecipe = FusionRecipe(
        epochs=30,
        batch_size=128,
        optimizer="muon",
        learning_rate=0.02,
        weight_decay=0.05,
        schedule="trapezoid",
        label_smoothing=0.1,
        warp=0.6,
        light=0.5,
    )

    def __init__(self, streams: str | Sequence[str] | None = None, **settings: Any) -> None:
        asked = {key: settings.pop(key) for key in SCENE_SETTINGS if key in settings}
        super().__init__(**settings)
        self.chosen = self.chosen if streams is None else chosen_streams(streams)
        self.scenes = Scenes(asked)
        self.priors: list[LabelPrior] = []
        self.version, self.destination = self.scenes.identity, self.scenes.destination
        self.files = () if self.scenes.weights_are_known else None

    @property
    def explains(self) -> bool:
        """An explanation is of one class per sample."""
        return outputs_by_kind(self.classes, self.answer_kinds).keys() <= {Labels.name}

    @property
    def inputs(self) -> Sequence[str]:
        return list(dict.fromkeys([*stream_inputs(self.used), *self.scenes.inputs]))

    @property
    def settings(self) -> dict[str, Any]:
        return {"streams": ",".join(self.chosen)} | super().settings

    @property
    def choices(self) -> dict[str, str]:
        return super().choices | self.scenes.choices

    def build(self, classes: int) -> nn.Module:
        return FusionNetwork(self.trained, classes)

    @property
    def _fusion(self) -> FusionNetwork:
        assert isinstance(self._network, FusionNetwork)
        return self._network

    def stages(self, train: Sequence[Sample], adapt: Sequence[Sample]) -> list[Callable[[], Stage]]:
        recipe, dropout = self.recipe, self.recipe.stream_dropout
        given = train, self.classes, self._feed_for(train), recipe, dropout, self.answer_kinds
        return [partial(FusionStage, self._fusion, *given)]

    def _feed_for(self, samples: Sequence[Sample]) -> StreamFeed:
        """With room for the most faces that one of these samples has."""
        several = (sample.input("faces") for sample in samples if "face" in self.used)
        most = max((len(faces) for faces in several if faces is not None), default=1)
        return replace(self.feed, face_frames=most)

    def prepare_ahead(self, samples: Sequence[Sample]) -> Sequence[Sample]:
        return (
            samples if self._feed_for(samples).face_frames > 1 else super().prepare_ahead(samples)
        )

    def _fed(self, samples: Sequence[Sample]) -> Any:
        if (feed := self._feed_for(samples)).face_frames == 1:
            return super()._fed(samples)
        return feed.network_input(feed.stacked(samples), self.device, None)

    def fit(
        self,
        train: Sequence[Sample],
        validation: Sequence[Sample],
        adapt: Sequence[Sample],
        context: FitContext,
    ) -> None:
        seen = track(train, "Naming places") if self.scenes.inputs else train
        self.priors = count_priors(
            (self.scenes.of(sample, with_pairs=False), sample.label or "") for sample in seen
        )
        super().fit(train, validation, adapt, context)

    def predict(self, samples: Sequence[Sample]) -> Any:
        if not self.explains:
            return super().predict(samples)
        return [
            with_scene(found, sample, self.scenes, self.priors) if found else no_stream(self.used)
            for sample, found in zip(samples, self.stream_evidence(samples), strict=True)
        ]

    def stream_evidence(self, samples: Sequence[Sample]) -> list[Explanation | None]:
        """What the streams say, without the scene. None for a sample that has none of them."""
        if not self.explains:
            raise ModelError("Only streams that answer one class per sample can be joined.")
        network = self._fusion
        with torch.inference_mode(), computing_in(self.recipe.precision, self.device):
            features, present = network.encode(self._fed(samples))
            others = ~torch.eye(len(self.trained), dtype=torch.bool, device=self.device)
            fused = self._scores(network.decide(features, present))
            alone = [self._scores(logits) for logits in network.alone(features).unbind(1)]
            without = [self._scores(network.decide(features, present & kept)) for kept in others]
        found: list[Explanation | None] = []
        for row, (scores, has) in enumerate(zip(fused, present.tolist(), strict=True)):
            faces = samples[row].input("faces")
            frames = {} if faces is None else {"face": len(faces)}
            streams = {
                name: StreamEvidence(
                    alone[at][row], without[at][row] if sum(has) > 1 else None, frames.get(name)
                )
                for at, name in enumerate(self.trained)
                if has[at]
            }
            left_out = {
                name: self.reason_left_out(name) for name in STREAM_INPUTS if name not in streams
            }
            explained = Explanation(top_class(scores), scores, streams, left_out)
            found.append(explained if streams else None)
        return found

    def reason_left_out(self, stream: str) -> str:
        if stream not in self.trained:
            return "untrained"
        return "missing" if stream in self.chosen else "unchosen"

    def _scores(self, logits: torch.Tensor) -> list[Scores]:
        rows = logits.float().softmax(dim=1).tolist()
        return [dict(zip(self.classes, row, strict=True)) for row in rows]

    def save(self, folder: Path) -> None:
        super().save(folder)
        write_json(folder / _PRIORS_FILE, [asdict(prior) for prior in self.priors])

    def load(self, folder: Path) -> None:
        super().load(folder)
        self.priors = [LabelPrior(**prior) for prior in read_json(folder / _PRIORS_FILE)]
