"""The ten methods of the CD-FER benchmark, and source-only training as their floor."""

from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from torch import nn

from affectbench.suites.cd_fer.classifier import CrossDomainModel
from affectbench.suites.cd_fer.methods.agra import AgraRecipe, AgraSourceStage, AgraStage
from affectbench.suites.cd_fer.methods.cada import AdversarialRecipe, CadaStage
from affectbench.suites.cd_fer.methods.detn import DetnRecipe, DetnStage
from affectbench.suites.cd_fer.methods.dfa import DfaStage
from affectbench.suites.cd_fer.methods.ecan import EcanRecipe, EcanStage
from affectbench.suites.cd_fer.methods.feed import FaceFeed
from affectbench.suites.cd_fer.methods.ftdnn import EyeAlignedFeed
from affectbench.suites.cd_fer.methods.icid import IcidStage
from affectbench.suites.cd_fer.methods.kernel import KernelRecipe
from affectbench.suites.cd_fer.methods.lpl import LplStage
from affectbench.suites.cd_fer.methods.safn import SafnRecipe, SafnStage
from affectbench.suites.cd_fer.methods.swd import SwdStage
from affectbench.suites.cd_fer.networks.graphs import GraphAdapter
from affectbench.suites.cd_fer.networks.heads import (
    DomainNorms,
    FusionHeads,
    Heads,
    SharedNorm,
    TwinHeads,
)


class SourceOnly(CrossDomainModel):
    """The floor: it never sees the target."""


class Ftdnn(CrossDomainModel):
    def __init__(self, device: str = "auto", **settings: Any) -> None:
        super().__init__(device, **settings)
        color: Any = "gray" if self._spec.channels == 1 else "gray3"
        self.input = replace(self._spec, color=color, mean=(0.5,), std=(0.5,))

    @property
    def feed(self) -> FaceFeed:
        return EyeAlignedFeed(self._spec)


class Icid(CrossDomainModel):
    method = IcidStage

    def heads(self, width: int, classes: int) -> nn.Module:
        return FusionHeads(width, classes)


class Lpl(CrossDomainModel):
    method = LplStage


class Dfa(CrossDomainModel):
    method, recipe = DfaStage, KernelRecipe()


class Detn(CrossDomainModel):
    method, recipe = DetnStage, DetnRecipe()
    with_small: ClassVar[dict[str, Any]] = {"relabel_epochs": 1}


class Ecan(Detn):
    method, recipe = EcanStage, EcanRecipe()


class Safn(CrossDomainModel):
    method, recipe = SafnStage, SafnRecipe()

    def heads(self, width: int, classes: int) -> nn.Module:
        return Heads(width, classes, SharedNorm(width))


class Swd(CrossDomainModel):
    method = SwdStage

    def heads(self, width: int, classes: int) -> nn.Module:
        return TwinHeads(width, classes)


class Cada(CrossDomainModel):
    method, recipe = CadaStage, AdversarialRecipe()
    with_small: ClassVar[dict[str, Any]] = {"reversal_steps": 1000}

    def heads(self, width: int, classes: int) -> nn.Module:
        return Heads(width, classes, DomainNorms(width))


class Agra(Cada):
    first, method = AgraSourceStage, AgraStage
    recipe: AgraRecipe = AgraRecipe()
    with_small: ClassVar[dict[str, Any]] = Cada.with_small | {
        "recluster_epochs": 2,
        "mirror_adjacency": True,
    }
    with_start: ClassVar[dict[str, Any]] = {"source_epochs": 4}

    def heads(self, width: int, classes: int) -> nn.Module:
        recipe = self.recipe
        graphs = GraphAdapter(
            width,
            recipe.clusters or classes,
            intra=recipe.intra_graph,
            inter=recipe.inter_graph,
            start=recipe.adjacency,
            trains=recipe.train_adjacency,
            mirrored=recipe.mirror_adjacency,
            standardises=recipe.standardise_lookup,
        )
        return Heads(width, classes, graphs)

    def _description(self) -> dict[str, Any]:
        return super()._description() | {"standardises": self.recipe.standardise_lookup}

    def _read_description(self, description: dict[str, Any], folder: Path) -> None:
        super()._read_description(description, folder)
        self.recipe = self.recipe.changed({"standardise_lookup": description["standardises"]})
