"""`timm:NAME` and `hf:NAME`: models from a hub or a folder, with their own input."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import nn

from affectbench.core.errors import IdleOptionError, ModelError, OptionError, some
from affectbench.core.image_spec import ImageSpec
from affectbench.core.registry import require
from affectbench.models.lora import refuse_adapter_as_model
from affectbench.models.torch.classifier import TorchClassifier
from affectbench.networks.weights import head_name, timm_name, unloaded_weights, weights_digest
from affectbench.preprocess.images import normalised, resized_batch
from affectbench.synthetic import draw_face

# Resizing libraries round differently: on average by less than one grey level.
_MOST_MEAN_DIFFERENCE = 1 / 255
_INTERPOLATE = "interpolate_pos_encoding"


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
            raise OptionError(
                f"--set classes names {len(named)} classes, and the model has {len(labels)} "
                "outputs. Name each output, in order."
            )
        if size:
            spec = replace(spec, size=(size, size), center_crop=None, crop_mode="center")
        self.input = spec
        self.version = weights_digest(network)
        self.use(network, named or labels)


def _check_size(size: object) -> None:
    if size is not None and (type(size) is not int or size < 0):
        raise OptionError(f"--set size takes a whole number of pixels, not '{size}'.")


def _unnamed(outputs: int) -> list[str]:
    return [f"output {index}" for index in range(outputs)]


class TimmClassifier(HubClassifier):
    """A timm model. NAME is an architecture with its tag, a hub repository or a folder."""

    def __init__(
        self, name: str, classes: str | None = None, size: int | None = None, **settings: Any
    ) -> None:
        super().__init__(**settings)
        _check_size(size)
        require("torch", "timm")
        import timm

        network: Any = timm.create_model(timm_name(name), pretrained=True)
        config = network.pretrained_cfg
        if size and config.get("fixed_input_size") and {*config["input_size"][1:]} != {size}:
            # Only while it loads does timm fit a ViT's position embeddings to another size.
            network = timm.create_model(timm_name(name), pretrained=True, img_size=size)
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
        )
        if share := config.get("crop_pct"):
            spec = replace(spec, center_crop=share, crop_mode=config.get("crop_mode") or "center")
        labels = config.get("label_names") or _unnamed(network.num_classes)
        self._adopt(network, labels, spec, classes, size)


class _Logits(nn.Module):
    def __init__(self, classifier: nn.Module, resized: bool) -> None:
        super().__init__()
        self.classifier = classifier
        # A ViT takes another size only if it is told to interpolate its position embeddings.
        parts = classifier.modules() if resized else ()
        can = any(_INTERPOLATE in signature(part.forward).parameters for part in parts)
        self._options = {_INTERPOLATE: True} if can else {}

    def forward(self, images: torch.Tensor) -> Any:
        return self.classifier(pixel_values=images, **self._options).logits


class TransformersClassifier(HubClassifier):
    def __init__(
        self,
        name: str,
        classes: str | None = None,
        size: int | None = None,
        revision: str | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(**settings)
        _check_size(size)
        self._repository = Repository.at(name, revision)
        import transformers

        classifier, self._untrained = self._repository.network(
            transformers.AutoModelForImageClassification, dtype=torch.float32
        )
        labels = [label for _, label in sorted(classifier.config.id2label.items())]
        head = head_name(classifier, len(labels))
        if any(not key.startswith(f"{head}.") for key in self._untrained):
            self._refuse_untrained()
        if self._untrained:
            for weight in classifier.get_submodule(head).parameters():
                nn.init.zeros_(weight)
        if len(set(labels)) < len(labels):
            labels = _unnamed(len(labels))  # ImageNet has two cranes.
        spec = processor_spec(self._repository.load(transformers.AutoImageProcessor), name)
        resized = bool(size) and spec.size != (size, size)
        self._adopt(_Logits(classifier, resized), labels, spec, classes, size)

    @property
    def choices(self) -> dict[str, str]:
        return super().choices | self._repository.choices

    def _refuse_untrained(self) -> None:
        if self._untrained:
            raise ModelError(
                f"{self._repository.name} has these weights missing or in another shape, so they "
                f"would be random: {some(self._untrained)}. A missing head can be trained with "
                "--train."
            )

    def _use_for(self, classes: Sequence[str]) -> None:
        self._untrained = []
        super()._use_for(classes)

    def _folded(self) -> nn.Module:
        self._refuse_untrained()
        return super()._folded()


def processor_spec(processor: Any, name: str) -> ImageSpec:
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
    specs = [squashed, *(replace(squashed, center_crop=share) for share in shares if share)]
    if (squashed_to := processor.size.get("height") or 0) > height:
        specs.append(replace(squashed, center_crop=height / squashed_to, crop_mode="squash"))
    for spec in specs:
        ours = normalised(resized_batch([face], spec), spec)
        if np.abs(ours - theirs).mean() * min(spec.std) < _MOST_MEAN_DIFFERENCE:
            return spec
    raise ModelError(
        f"{name} prepares images in a way that an [input] section can't express. Wrap the model "
        "and its processor in a class with `predict`, and give it as --model FILE.py:Class."
    )


@dataclass(frozen=True)
class Repository:
    """A folder or a hub repository. `commit` is known only if the user named a revision."""

    name: str
    commit: str | None = None

    @classmethod
    def at(cls, name: str, revision: object) -> "Repository":
        """A branch or tag is looked up once, so that all parts come from one commit."""
        require("hf", "transformers")
        refuse_adapter_as_model(name)
        if revision is None:
            return cls(name)
        if not (isinstance(revision, str) and revision):
            raise OptionError(
                "--set revision takes a commit, tag or branch. Put one that looks like a number "
                "in double quotes, as in --set 'revision=\"1.0\"'."
            )
        if Path(name).is_dir():
            raise IdleOptionError(
                f"{name} is a folder and has no revisions. Leave out --set revision."
            )
        from transformers.utils.hub import cached_file

        # The hub's cache has a folder per commit.
        return cls(name, Path(str(cached_file(name, "config.json", revision=revision))).parent.name)

    @property
    def choices(self) -> dict[str, str]:
        return {"revision": self.commit} if self.commit else {}

    def load(self, part: Any, **options: Any) -> Any:
        """`part` is one of transformers' Auto classes. The repository's own code never runs."""
        pinned = {"revision": self.commit} if self.commit else {}
        return part.from_pretrained(self.name, trust_remote_code=False, **pinned, **options)

    def network(self, part: Any, **options: Any) -> tuple[Any, list[str]]:
        """The network, and the names of the weights that the repository did not supply."""
        network, report = self.load(
            part,
            output_loading_info=True,
            ignore_mismatched_sizes=True,
            # Otherwise transformers may download compiled layers, and compute with those.
            use_kernels=False,
            **options,
        )
        return network, unloaded_weights(report)
