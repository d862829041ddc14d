"""Networks as a user writes them. A release's copy of this file is part of its fingerprints."""

from torch import nn

from affectbench import ImageSpec
from affectbench.models.torch.classifier import TorchClassifier
from affectbench.training.recipe import Recipe


def layers(classes=3):
    features = nn.Conv2d(1, 4, 3, 2, 1), nn.BatchNorm2d(4), nn.ReLU()
    return nn.Sequential(*features, nn.Flatten(), nn.Linear(4 * 64, classes))


class Tiny(TorchClassifier):
    input = ImageSpec((16, 16), "gray", mean=(0.5,), std=(0.5,))
    recipe = Recipe(epochs=3, batch_size=8, learning_rate=0.01, training_precision="fp32")

    def build(self, classes):
        return layers(classes)
