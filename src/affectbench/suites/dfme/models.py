"""The paper's baselines. The recipes are ours, as the paper's are not confirmed."""

from typing import Any, Literal

from torch import nn

from affectbench.core.image_spec import IMAGENET_MEAN, IMAGENET_STD, ImageSpec
from affectbench.models.torch.clip_models import ClipClassifier
from affectbench.suites.dfme.d3d import d3d
from affectbench.suites.dfme.i3d import i3d
from affectbench.suites.dfme.p3d import p3d
from affectbench.suites.dfme.r3d import r3d
from affectbench.training.recipe import Recipe

_KINETICS = ImageSpec((224, 224), mean=(0.4345, 0.4051, 0.3775), std=(0.2768, 0.2713, 0.2737))
_SGD: dict[str, Any] = {"epochs": 30, "optimizer": "sgd", "weight_decay": 1e-4, "schedule": "step"}


class R3DRecipe(Recipe):
    depth: Literal[18, 34] = 18


class R3D(ClipClassifier):
    input = _KINETICS
    recipe: R3DRecipe = R3DRecipe(**_SGD, learning_rate=0.1)
    least_size = 32

    def build(self, classes: int) -> nn.Module:
        return r3d(classes, self.recipe.depth)


class P3DRecipe(Recipe):
    depth: Literal[63, 131, 199] = 63


class P3D(ClipClassifier):
    input = ImageSpec((160, 160), mean=IMAGENET_MEAN, std=IMAGENET_STD)
    recipe: P3DRecipe = P3DRecipe(**_SGD, learning_rate=0.01)
    least_size = 32

    def build(self, classes: int) -> nn.Module:
        return p3d(classes, self.recipe.depth)


class I3D(ClipClassifier):
    recipe = Recipe(**_SGD, learning_rate=0.1)
    least_size = 32

    def build(self, classes: int) -> nn.Module:
        return i3d(classes)


class D3D(ClipClassifier):
    input = _KINETICS
    recipe = Recipe(**_SGD, learning_rate=0.05)
    least_size = 32

    def build(self, classes: int) -> nn.Module:
        return d3d(classes)
