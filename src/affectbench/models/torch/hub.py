"""`timm:NAME` and `hf:NAME`: image classifiers from a hub or a folder, with their own input."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import nn

from affectbench.core.errors import InputError, some
from affectbench.core.extras import require
from affectbench.core.image_spec import ImageSpec
from affectbench.models.torch.classifier import TorchClassifier
from affectbench.networks.weights import head_name, timm_name, unloaded_weights, weights_digest
from affectbench.preprocess.images import normalised, resized_batch
from affectbench.synthetic.faces import draw_face

# Resizing libraries round differently: on average by less than one grey level.
_MOST_MEAN_DIFFERENCE = 1 / 255


class HubClassifier(TorchClassifier):
    """A pretrained network that brings its own classes and input."""

    pretrained = True

    def _adopt(
        self,
        network: nn.Module,
        labels: Sequence[str],
        spec: ImageSpec,
        classes: str | Sequence[str] | None,
        size: int | None,
    ) -> None:
        named = classes.split(",") if isinstance(classes, str) else classes
        if named is not None and len(named) != len(labels):
            raise InputError(
                f"--set classes names {len(named)} classes, and the model has {len(labels)} "
                "outputs. Name each output, in order."
            )
        self.input = replace(spec, size=(size, size), center_crop=None) if size else spec
        self.version = weights_digest(network)
        self.use(network, named or labels)


def _unnamed(outputs: int) -> list[str]:
    return [f"output {index}" for index in range(outputs)]


class TimmClassifier(HubClassifier):
    """A timm model. NAME is an architecture with its tag, a hub repository or a folder."""

    def __init__(
        self, name: str, classes: str | None = None, size: int | None = None, **settings: Any
    ) -> None:
        super().__init__(**settings)
        require("torch", "timm")
        import timm

        network: Any = timm.create_model(timm_name(name), pretrained=True)
        config = network.pretrained_cfg
        if not network.num_classes:
            network.reset_classifier(1)  # A bare backbone: only fine-tuning gives it classes.
            nn.init.zeros_(network.get_classifier().weight)
            nn.init.zeros_(network.get_classifier().bias)
        spec = ImageSpec(
            tuple(config["input_size"][1:]),
            "gray" if config["input_size"][0] == 1 else "rgb",
            resize=config["interpolation"],
            mean=tuple(config["mean"]),
            std=tuple(config["std"]),
            center_crop=config.get("crop_pct"),
        )
        labels = config.get("label_names") or _unnamed(network.num_classes)
        self._adopt(network, labels, spec, classes, size)


class _Logits(nn.Module):
    def __init__(self, classifier: nn.Module) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, images: torch.Tensor) -> Any:
        return self.classifier(pixel_values=images).logits


class TransformersClassifier(HubClassifier):
    def __init__(
        self, name: str, classes: str | None = None, size: int | None = None, **settings: Any
    ) -> None:
        super().__init__(**settings)
        require("hf", "transformers")
        import transformers

        classifier, report = transformers.AutoModelForImageClassification.from_pretrained(
            name, output_loading_info=True, ignore_mismatched_sizes=True, dtype=torch.float32
        )
        labels = [label for _, label in sorted(classifier.config.id2label.items())]
        head = head_name(classifier, len(labels))
        self._untrained, self._origin = unloaded_weights(report), name
        if any(not key.startswith(f"{head}.") for key in self._untrained):
            self._refuse_untrained()
        if self._untrained:
            for weight in classifier.get_submodule(head).parameters():
                nn.init.zeros_(weight)
        if len(set(labels)) < len(labels):
            labels = _unnamed(len(labels))  # ImageNet has two cranes.
        spec = _spec_of(transformers.AutoImageProcessor.from_pretrained(name), name)
        self._adopt(_Logits(classifier), labels, spec, classes, size)

    def _refuse_untrained(self) -> None:
        if self._untrained:
            raise InputError(
                f"{self._origin} has these weights missing or in another shape, so they would be "
                f"random: {some(self._untrained)}. A missing head can be trained with --train."
            )

    def _use_for(self, classes: Sequence[str]) -> None:
        self._untrained = []
        super()._use_for(classes)

    def _folded(self) -> nn.Module:
        self._refuse_untrained()
        return super()._folded()


def _spec_of(processor: Any, name: str) -> ImageSpec:
    """The processor as an ImageSpec, so that training and ONNX can use it; checked against it."""
    face = draw_face("happiness", "probe", 0, size=160)[:, 16:-16]
    theirs = processor(Image.fromarray(face), return_tensors="pt")["pixel_values"].numpy()
    channels, height, width = theirs.shape[1:]
    scaled = getattr(processor, "do_normalize", False)
    mean, std = (processor.image_mean, processor.image_std) if scaled else (0.0, 1.0)
    resize: Any = Image.Resampling(int(processor.resample)).name.lower()
    squashed = ImageSpec(
        (height, width),
        "gray" if channels == 1 else "rgb",
        resize=resize,
        mean=tuple(np.atleast_1d(mean).tolist()),
        std=tuple(np.atleast_1d(std).tolist()),
    )
    shortest = processor.size.get("shortest_edge") or height
    shares = (getattr(processor, "crop_pct", None), min(1.0, height / shortest))
    for spec in (squashed, *(replace(squashed, center_crop=share) for share in shares if share)):
        ours = normalised(resized_batch([face], spec), spec)
        if np.abs(ours - theirs).mean() * min(spec.std) < _MOST_MEAN_DIFFERENCE:
            return spec
    raise InputError(
        f"{name} prepares images in a way that an [input] section can't express. Wrap the model "
        "and its processor in a class with `predict`; docs/models.md shows how."
    )
