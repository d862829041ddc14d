"""Shallow networks on the flow from onset to apex: batch × (u, v, strain) × 28 × 28."""

from collections.abc import Mapping

import torch
from torch import nn


def ststnet(classes: int, padding: int = 2) -> nn.Sequential:
    """Liong et al. (2019), with the batch norm and dropout of their PyTorch version.

    Its streams of 3, 5 and 8 filters share their input, and mix no channels before they are
    joined. So they are one convolution of 16 filters.
    """
    return nn.Sequential(
        *(nn.Conv2d(3, 16, 3, padding=padding), nn.ReLU(), nn.BatchNorm2d(16)),
        *(nn.MaxPool2d(3, 3, 1), nn.Dropout(0.5)),
        nn.AdaptiveAvgPool2d(5),
        nn.Flatten(),
        nn.Linear(16 * 5 * 5, classes),
    )


def with_joined_streams(theirs: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """The weights of STSTNet's authors, for `ststnet`. What has another name stays as it is."""
    ours = {name.replace("fc.", "7."): tensor for name, tensor in theirs.items()}
    for layer, place in (("conv", 0), ("bn", 2)):
        for part in ("weight", "bias", "running_mean", "running_var", "num_batches_tracked"):
            names = [f"{layer}{stream}.{part}" for stream in (1, 2, 3)]
            if all(name in ours for name in names):
                streams = [ours.pop(name) for name in names]
                ours[f"{place}.{part}"] = torch.cat(streams) if streams[0].ndim else streams[0]
    if "0.weight" in ours:  # They read the pictures with OpenCV, which reverses the channels.
        ours["0.weight"] = ours["0.weight"].flip(1)
    return ours


def _stream() -> nn.Sequential:
    return nn.Sequential(
        *(nn.Conv2d(1, 6, 5, padding=2), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(6, 16, 5, padding=2), nn.AdaptiveMaxPool2d(7), nn.ReLU()),
        nn.Flatten(),
    )


class OffApexNetwork(nn.Module):
    """After Gan et al. (2019): a stream each for u and v. It leaves the strain aside."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.across, self.down = _stream(), _stream()
        self.dense = nn.Sequential(
            *(nn.Linear(2 * 16 * 7 * 7, 1024), nn.ReLU(), nn.Dropout(0.5)),
            *(nn.Linear(1024, 1024), nn.ReLU(), nn.Dropout(0.5)),
            nn.Linear(1024, classes),
        )

    def forward(self, motion: torch.Tensor) -> torch.Tensor:
        streams = [self.across(motion[:, :1]), self.down(motion[:, 1:2])]
        logits: torch.Tensor = self.dense(torch.cat(streams, dim=1))
        return logits
