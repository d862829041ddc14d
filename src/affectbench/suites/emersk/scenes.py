"""A sample's place, time and adjective-noun pairs: as the user gave them, or as a model sees."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

from affectbench.core.errors import IncompleteError, ModelError, OptionError
from affectbench.core.hashing import digest_bytes, fingerprint
from affectbench.core.model import InMemory, Text
from affectbench.core.records import Record, Source, Target
from affectbench.core.samples import Pixels, Sample
from affectbench.kinds.labels import Labels
from affectbench.models.loading import load_part
from affectbench.models.outputs import OutputReader, TextReader, declared_classes
from affectbench.models.torch.hub import TimmClassifier, TransformersClassifier
from affectbench.models.user_code import reporting
from affectbench.models.watching import active_watch
from affectbench.store.cache import cached
from affectbench.suites.emersk.explanations import Scene, tidy, time_slot
from affectbench.suites.emersk.scene_namer import MODEL, MOST_PAIRS, RULES, SceneNamer, sure_names

SCENE_SETTINGS = ("place_model", "place_settings", "pairs_model", "pairs_settings", "scenes")
QUESTIONS = {
    "place": "What type of place is this? Answer with one or two words.",
    "pairs": (
        "Name three things in this picture, each as one adjective followed by one noun. "
        "Separate them with commas."
    ),
}
_MOST_PLACE_WORDS = 4
_LEAD = re.compile(r"^(?:[\d\W_]+|(?:this is|it is|it's|and|an?|the)\s+)*", re.IGNORECASE)
_NO_ANSWER = {"unknown", "none", "no", "not sure", "sorry", "i don't know"}
# Answers of models whose weights we can't see, which therefore must not outlive the process.
_REMEMBERED: dict[str, list[str]] = {}


def phrases(text: str) -> list[str]:
    """A free reply's items, without numbering, articles and punctuation."""
    pieces = (_LEAD.sub("", piece).strip(" \"'*!") for piece in re.split(r"[,;.\n]", text[:1000]))
    return [found.casefold() for piece in pieces if (found := tidy(piece))]


def read_reply(asked: str, text: str) -> list[str]:
    """Nothing where the reply doesn't have the form that was asked for."""
    found = phrases(text)
    if not found or found[0] in _NO_ANSWER:
        return []
    if asked == "place":
        return found[:1] if len(found[0].split()) <= _MOST_PLACE_WORDS else []
    return list(dict.fromkeys(pair for pair in found if len(pair.split()) == 2))[:MOST_PAIRS]


class _SceneLabeller:
    """An image classifier whose classes are places or pairs, or a vision-language model."""

    def __init__(self, name: str, settings: Mapping[str, Any]) -> None:
        self.model = model = load_part(name, settings)
        inputs = model.info.inputs
        if model.trains_by_default or (inputs is not None and "image" not in inputs):
            raise ModelError(f"{name} can't name a scene: that takes a trained model of images.")
        self._writes = model.info.output == "text"
        classes = () if self._writes else declared_classes(model.info, name)
        reader = TextReader if self._writes else OutputReader
        self._reader = reader(name, classes, {Labels.name: classes})
        self._names = _named(model.instance, classes, name)
        self.identity = fingerprint(model.identity(), QUESTIONS)
        opened = sorted(watch.files().values()) if (watch := active_watch()) else []
        self._key = fingerprint(model.identity(), model.further_identity(), opened, QUESTIONS)

    def name(self, asked: str, picture: Pixels) -> list[str]:
        """Each picture is shown once, whatever the number of folds and seeds."""
        key = fingerprint(self._key, asked, picture.shape, digest_bytes(picture.tobytes()))
        if self.model.weights_are_known:
            return cached("scenes", key, lambda: self._ask(asked, picture))
        if key not in _REMEMBERED:
            _REMEMBERED[key] = self._ask(asked, picture)
        return _REMEMBERED[key]

    def _ask(self, asked: str, picture: Pixels) -> list[str]:
        inputs: dict[str, Source] = {"image": InMemory(picture), "question": Text(QUESTIONS[asked])}
        with reporting(self.model.name, IncompleteError, f"Check --set {asked}_model."):
            output = self.model.instance.predict([Sample(Record(asked, Target(), inputs))])
        [answer] = self._reader.read(output, ["a scene"])
        if self._writes:
            return [] if answer.ending == "refused" else read_reply(asked, answer.answer or "")
        if answer.scores is None:
            return [one["value"] for one in answer.answers.values()]
        ranked = sorted(zip(answer.scores, self._names, strict=True), key=lambda pair: -pair[0])
        return [name for _, name in ranked[: 1 if asked == "place" else MOST_PAIRS]]


class _BuiltIn:
    """The image-text model over our own words. One look at a picture answers both questions."""

    def __init__(self, name: str) -> None:
        loaded = load_part(SceneNamer, {"name": name})
        self.model = replace(loaded, name=f"zero-shot:{name}")
        self._namer = cast(SceneNamer, loaded.instance)
        self.identity = fingerprint(self._namer.version, RULES)

    def name(self, asked: str, picture: Pixels) -> list[str]:
        key = fingerprint(self.identity, picture.shape, digest_bytes(picture.tobytes()))
        return cached("scenes", key, lambda: sure_names(self._namer.logits(picture)))[asked]


def _named(model: Any, classes: tuple[str, ...], name: str) -> list[str]:
    """The adapters number ImageNet's classes, as two of them share a name. Here that's no harm."""
    names = list(classes)
    if classes[:1] == ("output 0",):
        if isinstance(model, TransformersClassifier):
            network: Any = model.network
            names = [label for _, label in sorted(network.classifier.config.id2label.items())]
        elif isinstance(model, TimmClassifier) and (known := _imagenet_names(model.network)):
            names = known
        else:
            raise ModelError(
                f"{name} has no names for its outputs. List them as `classes` in "
                "--set place_settings or pairs_settings."
            )
    return [label.partition(",")[0].replace("_", " ") for label in names]


def _imagenet_names(network: Any) -> list[str]:
    from timm.data.imagenet_info import ImageNetInfo, infer_imagenet_subset

    # timm goes by the number of classes alone, so the weights' own tag must agree.
    tag, subset = network.pretrained_cfg.get("tag") or "", infer_imagenet_subset(network)
    if not subset or not re.search(r"in\d+k", tag):
        return []
    info: Any = ImageNetInfo(subset)
    return [info.index_to_description(index) for index in range(info.num_classes())]


class Scenes:
    """Finds a sample's scene: in its metadata, else by the models that SCENE_SETTINGS name."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._labellers: dict[str, _SceneLabeller | _BuiltIn] = {}
        loaded: dict[str, _SceneLabeller] = {}
        for asked in QUESTIONS:
            name, own = settings.get(f"{asked}_model"), settings.get(f"{asked}_settings") or {}
            if not isinstance(own, Mapping):
                raise OptionError(
                    f"--set {asked}_settings takes a JSON object, as in '{{\"max_tokens\": 20}}'."
                )
            if name:
                key = fingerprint(name, own)
                self._labellers[asked] = loaded[key] = loaded.get(key) or _SceneLabeller(
                    str(name), own
                )
        wanted = settings.get("scenes")
        self._built_in = [asked for asked in QUESTIONS if wanted and asked not in self._labellers]
        if self._built_in:
            labeller = _BuiltIn(MODEL if wanted is True else str(wanted))
            self._labellers |= dict.fromkeys(self._built_in, labeller)
        models = {asked: labeller.model for asked, labeller in self._labellers.items()}
        self.inputs = ["context"] if models else []
        self.identity = {asked: labeller.identity for asked, labeller in self._labellers.items()}
        self.choices = {f"{asked}_model": model.name for asked, model in models.items()}
        self.weights_are_known = all(model.weights_are_known for model in models.values())
        places = (model.info.destination for model in models.values())
        self.destination = ", ".join(dict.fromkeys(["this machine", *places]))

    def of(self, sample: Sample, *, with_pairs: bool = True) -> Scene:
        given = sample.metadata
        place, place_by = tidy(given.get("place")), None
        pairs = [pair for text in re.split("[,;|]", given.get("pairs", "")) if (pair := tidy(text))]
        pairs_by = None
        if not place and (named := self._ask("place", sample)):
            place, place_by = named[0], self.choices["place_model"]
        if with_pairs and not pairs and (pairs := self._ask("pairs", sample)):
            pairs_by = self.choices["pairs_model"]
        named_now = {"place": place, "pairs": pairs or not with_pairs}
        unsure = [asked for asked in self._built_in if not named_now[asked]]
        unknown = tuple(unsure) if unsure and sample.context is not None else ()
        return Scene(place, place_by, tuple(pairs), pairs_by, time_slot(given.get("time")), unknown)

    def _ask(self, asked: str, sample: Sample) -> list[str]:
        """The context is the whole frame, where `image` may be only the person's box."""
        picture = sample.context if asked in self._labellers else None
        return [] if picture is None else self._labellers[asked].name(asked, picture)
