"""Two networks by other authors, which read the weight files that those authors publish."""

import json
import math
from pathlib import Path

import h5py
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from affectbench import ImageSpec, InputError
from affectbench.extend_torch import TorchClassifier
from affectbench.store.downloads import has_checksum

DATA = Path(__file__).parent / "data"
XCEPTION = "fer2013_mini_XCEPTION.102-0.66.hdf5"
SHARD, MANIFEST = "face_expression_model-shard1", "face_expression_model-weights_manifest.json"
SHA256 = {
    XCEPTION: "59534287fdfb125e30a94400296c25ea9f5d706fca93dd8adbbbed916799ea0e",
    SHARD: "9a9840f2cf1f4c7eab95f197512569345c00d2426754d4608b92af30e0300f3d",
    MANIFEST: "960cbe959fe0328965dd18662d839f197df6e27607da4f726cd0c826e47fc936",
}


def published(name: str) -> Path:
    path = DATA / name
    if not (path.is_file() and has_checksum(path, SHA256[name])):
        raise InputError(f"{path} is missing or is another file. docs/results.md links to it.")
    return path


def convolution(kernel, bias=None, *, stride=1, padding=0, depthwise=False) -> nn.Conv2d:
    """TensorFlow keeps a kernel as height × width × inputs × outputs."""
    weight = torch.tensor(kernel).permute((2, 3, 0, 1) if depthwise else (3, 2, 0, 1))
    outputs, inputs, size, _ = weight.shape
    groups = outputs if depthwise else 1
    layer = nn.Conv2d(
        inputs * groups, outputs, size, stride, padding, groups=groups, bias=bias is not None
    )
    biases = {} if bias is None else {"bias": torch.tensor(bias)}
    layer.load_state_dict({"weight": weight, **biases})
    return layer


def separable(depthwise, pointwise, bias=None, *, stride=1, padding=1) -> list[nn.Module]:
    first = convolution(depthwise, stride=stride, padding=padding, depthwise=True)
    return [first, convolution(pointwise, bias)]


class Residual(nn.Module):
    def __init__(self, main: list[nn.Module], shortcut: list[nn.Module]) -> None:
        super().__init__()
        self.main, self.shortcut = nn.Sequential(*main), nn.Sequential(*shortcut)

    def forward(self, maps):
        return self.main(maps) + self.shortcut(maps)


class Dense(nn.Module):
    """Each layer reads the sum of all the layers before it."""

    def __init__(self, first: list[nn.Module], others: list[list[nn.Module]]) -> None:
        super().__init__()
        self.first = nn.Sequential(*first, nn.ReLU())
        self.others = nn.ModuleList(nn.Sequential(*layers) for layers in others)

    def forward(self, maps):
        # On an even side, TensorFlow pads a strided layer at the far edges only.
        total = self.first(functional.pad(maps, (0, 1, 0, 1)))
        for layer in self.others:
            total = total + layer(total.relu())
        return total.relu()


class MiniXception(TorchClassifier):
    """Arriaga, Valdenegro-Toro and Plöger 2017."""

    pretrained = True
    input = ImageSpec((64, 64), "gray", mean=(0.5,), std=(0.5,))
    # Its authors' script keeps the epoch that is best on the last fifth: both test parts.
    trained_on = ("fer2013:train", "fer2013:public_test", "fer2013:private_test")

    def __init__(self, **settings) -> None:
        super().__init__(**settings)
        self.files = [published(XCEPTION)]
        with h5py.File(self.files[0]) as file:
            network = self._from_keras(file["model_weights"])
        self.use(network, ["angry", "disgust", "fear", "happy", "sad", "surprise", "neutral"])

    @staticmethod
    def _from_keras(stored: h5py.Group) -> nn.Module:
        def read(layer, *keys):
            return [stored[f"{layer}/{layer}_1/{key}:0"][()] for key in keys]

        def plain(number, **options):
            return convolution(*read(f"conv2d_{number}", "kernel"), **options)

        def split(number):
            kernels = read(f"separable_conv2d_{number}", "depthwise_kernel", "pointwise_kernel")
            return separable(*kernels)

        def norm(number):
            keys = ("gamma", "beta", "moving_mean", "moving_variance")
            values = list(map(torch.tensor, read(f"batch_normalization_{number}", *keys)))
            layer = nn.BatchNorm2d(len(values[0]), eps=1e-3)
            layer.weight.data, layer.bias.data, layer.running_mean, layer.running_var = values
            return layer

        layers = [plain(1), norm(1), nn.ReLU(), plain(2), norm(2), nn.ReLU()]
        for block, side in enumerate((60, 30, 15, 8)):
            main = [*split(2 * block + 1), norm(3 * block + 4), nn.ReLU()]
            main += [*split(2 * block + 2), norm(3 * block + 5)]
            # This is TensorFlow's "same" pooling, for an odd and for an even side.
            main += [nn.MaxPool2d(3, 2, padding=side % 2, ceil_mode=True)]
            layers.append(Residual(main, [plain(block + 3, stride=2), norm(3 * block + 3)]))
        head = convolution(*read("conv2d_7", "kernel", "bias"), padding=1)
        return nn.Sequential(*layers, head, nn.AdaptiveAvgPool2d(1), nn.Flatten())


class FaceApi(TorchClassifier):
    """The expression network of face-api.js, by Vincent Mühler."""

    pretrained = True
    input = ImageSpec((112, 112), "rgb", mean=(0.481498, 0.458827, 0.409012), std=(1.0,))

    def __init__(self, **settings) -> None:
        super().__init__(**settings)
        self.files = [published(MANIFEST), published(SHARD)]
        network = self._from_weights(self._read_weights(*self.files))
        self.use(network, ["neutral", "happy", "sad", "angry", "fearful", "disgusted", "surprised"])

    @staticmethod
    def _read_weights(manifest: Path, shard: Path) -> dict[str, np.ndarray]:
        weights = {}
        with shard.open("rb") as file:
            for entry in json.loads(manifest.read_bytes())[0]["weights"]:
                stored = entry.get("quantization", {"dtype": entry["dtype"], "scale": 1, "min": 0})
                values = np.fromfile(file, stored["dtype"], math.prod(entry["shape"]))
                values = values * float(stored["scale"]) + stored["min"]
                weights[entry["name"]] = values.astype(np.float32).reshape(entry["shape"])
        return weights

    @staticmethod
    def _from_weights(weights: dict[str, np.ndarray]) -> nn.Module:
        def layer(name, **options):
            bias = weights[f"{name}/bias"]
            if f"{name}/filters" in weights:
                return [convolution(weights[f"{name}/filters"], bias, **options)]
            kernels = weights[f"{name}/depthwise_filter"], weights[f"{name}/pointwise_filter"]
            return separable(*kernels, bias, **options)

        blocks = [
            Dense(
                layer(f"dense{block}/conv0", stride=2, padding=0),
                [layer(f"dense{block}/conv{number}") for number in (1, 2, 3)],
            )
            for block in range(4)
        ]
        head = convolution(weights["fc/weights"][None, None], weights["fc/bias"])
        return nn.Sequential(*blocks, nn.AdaptiveAvgPool2d(1), head, nn.Flatten())
