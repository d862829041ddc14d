"""Shallow networks on the flow from onset to apex: batch × (u, v, strain) × 28 × 28."""

import torch
from torch import nn


def ststnet(classes: int) -> nn.Sequential:
    """Liong et al. (2019), with the batch norm and dropout of their PyTorch version.

    Its streams of 3, 5 and 8 filters share their input, and mix no channels before they are
    joined. So they are one convolution of 16 filters.
    """
    return nn.Sequential(
        *(nn.Conv2d(3, 16, 3, padding=1), nn.ReLU(), nn.BatchNorm2d(16)),
        *(nn.MaxPool2d(3, 3, 1), nn.Dropout(0.5)),
        nn.AdaptiveAvgPool2d(5),
        nn.Flatten(),
        nn.Linear(16 * 5 * 5, classes),
    )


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
