"""Places and adjective-noun pairs from an image-text model, or nothing where it is unsure."""

from typing import Any

import numpy as np
import torch

from affectbench.core.errors import OptionError
from affectbench.core.hashing import fingerprint
from affectbench.core.model import InMemory
from affectbench.core.records import Record, Target
from affectbench.core.samples import Pixels, Sample
from affectbench.media.images import opencv
from affectbench.models.torch.zero_shot import ZeroShot
from affectbench.networks.weights import weights_digest
from affectbench.store.cache import cached_arrays

# Our own words for places, and for things with the adjectives that tell them apart.
PLACES = (
    *("living room", "kitchen", "bedroom", "bathroom", "office", "classroom", "meeting room"),
    *("corridor", "hospital", "library", "shop", "restaurant", "bar", "theatre", "gym"),
    *("garage", "factory", "laboratory", "television studio", "church", "temple", "museum"),
    *("station", "airport", "car interior", "bus interior", "street", "town square", "car park"),
    *("campus", "market", "building site", "launch site", "harbour", "stadium", "playground"),
    *("park", "garden", "field", "forest", "mountain range", "beach", "lakeside", "desert"),
)
# A picture that shows no place needs something else to match.
NO_PLACE = (
    "a portrait in front of a plain backdrop",
    "a person in front of a green screen",
    "an official portrait with a flag",
    "a close-up of an object",
    "a close-up of an animal",
    "a close-up of a plant",
    "a close-up of food or drink",
    "a texture",
    "a page of text",
    "a drawing",
    "a scientific image",
    "an aerial view",
)
THINGS = {
    "backdrop": ("green", "blue", "white", "grey", "black"),
    "wall": ("bare", "painted", "brick"),
    "room": ("tidy", "cluttered"),
    "table": ("wooden", "laid"),
    "shelves": ("full", "empty"),
    "sofa": ("soft", "worn"),
    "bed": ("tidy", "unmade"),
    "lights": ("bright", "dim"),
    "flag": ("striped", "tricolour"),
    "cup": ("full", "empty"),
    "food": ("fresh", "cooked"),
    "crowd": ("cheering", "angry", "seated"),
    "street": ("busy", "empty", "wet"),
    "building": ("old", "modern", "ruined"),
    "tower": ("ornate", "steel"),
    "car": ("parked", "moving", "wrecked"),
    "motorcycle": ("parked", "moving"),
    "sky": ("blue", "cloudy", "dark"),
    "grass": ("green", "dry"),
    "trees": ("leafy", "bare"),
    "flower": ("blooming", "wilted"),
    "water": ("calm", "rough"),
    "ground": ("snowy", "sandy", "stony"),
    "fire": ("small", "raging"),
    "dog": ("calm", "playful"),
    "cat": ("alert", "sleeping"),
}


MODEL = "google/siglip-base-patch16-224"
MOST_PAIRS = 3
# The least share among rivals, and the least chance that SigLIP gives a text by itself.
_LEAST_PLACE_SHARE, _LEAST_ADJECTIVE_SHARE, _LEAST_CHANCE = 0.6, 0.7, 0.02
_PAIRS = [f"{adjective} {noun}" for noun, adjectives in THINGS.items() for adjective in adjectives]
PROMPTS = {
    **{place: f"a photo taken in a {place}." for place in PLACES},
    **{other: f"{other}." for other in NO_PLACE},
    **{pair: f"a photo with {pair}." for pair in _PAIRS},
}
RULES = fingerprint(PROMPTS, _LEAST_PLACE_SHARE, _LEAST_ADJECTIVE_SHARE, _LEAST_CHANCE)


def sure_names(logits: dict[str, float]) -> dict[str, list[str]]:
    """The `place` and the `pairs`, from SigLIP's logit for each of the PROMPTS."""

    def winner(rivals: list[str], least_share: float) -> list[str]:
        own = torch.tensor([logits[name] for name in rivals]).float()
        best = int(own.argmax())
        sure = own.softmax(0)[best] >= least_share and own[best].sigmoid() >= _LEAST_CHANCE
        return [rivals[best]] if sure else []

    places = winner([*PLACES, *NO_PLACE], _LEAST_PLACE_SHARE)
    pairs = [
        pair
        for noun, adjectives in THINGS.items()
        for pair in winner([f"{word} {noun}" for word in adjectives], _LEAST_ADJECTIVE_SHARE)
    ]
    return {
        "place": [place for place in places if place in PLACES],
        "pairs": sorted(pairs, key=lambda pair: -logits[pair])[:MOST_PAIRS],
    }


def _filled_in(context: Pixels) -> Pixels:
    """The person is black in a context, which the model would take for darkness."""
    cv2 = opencv()
    black = np.asarray(~context.any(axis=2), np.uint8)
    return np.asarray(cv2.inpaint(context, black, 3, cv2.INPAINT_TELEA), np.uint8)


class SceneNamer(ZeroShot):
    def __init__(self, name: str = MODEL) -> None:
        super().__init__(name, prompts=PROMPTS)
        network: Any = self._network
        if not hasattr(network.towers, "logit_bias"):
            raise OptionError(f"--set scenes takes true or a copy of {MODEL}, and {name} is none.")
        self._bias = network.towers.logit_bias.item()

    def _embedded(self, towers: Any, tokenizer: Any) -> torch.Tensor:
        """Cached, because the texts take far longer than a picture."""
        embed, key = super()._embedded, fingerprint(weights_digest(towers), PROMPTS)
        found = cached_arrays("scenes", key, lambda: {"texts": embed(towers, tokenizer).numpy()})
        return torch.from_numpy(found["texts"])

    def logits(self, picture: Pixels) -> dict[str, float]:
        sample = Sample(Record("scene", Target(), {"image": InMemory(_filled_in(picture))}))
        [row] = self._predict_with(self._network, "fp32", [sample]) + self._bias
        return dict(zip(PROMPTS, row.tolist(), strict=True))
