"""The feature that all methods share, and the heads that lead from it to classes."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from affectbench.suites.cd_fer.backbones import WIDTH, Backbone, pooled

LANDMARKS = 5
_ICID_WIDTH, _ICID_DROPOUT = 100, 0.6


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


@dataclass(frozen=True)
class Outputs:
    """A row per face. `adapted` is what the heads read: `features`, unless a method changes them.

    `logits` predict. `auxiliary` are those of a second head, which only training uses.
    """

    features: torch.Tensor
    adapted: torch.Tensor
    logits: torch.Tensor
    auxiliary: torch.Tensor | None

    def __getitem__(self, rows: slice) -> "Outputs":
        second = None if self.auxiliary is None else self.auxiliary[rows]
        return Outputs(self.features[rows], self.adapted[rows], self.logits[rows], second)


def linear(before: int, after: int) -> nn.Linear:
    layer = nn.Linear(before, after)
    nn.init.xavier_normal_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class Heads(nn.Module):
    """One head on all regions, and one on the local ones. `adapter(features, source)` precedes."""

    def __init__(self, width: int, classes: int, adapter: nn.Module | None = None) -> None:
        super().__init__()
        self.main = linear(width, classes)
        self.local = linear(width - WIDTH, classes) if width > WIDTH else None
        self.adapter = adapter

    def forward(self, features: torch.Tensor, source: torch.Tensor) -> Outputs:
        adapted = self.adapter(features, source) if self.adapter else features
        local = self.local(adapted[:, WIDTH:]) if self.local else None
        return Outputs(features, adapted, self.main(adapted), local)


class TwinHeads(nn.Module):
    """SWD's: two heads on all regions."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.main, self.twin = linear(width, classes), linear(width, classes)

    def forward(self, features: torch.Tensor, source: torch.Tensor) -> Outputs:
        return Outputs(features, features, self.main(features), self.twin(features))


class FusionHeads(nn.Module):
    """ICID's: one channel compares faces, one classifies, and their mean predicts."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.common, self.distinct = linear(width, _ICID_WIDTH), linear(width, _ICID_WIDTH)
        self.pair, self.single = linear(2 * _ICID_WIDTH, 1), linear(_ICID_WIDTH, classes)
        self.fusion = nn.Sequential(
            linear(_ICID_WIDTH, classes),
            nn.Dropout(_ICID_DROPOUT),
            linear(classes, classes),
            nn.Dropout(_ICID_DROPOUT),
            linear(classes, classes),
        )

    def forward(self, features: torch.Tensor, source: torch.Tensor) -> Outputs:
        distinct = self.distinct(features)
        fused = (self.common(features) + distinct) / 2
        return Outputs(features, fused, self.fusion(fused), self.single(distinct))

    def like_next(self, features: torch.Tensor) -> Any:
        """The logit that each face has the class of the next one; the last meets the first."""
        common = self.common(features)
        return self.pair(torch.cat([common, common.roll(-1, 0)], dim=1))[:, 0]


class SharedNorm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(width)

    def forward(self, features: torch.Tensor, source: torch.Tensor) -> Any:
        return self.norm(features)


class DomainNorms(nn.Module):
    """A batch norm for each domain."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.source, self.target = nn.BatchNorm1d(width), nn.BatchNorm1d(width)

    def forward(self, features: torch.Tensor, source: torch.Tensor) -> torch.Tensor:
        normalised = torch.empty_like(features)
        # Indexing by a mask would wait for the device each time. This waits once.
        by_domain = (~source).int().argsort(stable=True).tensor_split([int(source.sum())])
        for norm, rows in zip((self.source, self.target), by_domain, strict=True):
            if len(rows):
                normalised[rows] = norm(features[rows])
        return normalised

    def by_running_statistics(self, features: torch.Tensor, source: torch.Tensor) -> torch.Tensor:
        """For rows that are no images, and so must not enter the statistics."""
        as_source, as_target = (
            nn.functional.batch_norm(features, n.running_mean, n.running_var, n.weight, n.bias)
            for n in (self.source, self.target)
        )
        return torch.where(source[:, None], as_source, as_target)

    def measure(self, source: torch.Tensor, target: torch.Tensor) -> None:
        """Take the statistics of each domain's features."""
        for norm, features in ((self.source, source), (self.target, target)):
            norm.running_var, norm.running_mean = torch.var_mean(features, dim=0, correction=0)


class CrossDomainNetwork(nn.Module):
    def __init__(self, features: FaceFeatures, heads: nn.Module) -> None:
        super().__init__()
        self.features, self.heads = features, heads

    def forward(self, faces: Faces) -> Any:
        return self.heads(self.features(faces), faces.source).logits
