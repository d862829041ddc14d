"""LPL: each source feature is drawn to the mean of its class."""

import torch
from torch.nn import functional

from affectbench.suites.cd_fer.methods.stages import SourceStage
from affectbench.suites.cd_fer.networks.heads import Outputs
from affectbench.training.transfers import send


class LplStage(SourceStage):
    name = "lpl"

    def begin_epoch(self, epoch: int) -> None:
        features = torch.cat([part.features for part in self.survey(self.sample_cache)]).cpu()
        members = functional.one_hot(self.labels, self.classes).T.float()
        self.memory["means"] = members @ features / members.sum(1, keepdim=True).clamp(min=1)

    def source_term(self, source: Outputs, labels: torch.Tensor) -> torch.Tensor:
        return functional.mse_loss(source.features, send(self.memory["means"], self.device)[labels])
