"""The baselines of the EMERSK suite.

docs/guides/whole-people.md lists how they depart from their papers.
"""

from types import MappingProxyType

from torch import nn

from affectbench.core.image_spec import IMAGENET_MEAN, IMAGENET_STD, ImageSpec
from affectbench.suites.emersk.baseline_networks import CaerNetwork, StepNetwork
from affectbench.suites.emersk.stream_classifier import StreamClassifier, StreamRecipe


class Step(StreamClassifier):
    chosen = ("gait",)
    recipe = StreamRecipe(
        epochs=50,
        batch_size=8,
        optimizer="adamw",
        learning_rate=0.001,
        weight_decay=1e-4,
        gait_frames=75,
    )
    head_relu = False  # Its authors have none between the last two layers.
    _built_with = ("head_relu",)

    @property
    def choices(self) -> dict[str, str]:
        return super().choices | ({} if self.head_relu else {"head": "linear"})

    def build(self, classes: int) -> nn.Module:
        return StepNetwork(classes, head_relu=self.head_relu)


class CaerNetS(StreamClassifier):
    chosen = ("face", "context")
    pictures = MappingProxyType(
        {
            "face": ImageSpec((96, 96), mean=IMAGENET_MEAN, std=IMAGENET_STD),
            "context": ImageSpec((112, 112), mean=IMAGENET_MEAN, std=IMAGENET_STD),
        }
    )
    recipe = StreamRecipe(
        epochs=40, batch_size=128, optimizer="sgd", learning_rate=0.01, weight_decay=1e-4
    )

    def build(self, classes: int) -> nn.Module:
        return CaerNetwork(self.trained, classes)
