"""A clip network of your own on affectbench's training loop.

affectbench run dfme/10fold --data dfme --model examples/own_clip_network.py:SmallClipNet
"""

from torch import nn

from affectbench import ImageSpec
from affectbench.extend_torch import ClipClassifier, Recipe


class ChangeSinceOnset(nn.Module):
    def forward(self, clips):  # Batch × channels × 16 frames × height × width.
        return clips - clips[:, :, :1]


class SmallClipNet(ClipClassifier):
    input = ImageSpec((32, 32), "gray", std=(0.02,))  # The changes are slight.
    recipe = Recipe(epochs=20, batch_size=16, learning_rate=0.003)

    def build(self, classes):
        layers = [ChangeSinceOnset()]
        for before, after in ((1, 8), (8, 16)):
            layers += [nn.Conv3d(before, after, 3, 2, 1), nn.GroupNorm(4, after), nn.ReLU()]
        layers += [nn.AdaptiveAvgPool3d((1, 8, 8)), nn.Flatten()]
        return nn.Sequential(*layers, nn.Linear(16 * 8 * 8, classes))
