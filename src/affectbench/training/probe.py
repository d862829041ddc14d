"""A linear probe: only the last layer trains, on features that are computed once."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from typing import Any

import torch
from torch import nn

from affectbench.core.errors import OptionError
from affectbench.core.model import FitContext
from affectbench.core.parallel import batches, loader_count, map_ahead
from affectbench.core.progress import track
from affectbench.core.samples import Sample
from affectbench.networks.weights import head_name
from affectbench.training import loop
from affectbench.training.devices import computing_in, send
from affectbench.training.feeds import Arrays, Feed
from affectbench.training.objectives import activation
from affectbench.training.recipe import Recipe
from affectbench.training.supervised import Supervised

# One layer on fixed features takes larger steps and more epochs than a whole network.
PROBE_DEFAULTS = {
    "epochs": 40,
    "batch_size": 128,
    "optimizer": "adamw",
    "learning_rate": 3e-3,
    "schedule": "cosine",
}
_IMAGES_AT_ONCE = 32


class _Features(Feed):
    """What enters the last layer, for images that are not augmented. Each is computed once."""

    thread_safe = False

    def __init__(self, network: nn.Module, head: nn.Module, feed: Feed, precision: str) -> None:
        self._network, self._head, self._feed, self._precision = network, head, feed, precision
        self._device = next(network.parameters()).device
        self._known: dict[str, torch.Tensor] = {}

    def learn(self, samples: Sequence[Sample]) -> None:
        new = [sample for sample in samples if sample.key not in self._known]
        if not (parts := batches(new, _IMAGES_AT_ONCE)):
            return
        with closing(map_ahead(self._feed.stacked, parts, loader_count())) as stacked:
            for part, arrays in zip(track(parts, "Computing features"), stacked, strict=True):
                features = self._of(self._feed.network_input(arrays, self._device, None))
                self._known.update(zip((sample.key for sample in part), features, strict=True))

    def _of(self, images: torch.Tensor) -> torch.Tensor:
        seen: list[torch.Tensor] = []

        def keep(module: nn.Module, inputs: Any, output: torch.Tensor) -> torch.Tensor:
            # Numbers of our own must come out unchanged, or the layer is not the network's end.
            marks = torch.arange(output.numel(), device=output.device).remainder(7).sub(3)
            seen.extend((inputs[0], marks.to(output.dtype).view(output.shape)))
            return seen[-1]

        precision = computing_in(self._precision, self._device)
        with self._head.register_forward_hook(keep), torch.no_grad(), precision:
            outputs = self._network(images)
        if len(seen) != 2 or not torch.equal(outputs.flatten(), seen[1].flatten()):
            raise OptionError(
                "--set freeze=true needs a network that ends in one linear layer, and this one "
                "doesn't. Use a small --set backbone_rate instead."
            )
        return seen[0].float().cpu().clone()

    def stacked(self, samples: Sequence[Sample]) -> Arrays:
        self.learn(samples)
        return {"features": torch.stack([self._known[sample.key] for sample in samples])}

    def network_input(self, batch: Arrays, device: torch.device, recipe: Recipe | None) -> Any:
        return send(batch["features"], device)


def fit_probe(
    network: nn.Module, feed: Feed, train: Sequence[Sample], recipe: Recipe, context: FitContext
) -> None:
    """Train the last layer in place. The rest, its batch norms' statistics too, stays as it is."""
    classes, device = context.classes, next(network.parameters()).device
    head = network.get_submodule(head_name(network, len(classes)))
    features = _Features(network.eval(), head, feed, recipe.training_precision)
    features.learn(train)
    kinds = [kind.name for kind in context.answer_kinds]
    probe, squash = nn.Sequential(head, nn.Flatten()), activation(classes, kinds)

    def predict(samples: Sequence[Sample]) -> Any:
        with torch.no_grad():
            fed = features.network_input(features.stacked(samples), device, None)
            return squash(probe(fed)).cpu().numpy()

    exact = recipe.changed({"training_precision": "fp32"})
    stage = partial(Supervised, probe, train, classes, features, exact, kinds)
    loop.train(probe, [stage], lambda: predict, context)
