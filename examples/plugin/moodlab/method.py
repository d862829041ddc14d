"""An adaptation method: be sure about the unlabelled target."""

from affectbench.extend_torch import CrossDomainModel, TwoDomainStage


class EntropyStage(TwoDomainStage):
    def term(self, source, target, labels):
        logs = target.logits.log_softmax(dim=1)
        return -0.1 * (logs.exp() * logs).sum(dim=1).mean()


class MinEntropy(CrossDomainModel):
    method = EntropyStage
