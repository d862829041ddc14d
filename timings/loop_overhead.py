"""What the training loop adds to a bare PyTorch step, for source-only training.

    python timings/loop_overhead.py [--backbone small] [--steps 128]

Both sides train the same network on the same augmented faces, in alternating rounds. The loop also
plans and seeds each step, schedules the rate, and writes the epoch's checkpoint.
A third side takes one ready batch again and again, which shows the cost of augmentation.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch
from machine import best_of, processor_name
from torch.nn.functional import cross_entropy

from affectbench.core.model import FitContext
from affectbench.core.records import Record, Target
from affectbench.core.samples import Sample
from affectbench.preprocess.face_regions import MEAN_LANDMARKS
from affectbench.suites.cd_fer.methods import SourceOnly
from affectbench.synthetic import EXPRESSIONS, draw_face
from affectbench.training import loop
from affectbench.training.optimizers import make_optimizers

CLASSES = tuple(EXPRESSIONS)


class Held:
    def __init__(self, array: np.ndarray) -> None:
        self.load = lambda: array


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--backbone", default="small")
    parser.add_argument("--steps", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    model = SourceOnly("cpu", backbone=arguments.backbone, epochs=1, training_precision="fp32")
    model.use(model.build(len(CLASSES)), CLASSES)
    network, recipe, feed, device = model.network, model.recipe, model.feed, model.device
    faces = [
        Record(
            name,
            Target(name),
            {"image": Held(draw_face(name, "s", 0)), "landmarks": Held(MEAN_LANDMARKS)},
        )
        for name in CLASSES
    ]
    labels = torch.arange(arguments.steps * recipe.batch_size) % len(CLASSES)
    samples = [Sample(faces[label], labelled=True) for label in labels]
    stage, arrays = model.stages(samples, [])[0](), feed.stacked(samples)
    [optimizer] = make_optimizers(network, recipe)

    def fed(rows: torch.Tensor) -> object:
        return feed.network_input({n: a[rows] for n, a in arrays.items()}, device, recipe)

    def bare(ready: object = None) -> None:
        network.train()
        for rows in torch.randperm(len(labels)).split(recipe.batch_size):
            batch = ready or fed(rows)
            found, gold = network.heads(network.features(batch), batch.source), labels[rows]
            optimizer.zero_grad()
            (cross_entropy(found.logits, gold) + cross_entropy(found.auxiliary, gold)).backward()
            optimizer.step()

    def on_the_loop() -> None:
        with tempfile.TemporaryDirectory() as folder:
            context = FitContext(CLASSES, model.input, 0, Path(folder), lambda _: None, len)
            loop.train(network, [lambda: stage], lambda: None, context)

    ready = fed(torch.arange(recipe.batch_size))
    sides = {"the loop": on_the_loop, "bare": bare, "bare, one ready batch": lambda: bare(ready)}
    rounds = [{n: best_of(1, work) for n, work in sides.items()} for _ in range(arguments.rounds)]
    seconds = {name: min(found[name] for found in rounds) for name in sides}
    print(f"{processor_name()}; {torch.get_num_threads()} threads; {arguments.backbone}")
    for name, taken in seconds.items():
        added = (
            "" if name == "the loop" else f"; the loop adds {seconds['the loop'] / taken - 1:.1%}"
        )
        print(f"{name}: {len(labels) / taken:,.0f} images a second{added}")


if __name__ == "__main__":
    main()
