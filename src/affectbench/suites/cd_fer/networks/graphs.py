"""AGRA's graphs. Each region is a node: the source's come first, then the target's."""

from typing import Any, Literal

import torch
from torch import nn

from affectbench.suites.cd_fer.networks.backbones import WIDTH
from affectbench.suites.cd_fer.networks.centres import Centres, nearest
from affectbench.suites.cd_fer.networks.heads import DomainNorms, linear

FirstLinks = Literal["prior", "random", "ones"]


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


class GraphAdapter(nn.Module):
    """A face fills its own domain's nodes, and the other domain's nearest centre the rest."""

    def __init__(
        self,
        width: int,
        clusters: int,
        *,
        intra: bool = True,
        inter: bool = True,
        start: FirstLinks = "prior",
        trains: bool = True,
        mirrored: bool = False,
        standardises: bool = True,
    ) -> None:
        super().__init__()
        self.standardises = standardises
        self.norms, self.uses_intra, self.uses_inter = DomainNorms(width), intra, inter
        self.source, self.target = Centres(clusters, width), Centres(clusters, width)
        self.intra = Adjacency(intra_links(width // WIDTH), start, trains=trains)
        self.inter = Adjacency(inter_links(width // WIDTH), start, trains=trains, mirrored=mirrored)
        self.widen, self.narrow = linear(WIDTH, 2 * WIDTH), linear(2 * WIDTH, WIDTH)
        self.dropout, self.across = nn.Dropout(0.5), linear(WIDTH, WIDTH)

    def other_centres(self, features: torch.Tensor, source: torch.Tensor) -> torch.Tensor:
        """Each domain is standardised first, or a fainter one would crowd onto one centre."""

        def look_up(own: nn.BatchNorm1d, other: nn.BatchNorm1d, centres: torch.Tensor) -> Any:
            if not self.standardises:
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
        if self.uses_intra:
            links = self.intra()
            nodes = links @ self.narrow(self.dropout((links @ self.widen(nodes)).relu()))
        if self.uses_inter:
            nodes = (self.inter() @ self.across(nodes.flatten(1, 2))).view(nodes.shape)
        return torch.where(is_source, nodes[:, 0].flatten(1), nodes[:, 1].flatten(1))
