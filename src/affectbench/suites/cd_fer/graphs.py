"""AGRA's graphs. Each region is a node: the source's come first, then the target's."""

from functools import partial
from typing import Any, Literal

import torch
from pydantic import BaseModel, PositiveInt
from torch import nn

from affectbench.suites.cd_fer.backbones import WIDTH
from affectbench.suites.cd_fer.heads import DomainNorms, linear

_BUFFER, _MOMENTUM = 32, 0.1
_MOST_ROUNDS = 100
FirstLinks = Literal["prior", "random", "ones"]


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


def _links(regions: int, same: float, holistic_local: float, local_local: float) -> torch.Tensor:
    links = torch.full((regions, regions), local_local)
    links[0, :] = links[:, 0] = holistic_local
    return links.fill_diagonal_(same)


def intra_links(regions: int) -> torch.Tensor:
    return _links(regions, 1.0, 0.8, 0.5)


def inter_links(regions: int) -> torch.Tensor:
    own, across = torch.eye(regions), _links(regions, 0.9, 0.4, 0.25)
    return torch.cat([torch.cat([own, across], dim=1), torch.cat([across, own], dim=1)])


def _standardised(features: torch.Tensor, norm: nn.BatchNorm1d) -> torch.Tensor:
    return nn.functional.batch_norm(features.detach(), norm.running_mean, norm.running_var)


class Adjacency(nn.Module):
    """Rows add up to one, no link is negative, and a link that the prior lacks never appears.

    No class loss reaches the target's rows. If `mirrored`, they learn as copies of the source's.
    """

    allowed: torch.Tensor

    def __init__(
        self, prior: torch.Tensor, start: FirstLinks, *, trains: bool, mirrored: bool = False
    ) -> None:
        super().__init__()
        self.mirrored = mirrored
        self.register_buffer("allowed", prior > 0, persistent=False)
        first = {"prior": prior, "random": torch.rand_like(prior), "ones": torch.ones_like(prior)}
        self.links = nn.Parameter(first[start], requires_grad=trains)

    def forward(self) -> torch.Tensor:
        with torch.no_grad():
            links = self.links.clamp(min=0) * self.allowed
            links = nn.functional.normalize(links, p=1, dim=1)
            if not (self.training and self.links.requires_grad):
                return links
            self.links.copy_(self._tied(links))
        return self._tied(self.links)

    def _tied(self, links: torch.Tensor) -> torch.Tensor:
        half = len(links) // 2
        return torch.cat([links[:half], links[:half].roll(half, 1)]) if self.mirrored else links


class GraphSettings(BaseModel):
    intra_graph: bool = True
    inter_graph: bool = True
    adjacency: FirstLinks = "prior"
    train_adjacency: bool = True
    mirror_adjacency: bool = False
    standardise_lookup: bool = True
    clusters: PositiveInt | None = None  # As many as there are classes.


class GraphAdapter(nn.Module):
    """A face fills its own domain's nodes, and the other domain's nearest centre the rest."""

    def __init__(self, width: int, classes: int, settings: GraphSettings) -> None:
        super().__init__()
        self.settings, self.norms = settings, DomainNorms(width)
        self.source, self.target = (Centres(settings.clusters or classes, width) for _ in range(2))
        graph = partial(Adjacency, start=settings.adjacency, trains=settings.train_adjacency)
        self.intra = graph(intra_links(width // WIDTH))
        self.inter = graph(inter_links(width // WIDTH), mirrored=settings.mirror_adjacency)
        self.widen, self.narrow = linear(WIDTH, 2 * WIDTH), linear(2 * WIDTH, WIDTH)
        self.dropout, self.across = nn.Dropout(0.5), linear(WIDTH, WIDTH)

    def other_centres(self, features: torch.Tensor, source: torch.Tensor) -> torch.Tensor:
        """Each domain is standardised first, or a fainter one would crowd onto one centre."""

        def look_up(own: nn.BatchNorm1d, other: nn.BatchNorm1d, centres: torch.Tensor) -> Any:
            if not self.settings.standardise_lookup:
                return centres[nearest(features.detach(), centres)]
            return centres[nearest(_standardised(features, own), _standardised(centres, other))]

        return torch.where(
            source[:, None],
            look_up(self.norms.source, self.norms.target, self.target.centres),
            look_up(self.norms.target, self.norms.source, self.source.centres),
        )

    def forward(self, features: torch.Tensor, source: torch.Tensor) -> Any:
        own, is_source = self.norms(features, source), source[:, None]
        other = self.norms.by_running_statistics(self.other_centres(features, source), ~source)
        halves = [torch.where(is_source, own, other), torch.where(is_source, other, own)]
        # Face × domain × region × value.
        nodes = torch.stack(halves, dim=1).view(len(features), 2, -1, WIDTH)
        if self.settings.intra_graph:
            links = self.intra()
            nodes = links @ self.narrow(self.dropout((links @ self.widen(nodes)).relu()))
        if self.settings.inter_graph:
            nodes = (self.inter() @ self.across(nodes.flatten(1, 2))).view(nodes.shape)
        return torch.where(is_source, nodes[:, 0].flatten(1), nodes[:, 1].flatten(1))
