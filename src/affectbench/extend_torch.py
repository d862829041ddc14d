"""All that a PyTorch plug-in needs: base classes for models, feeds and training stages.

Importing it needs the `torch` extra. docs/guides/training.md and
adaptation.md show its use.
"""

from affectbench.models.torch.classifier import TorchClassifier
from affectbench.models.torch.clip_models import ClipClassifier
from affectbench.suites.cd_fer.classifier import CrossDomainModel
from affectbench.suites.cd_fer.heads import Heads, Outputs
from affectbench.suites.cd_fer.stages import AdaptationRecipe, SourceStage, TwoDomainStage
from affectbench.suites.emersk.stream_classifier import StreamClassifier, StreamRecipe
from affectbench.suites.micro.models import FlowClassifier
from affectbench.training.devices import send
from affectbench.training.feeds import Arrays, Feed, SampleCache
from affectbench.training.image_feed import ImageFeed
from affectbench.training.objectives import Objective
from affectbench.training.optimizers import make_optimizers
from affectbench.training.recipe import Recipe
from affectbench.training.stage import Stage
from affectbench.training.supervised import Supervised

__all__ = [
    "AdaptationRecipe",
    "Arrays",
    "ClipClassifier",
    "CrossDomainModel",
    "Feed",
    "FlowClassifier",
    "Heads",
    "ImageFeed",
    "Objective",
    "Outputs",
    "Recipe",
    "SampleCache",
    "SourceStage",
    "Stage",
    "StreamClassifier",
    "StreamRecipe",
    "Supervised",
    "TorchClassifier",
    "TwoDomainStage",
    "make_optimizers",
    "send",
]
