"""An nn.Module as a model: it trains on the one loop, predicts on the fast path, and explains."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import TypeAdapter
from safetensors.torch import save
from torch import nn

from affectbench.core.emotions import resolve
from affectbench.core.errors import (
    ModelError,
    NoHeatMapError,
    NotFoundError,
    OptionError,
)
from affectbench.core.hashing import digest_file
from affectbench.core.image_spec import GRAY_48, ImageSpec
from affectbench.core.model import FitContext
from affectbench.core.parallel import is_ours
from affectbench.core.samples import Sample
from affectbench.models.torch.onnx_export import to_onnx
from affectbench.networks.compact import compact
from affectbench.networks.grad_cam import deepest_map, grad_cam
from affectbench.networks.inference import Probabilities, with_folded_batch_norm
from affectbench.networks.weights import (
    cpu_copies,
    head_input,
    load_weights,
    mark_head,
    read_weights,
    replace_head,
)
from affectbench.preprocess.images import normalised, resized_batch
from affectbench.store import migrate
from affectbench.store.files import read_json, write_json
from affectbench.training import loop
from affectbench.training.devices import (
    computing_in,
    fastest_training_precision,
    find_device,
    memory_format,
)
from affectbench.training.feeds import Feed, PreparedSamples, pinned_arrays
from affectbench.training.image_feed import ImageFeed
from affectbench.training.objectives import activation
from affectbench.training.probe import PROBE_DEFAULTS, fit_probe
from affectbench.training.recipe import PLAIN_ONLY, Recipe
from affectbench.training.stage import Stage
from affectbench.training.supervised import Supervised

WEIGHTS_FILE, DESCRIPTION_FILE = "weights.safetensors", "network.json"
SHOWN_DIGITS = 12  # Of a digest of weights.
_INT8_BATCH = 8  # More images push the activations out of the cache.
_VIEWS = {1: "the image", 2: "the image and its mirror", 4: "the image, its mirror, both zoomed"}


class TorchClassifier:
    """A PyTorch network as a model. Subclass it with `build` to train a network of your own.

    `recipe` holds the default settings. With `input` left as None, the network gets the
    benchmark's input.
    """

    recipe = Recipe()
    input: ImageSpec | None = None
    classes: tuple[str, ...] = ()
    answer_kinds: tuple[str, ...] = ()
    output = "probabilities"
    pretrained = False
    files: Sequence[Path] | None = ()
    # The checkpoint that training starts from. A loaded model no longer needs it.
    _start_file: Path | None = None
    _convolves_in_3d = False
    # Attributes that are saved with the weights, so that those keep their network and input.
    _built_with: tuple[str, ...] = ()

    def __init__(self, device: str = "auto", **settings: Any) -> None:
        self.device = find_device(device)
        probes = self.recipe.changed(settings).freeze and settings.get("freeze")
        self.recipe = self.recipe.changed((PROBE_DEFAULTS if probes else {}) | settings)
        self.resolved: dict[str, str] = {}
        if self.recipe.training_precision == "auto":
            fastest = fastest_training_precision(self.device, in_3d=self._convolves_in_3d)
            self.resolved = {"training_precision": fastest}
            self.recipe = self.recipe.changed(self.resolved)
        if self.recipe.views > 1 or self.recipe.precision == "int8":
            self._need_images("--set views or precision=int8")
        self._check_plain_settings()
        self.network: nn.Module | None = None
        self._engine: Any = None

    def _check_plain_settings(self) -> None:
        given = [key for key in PLAIN_ONLY if getattr(self.recipe, key)]
        own_stages = type(self).stages is not TorchClassifier.stages
        if given and (own_stages or not self._takes_one_image):
            raise OptionError(
                f"--set {given[0]} is for networks that take one image and train in the plain "
                "stage, and this one doesn't. Drop it."
            )
        if self.recipe.freeze and given != ["freeze"]:
            raise OptionError("--set freeze=true goes with neither mixup nor backbone_rate.")

    def build(self, classes: int) -> nn.Module:
        """An untrained network that maps a batch of images to `classes` logits."""
        raise ModelError(f"{type(self).__name__} must define build(self, classes).")

    def stages(self, train: Sequence[Sample], adapt: Sequence[Sample]) -> list[Callable[[], Stage]]:
        """Override it for another loss, or for several stages."""
        given = train, self.classes, self.feed, self.recipe, self.answer_kinds
        return [partial(Supervised, self._network, *given)]

    @property
    def feed(self) -> Feed:
        """Override it for a network that takes something other than one image."""
        return ImageFeed(self._spec)

    @property
    def inputs(self) -> Sequence[str] | None:
        """The inputs that `feed` reads. None stands for all that the benchmark gives."""
        return ("image",) if self._takes_one_image else None

    @property
    def _takes_one_image(self) -> bool:
        return type(self).feed is TorchClassifier.feed

    @property
    def adapts(self) -> bool:
        """Whether training uses the unlabelled target. The plain stage does not."""
        return type(self).stages is not TorchClassifier.stages

    @property
    def settings(self) -> dict[str, Any]:
        return self.recipe.model_dump()

    @property
    def choices(self) -> dict[str, str]:
        return {"precision": self.recipe.precision, "views": _VIEWS[self.recipe.views]}

    @property
    def validation_share(self) -> float:
        return self.recipe.validation_share

    @property
    def takes_benchmark_input(self) -> bool:
        return self.input is None

    @property
    def needs_calibration(self) -> bool:
        return self.recipe.precision == "int8" and self._engine is None

    @property
    def thread_safe(self) -> bool:
        return self.recipe.precision == "int8"

    @property
    def _network(self) -> nn.Module:
        if self.network is None:
            raise ModelError(f"{type(self).__name__} has no weights yet. Train it with `run`.")
        return self.network

    @property
    def _spec(self) -> ImageSpec:
        assert self.input is not None
        return self.input

    def use(self, network: nn.Module, classes: Sequence[str]) -> None:
        """Take a network whose outputs are `classes`."""
        placed: Any = network.to(self.device)
        if all(weight.ndim < 5 for weight in network.parameters()):
            placed = placed.to(memory_format=memory_format(self.device))
        self.network, self.classes, self._engine = placed.eval(), tuple(classes), None

    def _use_for(self, classes: Sequence[str]) -> None:
        """Have a network with these outputs: a new one, or the present one under a new head."""
        if self.network is None:
            self.use(self.build(len(classes)), classes)
            return
        if (own := [resolve(name, classes) for name in self.classes]) != list(classes):
            self._mark_head()
            replace_head(self.network, own, classes)
        self.use(self.network, classes)

    def _mark_head(self) -> None:
        if self._takes_one_image:
            shape = (2, self._spec.channels, *self._spec.size)
            blank = partial(torch.zeros, shape, device=self.device)
            mark_head(self._network, len(self.classes), blank)

    def _give_first_weights(self, train: Sequence[Sample]) -> None:
        """Runs once before a new network trains: not on fine-tuning, nor on loading."""

    def _start_digest(self) -> str:
        assert self._start_file
        if not self._start_file.is_file():
            raise NotFoundError(f"--set weights={self._start_file} is no file. Check the path.")
        return digest_file(self._start_file)[:SHOWN_DIGITS]

    def fit(
        self,
        train: Sequence[Sample],
        validation: Sequence[Sample],
        adapt: Sequence[Sample],
        context: FitContext,
    ) -> None:
        torch.manual_seed(context.seed)
        self.input = self.input or context.input
        is_new = self.network is None
        if is_new and self.recipe.freeze and is_ours(self.build):
            raise OptionError("--set freeze=true would keep random weights. Use a trained model.")
        self._use_for(context.classes)
        self.answer_kinds = tuple(kind.name for kind in context.answer_kinds)
        if is_new:
            self._give_first_weights(train)
        if self.recipe.freeze or self.recipe.backbone_rate:
            self._mark_head()
        if self.recipe.freeze:
            fit_probe(self._network, self.feed, train, self.recipe, context)
            return
        loop.train(
            self._network,
            self.stages(train, adapt),
            lambda: partial(self._predict_with, self._folded(), "fp32"),
            context,
        )

    def _need_images(self, what: str) -> None:
        if not self._takes_one_image:
            raise ModelError(f"{what} is for networks that take one image, and this one doesn't.")

    def _folded(self) -> nn.Module:
        squash = activation(self.classes, self.answer_kinds)
        if not self._takes_one_image:
            return Probabilities(self._network, 1, squash).eval()
        network = with_folded_batch_norm(self._network)
        folded: Any = Probabilities(network, self.recipe.views, squash)
        return folded.to(memory_format=memory_format(self.device)).eval()  # type: ignore[no-any-return]

    def prepare_ahead(self, samples: Sequence[Sample]) -> Sequence[Sample]:
        """Resize and stack a batch on a loader's thread, if `predict` is known to use that."""
        if not (is_ours(self.predict) and self.feed.thread_safe) or self.recipe.precision == "int8":
            return samples
        batch = PreparedSamples(samples)
        batch.owner, batch.arrays = self, pinned_arrays(self.feed.stacked(samples), self.device)
        return batch

    def _fed(self, samples: Sequence[Sample]) -> Any:
        ready = isinstance(samples, PreparedSamples) and samples.owner is self and samples.arrays
        return self.feed.network_input(ready or self.feed.stacked(samples), self.device, None)

    def _predict_with(self, network: nn.Module, precision: str, samples: Sequence[Sample]) -> Any:
        with torch.inference_mode(), computing_in(precision, self.device):
            return network(self._fed(samples)).cpu().numpy()

    def predict(self, samples: Sequence[Sample]) -> Any:
        if self.needs_calibration:
            raise ModelError(
                "int8 needs training images to calibrate on, and there are none here. Make an "
                "int8 model once with `affectbench convert MODEL --calibrate FOLDER`."
            )
        if self.recipe.precision == "int8":
            images = normalised(resized_batch((s.image for s in samples), self._spec), self._spec)
            parts = np.split(images, range(_INT8_BATCH, len(images), _INT8_BATCH))
            return np.concatenate([self._engine.run(None, {"images": p})[0] for p in parts])
        self._engine = self._engine or self._folded()
        return self._predict_with(self._engine, self.recipe.precision, samples)

    def embed_samples(self, samples: Sequence[Sample]) -> Any:
        """What the last layer gets for each sample, without further views."""
        self._mark_head()
        network = self._network.eval()
        return head_input(network, len(self.classes), lambda: network(self._fed(samples)))

    def calibrate(self, samples: Sequence[Sample]) -> None:
        from affectbench.preprocess.onnx_sessions import open_session

        self._engine = open_session(self.to_onnx(samples))

    def to_onnx(self, calibration: Sequence[Sample] = ()) -> bytes:
        """With calibration samples, the graph computes in int8."""
        self._need_images("ONNX export")
        examples = self._fed(calibration).cpu() if calibration else None
        return to_onnx(self._folded().cpu(), self._spec, examples)

    def explained_layer(self, network: nn.Module) -> nn.Module:
        return deepest_map(network)

    def explain(self, samples: Sequence[Sample], classes: Sequence[int]) -> NDArray[Any]:
        """A Grad-CAM map for each sample and the class at that position."""
        if not self._takes_one_image:
            raise NoHeatMapError("Grad-CAM is for networks that take one image.")
        layer = self.explained_layer(self._network)
        return grad_cam(self._network, layer, self._fed(samples), classes).cpu().numpy()

    def save(self, folder: Path) -> None:
        (folder / WEIGHTS_FILE).write_bytes(save(cpu_copies(self._network.state_dict())))
        kept = {
            name: getattr(self, name) for name in ("classes", "answer_kinds", *self._built_with)
        }
        write_json(folder / DESCRIPTION_FILE, kept | self._description())

    def load(self, folder: Path) -> None:
        description = migrate.network_description(read_json(folder / DESCRIPTION_FILE))
        self._start_file, self.answer_kinds = None, tuple(description["answer_kinds"])
        vars(self).update({name: description[name] for name in self._built_with})
        self._read_description(description, folder)
        if len(description["classes"]) == len(self.classes):
            self.classes = tuple(description["classes"])  # The weights bring their own head.
        self._use_for(description["classes"])
        load_weights(self._network, read_weights(folder / WEIGHTS_FILE), str(folder / WEIGHTS_FILE))

    def _description(self) -> dict[str, Any]:
        """What is saved beside the weights and classes, to build and feed the network again."""
        return {"input": asdict(self._spec)}

    def _read_description(self, description: dict[str, Any], folder: Path) -> None:
        self.input = TypeAdapter(ImageSpec).validate_python(description["input"])


_MOST_WIDTH = 8


class Compact(TorchClassifier):
    """Ours. docs/results.md gives its score."""

    input = GRAY_48
    recipe = Recipe(
        epochs=36,
        batch_size=128,
        optimizer="muon",
        learning_rate=0.02,
        weight_decay=0.05,
        schedule="trapezoid",
        validation_share=0.04,
        label_smoothing=0.1,
        warp=1.2,
        light=1.0,
        erase=0.4,
        views=4,
    )

    width = 1.0

    def __init__(self, device: str = "auto", width: float | None = None, **settings: Any) -> None:
        super().__init__(device, **settings)
        if width is not None:
            if type(width) not in (int, float) or not 0 < width <= _MOST_WIDTH:
                raise OptionError(f"--set width takes a number above 0, up to {_MOST_WIDTH}.")
            self.width = width

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | ({} if self.width == 1 else {"width": self.width})

    def build(self, classes: int) -> nn.Module:
        return compact(classes, self.width)
