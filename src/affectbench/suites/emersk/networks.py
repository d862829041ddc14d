"""A network per stream: from the samples that have the stream to `width` features each."""

import torch
from torch import nn
from torch.nn import functional

from affectbench.networks.compact import Residual, conv_unit, halving_unit
from affectbench.suites.emersk.skeletons import FEATURES, PARENTS, POSTURE_FEATURES

# `present` has a row per sample. `values`, `features`, `length` and `rows` (its place in the batch)
# have one per present sample. `longest` is the greatest length, and stays on the CPU.
# Where samples have several pictures, `values` has all, and `shares` is samples × pictures.
Stream = dict[str, torch.Tensor]
_FARTHEST_SCALED = 3.0


class MinMaxScaling(nn.Module):
    """Each feature's range in the training data becomes -1 to 1, and is saved with the weights."""

    middle: torch.Tensor
    gain: torch.Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("middle", torch.zeros(features))
        self.register_buffer("gain", torch.zeros(features))

    def fit(self, features: torch.Tensor) -> None:
        low, high = features.aminmax(dim=0)
        # What never varied in training taught nothing, and its rounding noise must not grow.
        varies = high - low > 1e-4 * torch.maximum(high.abs(), low.abs()) + 1e-9
        self.middle.copy_((low + high) / 2)
        self.gain.copy_(torch.where(varies, 2 / (high - low), 0.0))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return ((features - self.middle) * self.gain).clamp(-_FARTHEST_SCALED, _FARTHEST_SCALED)


def _pooled() -> list[nn.Module]:
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten()]


class FaceModule(nn.Module):
    """A CNN, and an encoder-decoder whose mask says where in the face to look."""

    width = 96 + 64

    def __init__(self) -> None:
        super().__init__()
        self.cnn = nn.Sequential(
            *conv_unit(1, 16, size=5, stride=2),
            *halving_unit(16, 32),
            *conv_unit(32, 32),
            *halving_unit(32, 64),
            Residual(64),
            *halving_unit(64, 96),
            *conv_unit(96, 96),
            *_pooled(),
        )
        self.fine = nn.Sequential(*conv_unit(1, 8, size=5, stride=2), *conv_unit(8, 32, stride=2))
        self.encoder = nn.Sequential(*conv_unit(32, 32, stride=2), *conv_unit(32, 32, stride=2))
        self.decoder = nn.Sequential(
            nn.ConvTranspose2d(32, 16, 4, 2, 1), nn.ReLU(), nn.ConvTranspose2d(16, 1, 4, 2, 1)
        )
        self.attended = nn.Sequential(
            *conv_unit(32, 48, stride=2), *halving_unit(48, 64), *_pooled()
        )

    def forward(self, stream: Stream) -> torch.Tensor:
        fine = self.fine(stream["values"])
        mask = self.decoder(self.encoder(fine)).sigmoid()
        return torch.cat([self.cnn(stream["values"]), self.attended(fine * mask)], dim=1)


class PostureModule(nn.Module):
    """A CNN along the joints, averaged over frames, beside the features that need no motion."""

    width = 64 + 64

    def __init__(self) -> None:
        super().__init__()
        self.cnn = nn.Sequential(
            nn.Conv1d(3, 32, 3, padding=1),
            nn.ReLU(),
            nn.Conv1d(32, 32, 3, stride=2, padding=1),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(32 * len(PARENTS) // 2, 64),
            nn.ReLU(),
        )
        self.scaling = MinMaxScaling(POSTURE_FEATURES)
        self.affect = nn.Sequential(nn.Linear(POSTURE_FEATURES, 64), nn.ReLU())

    def forward(self, stream: Stream) -> torch.Tensor:
        joints = stream["values"]
        per_frame = self.cnn(joints.flatten(0, 1).transpose(1, 2)).unflatten(0, joints.shape[:2])
        return torch.cat([per_frame.mean(1), self.affect(self.scaling(stream["features"]))], dim=1)


class GaitModule(nn.Module):
    """A temporal CNN and an LSTM, beside all 29 features. Frames past `length` never count."""

    width = 128 + 64

    def __init__(self) -> None:
        super().__init__()
        self.cnn = nn.ModuleList(
            nn.Conv1d(before, 64, 5, stride=2, padding=2) for before in (3 * len(PARENTS), 64)
        )
        self.norm = nn.LayerNorm(64)  # Batch norm would take its statistics from the padding too.
        self.lstm = nn.LSTM(64, 128, num_layers=2, batch_first=True)
        self.scaling = MinMaxScaling(FEATURES)
        self.affect = nn.Sequential(nn.Linear(FEATURES, 64), nn.ReLU())

    def forward(self, stream: Stream) -> torch.Tensor:
        length = stream["length"]
        steps = stream["values"][:, : int(stream["longest"])].flatten(2).transpose(1, 2)
        for convolution in self.cnn:
            steps, length = functional.relu(convolution(_masked(steps, length))), (length + 1) // 2
        # An LSTM reads forwards, so what follows a gait can't reach back into it.
        states = self.lstm(self.norm(steps.transpose(1, 2)))[0].transpose(1, 2)
        mean = _masked(states, length).sum(dim=2) / length[:, None]
        return torch.cat([mean, self.affect(self.scaling(stream["features"]))], dim=1)


def _masked(steps: torch.Tensor, length: torch.Tensor) -> torch.Tensor:
    """`steps` is batch × channels × time."""
    beyond = torch.arange(steps.shape[2], device=steps.device) >= length[:, None]
    return steps.masked_fill(beyond[:, None], 0)


class SpatialAttention(nn.Module):
    """The mean over places, weighted by a softmax of each one's learned importance."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.importance = nn.Sequential(
            *conv_unit(width, width // 2), nn.Conv2d(width // 2, 1, 3, 1, 1)
        )

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        weights: torch.Tensor = self.importance(features).flatten(2).softmax(dim=2)
        return (features.flatten(2) * weights).sum(dim=2)


class ContextModule(nn.Module):
    width = 96

    def __init__(self) -> None:
        super().__init__()
        self.cnn = nn.Sequential(
            *conv_unit(3, 16, size=5, stride=4),
            *conv_unit(16, 32, stride=2),
            *halving_unit(32, 64),
            *conv_unit(64, self.width),
            SpatialAttention(self.width),
        )

    def forward(self, stream: Stream) -> torch.Tensor:
        features: torch.Tensor = self.cnn(stream["values"])
        return features


def encoded(module: nn.Module, stream: Stream, width: int) -> torch.Tensor:
    """A row per sample, zero where the stream is missing. Batch norm sees only real inputs."""
    rows = stream["rows"]
    features = torch.zeros(len(stream["present"]), width, device=rows.device)
    if not len(rows):
        return features
    own = module(stream)
    return features.index_put(
        (rows,), (stream["shares"] @ own if "shares" in stream else own).float()
    )
