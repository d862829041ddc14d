"""ICID: beside the classes, the network learns whether two faces have the same one."""

from typing import cast

import torch
from torch.nn import functional

from affectbench.suites.cd_fer.methods.stages import SourceStage
from affectbench.suites.cd_fer.networks.heads import FusionHeads, Outputs


class IcidStage(SourceStage):
    name = "icid"

    def source_term(self, source: Outputs, labels: torch.Tensor) -> torch.Tensor:
        heads = cast(FusionHeads, self.network.heads)
        same = (labels == labels.roll(-1)).float()
        return functional.binary_cross_entropy_with_logits(heads.like_next(source.features), same)
