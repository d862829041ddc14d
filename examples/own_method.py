"""An adaptation method of your own, on the features, loop and seeds of the built-in ones.

affectbench run cd-fer/raf-db --data DATA --model examples/own_method.py:Coral --set entropy=0.05
"""

from affectbench.extend_torch import AdaptationRecipe, CrossDomainModel, TwoDomainStage


class CoralRecipe(AdaptationRecipe):
    """Each field is a `--set` key."""

    entropy: float = 0.1


class CoralStage(TwoDomainStage):
    """Match the domains' means and covariances, and be sure about the target."""

    def term(self, source, target, labels):
        """It is added to the source's class loss. Each domain has `features` and `logits`."""
        ours, theirs = source.features, target.features
        means = (ours.mean(0) - theirs.mean(0)).square().mean()
        covariances = (ours.T.cov() - theirs.T.cov()).square().mean()
        logs = target.logits.log_softmax(dim=1)
        entropy = -(logs.exp() * logs).sum(dim=1).mean()
        return means + covariances + self.recipe.entropy * entropy


class Coral(CrossDomainModel):
    method = CoralStage
    recipe = CoralRecipe()
