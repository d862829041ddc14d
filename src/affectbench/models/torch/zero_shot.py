"""`zero-shot:NAME`: an image-text model, such as SigLIP or CLIP, against prompts per class."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from affectbench.core.emotions import BASIC_SEVEN, resolve
from affectbench.core.errors import (
    LimitError,
    ModelError,
    NotFoundError,
    OptionError,
    some,
)
from affectbench.models.model_file import read_toml
from affectbench.models.torch.hub import HubClassifier, Repository, processor_spec

TEMPLATE = "a photo of a person who looks {}."
_ADJECTIVES = {
    "anger": "angry",
    "contempt": "contemptuous",
    "disgust": "disgusted",
    "fear": "afraid",
    "happiness": "happy",
    "sadness": "sad",
    "surprise": "surprised",
}


def _embedding(features: Any) -> torch.Tensor:
    """Of unit length. Newer versions of transformers wrap the features in a record."""
    return functional.normalize(getattr(features, "pooler_output", features), dim=-1)


class _Similarities(nn.Module):
    """The prompts' embeddings are the weights of a last layer, so it trains like any other."""

    def __init__(self, towers: Any, prompts: torch.Tensor) -> None:
        super().__init__()
        self.towers, self.head = towers, nn.Linear(prompts.shape[1], len(prompts), bias=False)
        self.head.weight = nn.Parameter(prompts)

    def forward(self, images: torch.Tensor) -> Any:
        return self.head(_embedding(self.towers.get_image_features(pixel_values=images)))


class ZeroShot(HubClassifier):
    """`prompts` is a TOML file or a dict with texts per class. Else `template` makes them."""

    def __init__(
        self,
        name: str,
        classes: str | Sequence[str] | None = None,
        template: str | None = None,
        prompts: str | Path | Mapping[str, Any] | None = None,
        revision: str | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(**settings)
        if prompts is not None and (classes, template) != (None, None):
            raise OptionError(
                "--set prompts names the classes and texts. Drop classes and template."
            )
        self._prompts = _filled(template, classes) if prompts is None else _read_prompts(prompts)
        if len(self._prompts) < 2:
            raise ModelError("A zero-shot model needs prompts for two different classes or more.")
        self._repository = repository = Repository.at(name, revision)
        import transformers

        towers, untrained = repository.network(transformers.AutoModel, dtype=torch.float32)
        if not all(hasattr(towers, part) for part in ("get_text_features", "logit_scale")):
            raise ModelError(
                f"{name} is no image-text model such as SigLIP or CLIP. Try hf:{name}."
            )
        if untrained:
            raise ModelError(f"{name} lacks these weights: {some(untrained)}. Check the name.")
        embedded = self._embedded(towers.eval(), repository.load(transformers.AutoTokenizer))
        del towers.text_model  # Half of the weights, and no longer needed.
        spec = processor_spec(repository.load(transformers.AutoImageProcessor), name)
        self._adopt(_Similarities(towers, embedded), list(self._prompts), spec, None, None)

    @torch.no_grad()
    def _embedded(self, towers: Any, tokenizer: Any) -> torch.Tensor:
        """A row per class: the mean of its prompts, at the model's own temperature."""
        length, rows = towers.config.text_config.max_position_embeddings, []
        for label, texts in self._prompts.items():
            # SigLIP reads its last position, so it needs the full padding that it trained with.
            tokens = tokenizer(texts, padding="max_length", max_length=length)
            if max(map(len, tokens["input_ids"])) > length:
                raise LimitError(f"A prompt for {label} has over {length} tokens. Shorten it.")
            features = towers.get_text_features(**tokens.convert_to_tensors("pt"))
            rows.append(_embedding(_embedding(features).mean(dim=0)))
        scaled: torch.Tensor = torch.stack(rows) * towers.logit_scale.exp()
        return scaled

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"prompts": self._prompts}

    @property
    def choices(self) -> dict[str, str]:
        each = (f'{name}: "' + '", "'.join(texts) + '"' for name, texts in self._prompts.items())
        return super().choices | self._repository.choices | {"prompts": " | ".join(each)}


def _filled(template: object, classes: str | Sequence[str] | None) -> dict[str, list[str]]:
    template = TEMPLATE if template is None else template
    if not (isinstance(template, str) and "{}" in template):
        raise OptionError(f"--set template needs {{}} where the class goes, as in '{TEMPLATE}'.")
    listed = classes.split(",") if isinstance(classes, str) else classes or BASIC_SEVEN
    names = (resolve(str(name).strip(), ()) for name in listed if str(name).strip())
    return {name: [template.replace("{}", _ADJECTIVES.get(name, name))] for name in names}


def _read_prompts(given: str | Path | Mapping[str, Any]) -> dict[str, list[str]]:
    form = 'Give each class a text or a list of texts, as in happy = ["a smiling face"].'
    origin = "--set prompts" if isinstance(given, Mapping) else str(given)
    if not isinstance(given, Mapping):
        if not (file := Path(origin).expanduser()).is_file():
            raise NotFoundError(f"--set prompts={origin} is no file. Name a TOML file. {form}")
        given = read_toml(file)
    prompts = {name: [texts] if isinstance(texts, str) else texts for name, texts in given.items()}
    for name, texts in prompts.items():
        if not (isinstance(texts, list) and texts and all(isinstance(t, str) and t for t in texts)):
            raise ModelError(f"{origin} has no usable prompt for '{name}'. {form}")
    return prompts
