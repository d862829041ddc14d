"""An adaptation method of your own, on the features, loop and seeds of the built-in ones.

affectbench run cd-fer/raf-db --data DATA --model examples/own_method.py:Coral --set entropy=0.05
"""

from affectbench.extend_torch import AdaptationRecipe, CrossDomainModel, TwoDomainStage


def entropy(shares):
    return -(shares * (shares + 1e-6).log()).sum(dim=-1)


class CoralRecipe(AdaptationRecipe):
    """Each field is a `--set` key."""

    entropy: float = 0.1


class CoralStage(TwoDomainStage):
    """Match the domains' means and covariances, and give the target sure, varied answers."""

    def term(self, source, target, labels):
        """It is added to the source's class loss. Each domain has `features` and `logits`."""
        ours, theirs = source.features, target.features
        means = (ours.mean(0) - theirs.mean(0)).square().mean()
        covariances = (ours.T.cov() - theirs.T.cov()).square().mean()
        shares = target.logits.softmax(dim=1)
        # Each face's entropy alone is lowest when all get one class, so the batch's is taken off.
        doubt = entropy(shares).mean() - entropy(shares.mean(dim=0))
        return means + covariances + self.recipe.entropy * doubt


class Coral(CrossDomainModel):
    method = CoralStage
    recipe = CoralRecipe()
