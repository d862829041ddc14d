"""STEP's hybrid classifier (Bhattacharya et al. 2020) and CAER-Net-S (Lee et al. 2019).

docs/guides/whole-people.md lists how they depart from their papers.
"""

from collections.abc import Mapping, Sequence
from types import MappingProxyType

import torch
from torch import nn

from affectbench.core.image_spec import IMAGENET_MEAN, IMAGENET_STD, ImageSpec
from affectbench.networks.compact import conv_unit
from affectbench.suites.emersk.networks import MinMaxScaling, SpatialAttention, Stream, encoded
from affectbench.suites.emersk.skeletons import FEATURES, PARENTS
from affectbench.suites.emersk.stream_classifier import StreamClassifier, StreamRecipe

_TEMPORAL_KERNEL = 75
_CAER_WIDTH = 256


def _neighbourhoods() -> torch.Tensor:
    """3 × from × to: each joint itself, its neighbours, and apart from those the edges outwards.

    As in the authors' code, an edge leads outwards only from the root or a joint next to it.
    """
    joints = len(PARENTS)
    from_parent = torch.zeros(joints, joints)
    from_parent[list(PARENTS[1:]), list(range(1, joints))] = 1
    outwards = from_parent * (torch.tensor(PARENTS) <= 0)[:, None]
    kinds = torch.stack([torch.eye(joints), from_parent + from_parent.T - outwards, outwards])
    return kinds / kinds.sum(dim=(0, 1))


class GraphBlock(nn.Module):
    """A convolution over the skeleton's edges, then one over time."""

    edges: torch.Tensor

    def __init__(self, before: int, after: int, stride: int) -> None:
        super().__init__()
        self.register_buffer("edges", _neighbourhoods())
        self.importance = nn.Parameter(torch.ones_like(self.edges))
        self.spatial = nn.Conv2d(before, after * len(self.edges), 1)
        self.temporal = nn.Sequential(
            nn.BatchNorm2d(after),
            nn.ReLU(inplace=True),
            nn.Conv2d(after, after, (_TEMPORAL_KERNEL, 1), (stride, 1), (_TEMPORAL_KERNEL // 2, 0)),
            nn.BatchNorm2d(after),
        )
        self.shortcut = None
        if stride > 1:
            self.shortcut = nn.Sequential(
                nn.Conv2d(before, after, 1, (stride, 1)), nn.BatchNorm2d(after)
            )

    def forward(self, joints: torch.Tensor) -> torch.Tensor:
        messages = self.spatial(joints).unflatten(1, (len(self.edges), -1))
        gathered = torch.einsum("nkctv,kvw->nctw", messages, self.edges * self.importance)
        return torch.relu(self.temporal(gathered) + (self.shortcut(joints) if self.shortcut else 0))


class _StepGait(nn.Module):
    width = 64 + FEATURES

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(3 * len(PARENTS))
        self.blocks = nn.Sequential(
            GraphBlock(3, 32, 1), GraphBlock(32, 64, 2), GraphBlock(64, 64, 2)
        )
        self.scaling = MinMaxScaling(FEATURES)

    def forward(self, stream: Stream) -> torch.Tensor:
        """A short gait is repeated to the full length, so no padding is read."""
        joints, length = stream["values"], stream["length"]
        frames = torch.arange(joints.shape[1], device=joints.device) % length[:, None]
        joints = joints.take_along_dim(frames[:, :, None, None], dim=1)
        joints = self.norm(joints.flatten(2).transpose(1, 2)).unflatten(1, (len(PARENTS), 3))
        deep = self.blocks(joints.permute(0, 2, 3, 1)).mean(dim=(2, 3))
        return torch.cat([deep, self.scaling(stream["features"])], dim=1)


class StepNetwork(nn.Module):
    def __init__(self, classes: int, *, head_relu: bool = False) -> None:
        super().__init__()
        self.streams = nn.ModuleDict({"gait": _StepGait()})
        self.head = nn.Sequential(
            nn.BatchNorm1d(_StepGait.width),
            nn.Linear(_StepGait.width, 96),
            nn.ReLU() if head_relu else nn.Identity(),
            nn.Linear(96, classes),
        )

    def forward(self, batch: Mapping[str, Stream]) -> torch.Tensor:
        logits: torch.Tensor = self.head(
            encoded(self.streams["gait"], batch["gait"], _StepGait.width)
        )
        return logits


class _CaerEncoder(nn.Module):
    def __init__(self, *, attends: bool) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for before, after in ((3, 32), (32, 64), (64, 128), (128, _CAER_WIDTH)):
            layers += [*conv_unit(before, after), nn.MaxPool2d(2)]
        pool = [nn.AdaptiveAvgPool2d(1), nn.Flatten()]
        self.cnn = nn.Sequential(
            *layers,
            *conv_unit(_CAER_WIDTH, _CAER_WIDTH),
            *([SpatialAttention(_CAER_WIDTH)] if attends else pool),
        )
        self.importance = nn.Sequential(nn.Linear(_CAER_WIDTH, 128), nn.ReLU(), nn.Linear(128, 1))

    def forward(self, stream: Stream) -> torch.Tensor:
        features: torch.Tensor = self.cnn(stream["values"])
        return features


class CaerNetwork(nn.Module):
    """The streams share a weight of one between them. A missing one gets none of it."""

    def __init__(self, streams: Sequence[str], classes: int) -> None:
        super().__init__()
        self.streams = nn.ModuleDict({s: _CaerEncoder(attends=s == "context") for s in streams})
        self.head = nn.Sequential(
            nn.Linear(_CAER_WIDTH * len(streams), 128),
            nn.ReLU(),
            nn.Dropout(0.5),
            nn.Linear(128, classes),
        )

    def forward(self, batch: Mapping[str, Stream]) -> torch.Tensor:
        features, weights = [], []
        for name, module in self.streams.items():
            features.append(encoded(module, batch[name], _CAER_WIDTH))
            weight = module.get_submodule("importance")(features[-1]).float()
            weights.append(weight.masked_fill(~batch[name]["present"][:, None], -1e9))
        weighted = torch.stack(features, 1) * torch.stack(weights, 1).softmax(dim=1)
        logits: torch.Tensor = self.head(weighted.flatten(1))
        return logits


class Step(StreamClassifier):
    chosen = ("gait",)
    recipe = StreamRecipe(
        epochs=50,
        batch_size=8,
        optimizer="adamw",
        learning_rate=0.001,
        weight_decay=1e-4,
        gait_frames=75,
    )
    head_relu = False  # Its authors have none between the last two layers.
    _built_with = ("head_relu",)

    @property
    def choices(self) -> dict[str, str]:
        return super().choices | ({} if self.head_relu else {"head": "linear"})

    def build(self, classes: int) -> nn.Module:
        return StepNetwork(classes, head_relu=self.head_relu)


class CaerNetS(StreamClassifier):
    chosen = ("face", "context")
    pictures = MappingProxyType(
        {
            "face": ImageSpec((96, 96), mean=IMAGENET_MEAN, std=IMAGENET_STD),
            "context": ImageSpec((112, 112), mean=IMAGENET_MEAN, std=IMAGENET_STD),
        }
    )
    recipe = StreamRecipe(
        epochs=40, batch_size=128, optimizer="sgd", learning_rate=0.01, weight_decay=1e-4
    )

    def build(self, classes: int) -> nn.Module:
        return CaerNetwork(self.trained, classes)
