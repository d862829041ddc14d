"""How fast JPEG files become batches at 224 px, with a network that costs nothing.

    python timings/feeding.py [--images 3000] [--side 400] [--rounds 3]
    python timings/feeding.py --memory 16000 32000

Training is an epoch of the real loop on a set that is not kept in memory, and inference is the
real predict loop. Each is timed with one loader and with two, beside torch's DataLoader with
torchvision's transforms and two workers. "Bytes" leaves out flipping and normalising, which an
accelerator would do; "floats" does them on the CPU, as the DataLoader's transforms do.
"""

import argparse
import json
import os
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median
from unittest import mock

import numpy as np
import torch
from machine import measure, processor_name
from PIL import Image
from torch import nn

import affectbench
from affectbench import ImageSpec, ModelOptions
from affectbench.extend_torch import ImageFeed, Recipe, TorchClassifier
from affectbench.runner.predicting import Predictor
from affectbench.synthetic import draw_face
from affectbench.training import loop

MEAN, STD, BATCH, KINDS = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225), 32, 64
SPEC = ImageSpec((224, 224), "rgb", mean=MEAN, std=STD)


class Free(nn.Linear):
    def forward(self, images):
        return super().forward(images[:, 0, 0, :1].float())


class Model(TorchClassifier):
    input, recipe = SPEC, Recipe(epochs=1, batch_size=BATCH, training_precision="fp32")

    def build(self, classes):
        return Free(1, classes)


def write_photos(folder, train, test, side):
    """A few grainy pictures, linked under many names."""
    chance = np.random.default_rng(0)
    for kind in range(KINDS):
        face = draw_face("happiness", str(kind), 0, size=side) + chance.normal(
            0, 6, (side, side, 1)
        )
        Image.fromarray(face.clip(0, 255).astype(np.uint8)).save(folder / f"{kind}.jpg", quality=90)
    for split, count in (("train", train), ("test", test)):
        for number in range(count):
            file = folder / "data" / split / ("anger", "fear")[number % 2] / f"{number}.jpg"
            file.parent.mkdir(parents=True, exist_ok=True)
            os.link(folder / f"{number % KINDS}.jpg", file)
    return folder / "data"


def run(data, loaders):
    with tempfile.TemporaryDirectory() as out:
        options = ModelOptions(select="last", workers=loaders)
        affectbench.run(
            "custom/emotion", Model("cpu"), data, out, audit=False, model_options=options
        )
        return json.loads(next(Path(out).glob("jobs/*/history.json")).read_text())


def ours(data, loaders, floats):
    """The seconds of the epoch, and of the predict loop."""

    seconds = []

    def timed(function):
        def call(*arguments):
            start, found = time.perf_counter(), function(*arguments)
            found = list(found) if function is predict else found
            seconds.append(time.perf_counter() - start)
            return found

        return call

    predict, epoch = Predictor.predict, loop._StageRun._finish_epoch
    fed = (
        ImageFeed.network_input if floats else lambda self, batch, *_: batch["image"][..., 0, None]
    )
    with (
        mock.patch.object(ImageFeed, "bytes_kept", 0),
        mock.patch("affectbench.runner.fitting._DECODED_BYTES_KEPT", 0),
        mock.patch.object(ImageFeed, "network_input", fed),
        mock.patch.object(Predictor, "predict", timed(predict)),
        mock.patch.object(loop._StageRun, "_finish_epoch", timed(epoch)),
    ):
        run(data, loaders)
    return seconds


def data_loader(data):
    from torchvision import datasets, transforms

    seconds = []
    for split, flip in (("train", [transforms.RandomHorizontalFlip()]), ("test", [])):
        steps = [transforms.Resize(SPEC.size), *flip, transforms.ToTensor()]
        transform = transforms.Compose([*steps, transforms.Normalize(MEAN, STD)])
        images, network = datasets.ImageFolder(data / split, transform), Free(1, 2)
        start = time.perf_counter()
        for batch, _ in torch.utils.data.DataLoader(images, BATCH, bool(flip), num_workers=2):
            network(batch)
        seconds.append(time.perf_counter() - start)
    return seconds


def compare(data, images, rounds):
    sides = {
        f"{form}, {loaders}": partial(ours, data, loaders, form == "floats")
        for form in ("bytes", "floats")
        for loaders in (1, 2)
    } | {"DataLoader, 2": partial(data_loader, data)}
    times = [{name: side() for name, side in sides.items()} for _ in range(rounds)]
    print(f"{processor_name()}; images a second, median of {rounds}")
    for index, task in enumerate(("Training", "Inference")):
        rate = {name: images / median(one[name][index] for one in times) for name in sides}
        print(f"\n{task}:", "; ".join(f"{name}: {value:,.0f}" for name, value in rate.items()))
        for form in ("bytes", "floats"):
            two = rate[f"{form}, 2"]
            print(f"  {form}: two loaders are {two / rate[f'{form}, 1']:.2f} times one,", end=" ")
            print(f"and {two / rate['DataLoader, 2']:.2f} times the DataLoader")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--images", type=int, default=3000)
    parser.add_argument("--side", type=int, default=400)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--memory", type=int, nargs="+", help="Peak memory for these sizes instead."
    )
    parser.add_argument("--train-on", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.train_on:
        print(json.dumps(run(given.train_on, 2)))
        return
    for count in given.memory or [given.images]:
        with tempfile.TemporaryDirectory() as folder:
            data = write_photos(Path(folder), count, BATCH if given.memory else count, given.side)
            if given.memory:
                print(f"{count:,} images: {measure(__file__, '--train-on', data)[1]:.2f} GB")
            else:
                compare(data, count, given.rounds)


if __name__ == "__main__":
    main()
