"""AGRA: CADA's adversary on features that have passed graphs within and across the domains."""

from typing import Any, Literal, cast

import torch
from pydantic import PositiveInt

from affectbench.suites.cd_fer.methods.cada import AdversarialRecipe, CadaStage
from affectbench.suites.cd_fer.methods.stages import SourceStage
from affectbench.suites.cd_fer.networks.features import Faces
from affectbench.suites.cd_fer.networks.graphs import FirstLinks, GraphAdapter
from affectbench.training.feeds import Arrays
from affectbench.training.transfers import send


class AgraRecipe(AdversarialRecipe):
    intra_graph: bool = True
    inter_graph: bool = True
    adjacency: FirstLinks = "prior"
    train_adjacency: bool = True
    mirror_adjacency: bool = False
    standardise_lookup: bool = True
    clusters: PositiveInt | None = None  # As many as there are classes.
    statistics: Literal["both", "average", "recluster", "frozen"] = "both"
    recluster_epochs: PositiveInt = 10


class _WithCentres(SourceStage):
    """Keeps each domain's centres up to date."""

    reads_target = True
    recipe: AgraRecipe

    @property
    def graph(self) -> GraphAdapter:
        return cast(GraphAdapter, self.network.heads.adapter)

    def begin_epoch(self, epoch: int) -> None:
        super().begin_epoch(epoch)
        due = (epoch + 1) % self.recipe.recluster_epochs == 0
        if epoch == 0 or (due and self.recipe.statistics in ("both", "recluster")):
            source, target = self.surveyed_features(augment=True)
            self.graph.source.cluster(source)
            self.graph.target.cluster(target)
            # No target image passes its norm in the first stage, but its centres do.
            self.graph.norms.measure(source, target)

    def outputs(self, arrays: Arrays) -> Any:
        outputs, source = super().outputs(arrays), arrays["source"]
        if self.recipe.statistics in ("both", "average"):
            for centres, own in ((self.graph.source, source), (self.graph.target, ~source)):
                centres.follow(outputs.features[send(own.nonzero()[:, 0], self.device)])
        return outputs


class AgraSourceStage(_WithCentres):
    """The first stage trains on the source alone, but the target already gives its centres.

    After `start` only the graphs and heads learn, so that all methods adapt the same features.
    """

    def features(self, faces: Faces) -> Any:
        if not self.recipe.start:
            return super().features(faces)
        self.network.features.eval()
        with torch.no_grad():
            return super().features(faces)


class AgraStage(_WithCentres, CadaStage):
    recipe: AgraRecipe
