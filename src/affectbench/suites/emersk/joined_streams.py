"""Streams that were trained in separate runs, as one model. No fusion is learned for them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from affectbench.core.errors import ModelError, SampleError
from affectbench.core.samples import Sample
from affectbench.models.attributes import read_info
from affectbench.models.loading import LoadedModel, load_part
from affectbench.models.model_file import JoinedFile, read_model_file
from affectbench.suites.emersk.explanations import Explanation, Scores, top_class
from affectbench.suites.emersk.model import Emersk, chosen_streams, stream_inputs, with_scene
from affectbench.suites.emersk.people import STREAM_INPUTS
from affectbench.suites.emersk.scenes import SCENE_SETTINGS, Scenes
from affectbench.suites.emersk.stream_classifier import no_stream

RULE = "trained apart; probabilities added over the shared classes and rescaled"


def _part(file: Path, joined: Path, device: str) -> LoadedModel:
    described = read_model_file(file)
    if isinstance(described, JoinedFile) or described.model != "emersk":
        raise ModelError(
            f"{joined}: {file} is no trained emersk model. List the model.toml files that its "
            "runs wrote under jobs/fit-*/model/."
        )
    # The scene is the joined model's to name, so a part's own labeller isn't even loaded.
    return load_part(file, {"device": device} | dict.fromkeys(SCENE_SETTINGS))


class JoinedStreams:
    output = "probabilities"
    explains = True

    def __init__(
        self,
        file: Path,
        parts: Sequence[Path],
        /,
        streams: str | Sequence[str] | None = None,
        device: str = "auto",
        place_model: str | None = None,
        place_settings: Any = None,
        pairs_model: str | None = None,
        pairs_settings: Any = None,
        scenes: bool | str | None = None,
    ) -> None:
        given = (place_model, place_settings, pairs_model, pairs_settings, scenes)
        loaded = [_part(part, file, device) for part in parts]
        self._parts = [cast(Emersk, part.instance) for part in loaded]
        self.device = self._parts[0].device
        named = [name for part in self._parts for name in part.used]
        if twice := [name for name in named if named.count(name) > 1]:
            raise ModelError(f"{file}: two parts have a {twice[0]} stream. Keep one of them.")
        first, *others = (part.classes for part in self._parts)
        self.classes = tuple(name for name in first if all(name in other for other in others))
        if len(self.classes) < 2:
            listed = "; ".join(", ".join(part.classes) for part in self._parts)
            raise ModelError(f"{file}: the parts share fewer than two classes ({listed}).")
        chosen = STREAM_INPUTS if streams is None else chosen_streams(streams)
        for part in self._parts:
            part.chosen = tuple(name for name in part.chosen if name in chosen)
        self._used = [name for name in chosen if name in named]
        if not self._used:
            raise ModelError(f"{file} has only {', '.join(named)}. Change --set streams.")
        self._scenes = Scenes(dict(zip(SCENE_SETTINGS, given, strict=True)))
        self._priors = [prior for part in self._parts for prior in part.priors]
        self.inputs = [*stream_inputs(self._used), *self._scenes.inputs]
        self.trained_on = tuple(dict.fromkeys(seen for part in loaded for seen in part.trained_on))
        self.training_digests = tuple(file for part in loaded for file in part.seen)
        # Choosing the streams has changed the parts' settings since they were loaded.
        narrowed = (replace(part, info=read_info(part.instance, part.name)) for part in loaded)
        self.version = [part.identity() for part in narrowed], self._scenes.identity
        self.files = () if self._scenes.weights_are_known else None
        self.destination = self._scenes.destination
        self.settings = {"streams": ",".join(self._used)}
        inputs = "; ".join(part.choices["input"] for part in self._parts if part.used)
        joining = f"{' + '.join(part.name for part in loaded)}: {RULE}"
        self.choices = {"input": inputs, "joined": joining} | self._scenes.choices

    def predict(self, samples: Sequence[Sample]) -> list[Explanation | SampleError]:
        by_part = [part.stream_evidence(samples) for part in self._parts]
        return [
            with_scene(self._join([*filter(None, found)]), sample, self._scenes, self._priors)
            if any(found)
            else no_stream(self._used)
            for sample, *found in zip(samples, *by_part, strict=True)
        ]

    def _join(self, parts: Sequence[Explanation]) -> Explanation:
        streams = {}
        for part in parts:
            others = [other.scores for other in parts if other is not part]
            for name, own in part.streams.items():
                rest = [*others, own.without] if own.without else others
                streams[name] = replace(own, without=self._added(rest) if rest else None)
        left_out = {
            name: self._reason_left_out(name) for name in STREAM_INPUTS if name not in streams
        }
        scores = self._added([part.scores for part in parts])
        return Explanation(top_class(scores), scores, streams, left_out, joined=True)

    def _reason_left_out(self, stream: str) -> str:
        reasons = {part.reason_left_out(stream) for part in self._parts}
        return next(why for why in ("missing", "unchosen", "untrained") if why in reasons)

    def _added(self, parts: Sequence[Scores]) -> Scores:
        """A part that favours a class which the others lack has little left to add."""
        sums = {name: sum(scores[name] for scores in parts) + 1e-30 for name in self.classes}
        total = sum(sums.values())
        return {name: value / total for name, value in sums.items()}
