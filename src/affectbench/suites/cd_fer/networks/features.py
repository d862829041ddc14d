"""The feature that all methods share: the whole face, then a window around each landmark."""

from dataclasses import dataclass

import torch
from torch import nn

from affectbench.suites.cd_fer.networks.backbones import WIDTH, Backbone, pooled

LANDMARKS = 5


@dataclass(frozen=True)
class Faces:
    """A batch. `landmarks` are batch × 5 × (x, y) from 0 to 1; `source` is false for a target."""

    images: torch.Tensor
    landmarks: torch.Tensor
    source: torch.Tensor


def windows(maps: torch.Tensor, landmarks: torch.Tensor) -> torch.Tensor:
    """Landmark × batch × channels × side × side. A window covers a quarter of the map's side.

    One that would cross the edge is moved inside.
    """
    count, _, height, width = maps.shape
    reach = max(1, min(height, width) // 8)
    steps = torch.arange(-reach, reach + 1, device=maps.device)
    across, down = (
        (points.T * side).long().clamp(reach, side - 1 - reach)[..., None] + steps
        for points, side in zip(landmarks.unbind(2), (width, height), strict=True)
    )
    faces = torch.arange(count, device=maps.device)[:, None, None]
    cells = (faces * height + down[..., :, None]) * width + across[..., None, :]
    # Unlike indexing, an embedding adds up the gradients of overlapping windows in a fixed order.
    found = nn.functional.embedding(cells, maps.permute(0, 2, 3, 1).flatten(0, 2))
    return found.permute(0, 1, 4, 2, 3)


class FaceFeatures(nn.Module):
    """Gives `width` values per face, 64 for each region: the holistic one comes first."""

    def __init__(self, backbone: Backbone, *, local: bool = True) -> None:
        super().__init__()
        self.backbone, self.holistic = backbone, pooled(backbone.widths[1])
        shared, own = backbone.local_networks(LANDMARKS) if local else (nn.Identity(), [])
        self.shared, self.locals = shared, nn.ModuleList(own)
        self.width = WIDTH * (1 + len(own))

    def forward(self, faces: Faces) -> torch.Tensor:
        middle, last = self.backbone(faces.images)
        regions = [self.holistic(last)]
        if self.locals:
            pairs = zip(self.locals, windows(middle, faces.landmarks), strict=True)
            regions += [own(self.shared(window)) for own, window in pairs]
        return torch.cat(regions, dim=1).float()
