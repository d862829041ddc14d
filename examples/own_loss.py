"""A loss of your own: centre loss (Wen et al. 2016), which pulls each class's features together.

affectbench run gimefive/fer2013 --data fer2013 --model examples/own_loss.py:CentreLoss --features
"""

from functools import partial

import torch
from torch import nn

from affectbench import ImageSpec
from affectbench.extend_torch import Recipe, Supervised, TorchClassifier


class Network(nn.Module):
    def __init__(self, classes, width=32):
        super().__init__()
        layers = []
        for before, after in ((1, 8), (8, 16), (16, 32)):
            layers += [nn.Conv2d(before, after, 3, 2, 1), nn.BatchNorm2d(after), nn.ReLU()]
        self.body = nn.Sequential(*layers, nn.Flatten(), nn.Linear(32 * 36, width))
        self.head = nn.Linear(width, classes)
        # As a parameter of the network, the centres are trained, checkpointed and saved with it.
        self.centres = nn.Parameter(torch.zeros(classes, width))

    def forward(self, images):
        self.features = self.body(images)
        return self.head(self.features)


class CentreRecipe(Recipe):
    """Each field is a key for `--set` and `--tune`."""

    pull: float = 0.1


class CentreStage(Supervised):
    def loss(self, batch):
        usual = super().loss(batch)  # Its forward pass leaves the features in the network.
        centres = self.network.centres[batch[1].to(self.device)]
        return usual + self.recipe.pull * (self.network.features - centres).square().mean()


class CentreLoss(TorchClassifier):
    input = ImageSpec((48, 48), "gray", mean=(0.5,), std=(0.5,))
    recipe = CentreRecipe(epochs=12, learning_rate=0.003)
    adapts = False  # It has no use for unlabelled pictures.

    def build(self, classes):
        return Network(classes)

    def stages(self, train, adapt):
        return [partial(CentreStage, self.network, train, self.classes, self.feed, self.recipe)]
