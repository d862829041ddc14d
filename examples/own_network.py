"""A network of your own on affectbench's training loop.

affectbench run gimefive/fer2013 --data fer2013 --model examples/own_network.py:SmallCnn
"""

from torch import nn

from affectbench import ImageSpec
from affectbench.extend_torch import Recipe, TorchClassifier


class SmallCnn(TorchClassifier):
    input = ImageSpec((48, 48), "gray", mean=(0.5,), std=(0.5,))
    recipe = Recipe(epochs=12, learning_rate=0.003, patience=4)

    def build(self, classes):
        layers = []
        for before, after in ((1, 8), (8, 16), (16, 32)):
            layers += [nn.Conv2d(before, after, 3, 2, 1), nn.BatchNorm2d(after), nn.ReLU()]
        return nn.Sequential(*layers, nn.Flatten(), nn.Dropout(0.2), nn.Linear(32 * 36, classes))
