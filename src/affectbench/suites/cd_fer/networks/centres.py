"""AGRA's statistics of one domain: cluster centres that follow the features."""

import torch
from torch import nn

_BUFFER, _MOMENTUM = 32, 0.1
_MOST_ROUNDS = 100


def nearest(features: torch.Tensor, centres: torch.Tensor) -> torch.Tensor:
    # The default, a matrix product, rounds differently for different batch sizes.
    return torch.cdist(features, centres, compute_mode="donot_use_mm_for_euclid_dist").argmin(1)


def _members(features: torch.Tensor, centres: torch.Tensor) -> torch.Tensor:
    """Centre × feature: one where that centre is the nearest."""
    return nn.functional.one_hot(nearest(features, centres), len(centres)).T.to(features.dtype)


def k_means(features: torch.Tensor, count: int) -> torch.Tensor:
    """From a k-means++ start, drawn from torch's generator. An empty cluster stays where it is."""
    centres = features[torch.randint(len(features), (1,))]
    while len(centres) < count:
        squares = torch.cdist(features, centres).amin(1).square().cpu()
        centres = torch.cat([centres, features[torch.multinomial(squares + 1e-12, 1)]])
    for _ in range(_MOST_ROUNDS):
        members = _members(features, centres)
        sizes = members.sum(1, keepdim=True)
        before, centres = centres, torch.where(sizes > 0, members @ features / sizes, centres)
        if centres.equal(before):
            break
    return centres


class Centres(nn.Module):
    """One domain's cluster centres. They are unsupervised, on the source too."""

    centres: torch.Tensor
    sums: torch.Tensor
    counts: torch.Tensor

    def __init__(self, count: int, width: int) -> None:
        super().__init__()
        self.register_buffer("centres", torch.zeros(count, width))
        self.register_buffer("sums", torch.zeros(count, width))
        self.register_buffer("counts", torch.zeros(count, 1))

    @torch.no_grad()
    def cluster(self, features: torch.Tensor) -> None:
        self.centres.copy_(k_means(features, len(self.centres)))
        self.sums.zero_()
        self.counts.zero_()

    @torch.no_grad()
    def follow(self, features: torch.Tensor) -> None:
        """A centre that has gathered more than 32 features moves a tenth of the way to them."""
        members = _members(features, self.centres)
        self.sums += members @ features
        self.counts += members.sum(1, keepdim=True)
        full = self.counts > _BUFFER
        moved = self.centres.lerp(self.sums / self.counts, _MOMENTUM)
        self.centres.copy_(torch.where(full, moved, self.centres))
        self.sums *= ~full
        self.counts *= ~full
