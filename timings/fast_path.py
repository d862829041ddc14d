"""GiMeFive from image files: affectbench against the usual script, in one run.

    python timings/fast_path.py FER2013_FOLDER [TRAINED_GIMEFIVE/model.toml]

The usual script has torchvision transforms per image, batches of 16, and eager fp32. Both sides
use the same weights and files. Start-up (imports, loading, int8 calibration) is left out of both.
"""

import argparse
import copy
import random
import tempfile
import time
from functools import partial
from pathlib import Path

import torch
from machine import processor_name
from PIL import Image
from torch import nn
from torchvision import transforms

from affectbench import DataOptions, FitContext, ModelOptions, convert
from affectbench.benchmarks.task import load_task
from affectbench.core.parallel import usable_cores
from affectbench.models.loading import load_model
from affectbench.runner.fitting import quantised
from affectbench.runner.plan import Plan
from affectbench.runner.predicting import predictor_for
from affectbench.suites.gimefive import FER2013
from affectbench.suites.gimefive.networks import gimefive
from affectbench.training.devices import fastest_training_precision

CLASSES, SPEC = FER2013.classes, FER2013.input
TRANSFORM = transforms.Compose(
    [
        transforms.Resize(SPEC.size),
        transforms.Grayscale(3),
        transforms.ToTensor(),
        transforms.Normalize(SPEC.mean, SPEC.std),
    ]
)


class Files(torch.utils.data.Dataset):
    def __init__(self, records):
        self.records = records

    def __len__(self):
        return len(self.records)

    def __getitem__(self, index):
        record = self.records[index]
        image = Image.open(record.inputs["image"].path).convert("RGB")
        return TRANSFORM(image), CLASSES.index(record.target.label)


def as_in_the_paper(network):
    """The same function in the default layout, with ReLU before pooling, and torch's dropout."""
    layers = list(copy.deepcopy(network).to(memory_format=torch.contiguous_format))
    for index in [i for i, layer in enumerate(layers) if isinstance(layer, nn.MaxPool2d)]:
        layers[index : index + 2] = layers[index + 1], layers[index]
    return nn.Sequential(*(nn.Dropout(x.p) if isinstance(x, nn.Dropout) else x for x in layers))


def usual_inference(network, records):
    network.eval()
    with torch.no_grad():
        loader = torch.utils.data.DataLoader(Files(records), batch_size=16)
        return sum(int((network(images).argmax(1) == labels).sum()) for images, labels in loader)


def usual_training(network, records):
    optimizer = torch.optim.SGD(network.train().parameters(), 0.001, 0.9, weight_decay=1e-4)
    for images, labels in torch.utils.data.DataLoader(Files(records), batch_size=16, shuffle=True):
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(images), labels).backward()
        optimizer.step()


def our_inference(plan, records):
    gold = {record.id: CLASSES.index(record.target.label) for record in records}
    answered = [
        a for batch in predictor_for(plan, plan.model.instance, 0).predict(records) for a in batch
    ]
    return sum(answer.scores.index(max(answer.scores)) == gold[i] for i, answer in answered)


def our_training(task, records):
    plan = Plan(task, load_model("gimefive", {"epochs": 1, "device": "cpu"}, SPEC), ModelOptions())
    with tempfile.TemporaryDirectory() as folder:
        context = FitContext(CLASSES, SPEC, 0, Path(folder), lambda _: None, lambda _: None)
        plan.model.instance.fit(
            [plan.sample(r, 0, labelled=True) for r in records], [], [], context
        )


def fp32_ceiling(ghz):
    """Operations a second that the cores can't pass: two fused multiply-adds a cycle and lane.

    A measured matrix product is no ceiling, as its library may leave the widest registers idle.
    """
    lanes = {"AVX512": 16, "AVX2": 8}.get(torch.backends.cpu.get_cpu_capability())
    return ghz and lanes and usable_cores() * ghz * 1e9 * lanes * 2 * 2


def least_operations(network):
    """For one image. Products with padding don't count, as a fast convolution skips them."""
    total, values = 0, torch.zeros(1, 3, *SPEC.size)
    for layer in network:
        if isinstance(layer, nn.Conv2d):
            image, kernel = (
                torch.ones(1, 1, *values.shape[2:]),
                torch.ones(1, 1, *layer.kernel_size),
            )
            taps = nn.functional.conv2d(image, kernel, padding=layer.padding).sum()
            total += int(taps) * layer.in_channels * layer.out_channels
        elif isinstance(layer, nn.Linear):
            total += layer.weight.numel()
        values = layer(values)
    return 2 * total


def in_turns(sides, arguments):
    """Each side's result and best seconds: a shared machine's speed drifts within a minute."""
    clock, runs = time.process_time if arguments.busy else time.perf_counter, {}
    for _ in range(arguments.rounds):
        for name, side in sides.items():
            start = clock()
            measured = side(), clock() - start
            runs[name] = min(runs.get(name, measured), measured, key=lambda run: run[1])
    return runs


def time_inference(task, arguments, has_bf16):
    test = task.limited(arguments.images).test
    plans = {}
    for precision in ("fp32", *(["bf16"] if has_bf16 else []), "int8"):
        loaded = load_model(arguments.model, {"precision": precision, "device": "cpu"}, SPEC)
        plans[precision] = plan = Plan(task, loaded, ModelOptions())
        quantised(plan, loaded.instance, None)
        our_inference(plan, test[:64])
    with tempfile.TemporaryDirectory() as folder:
        converted = load_model(convert(arguments.model, Path(folder, "net.onnx")), {}, SPEC)
    plans["fp32, ONNX"] = Plan(task, converted, ModelOptions())
    our_inference(plans["fp32, ONNX"], test[:64])
    usual = as_in_the_paper(plans["fp32"].model.instance.network)
    usual_inference(usual, test[:64])
    operations, ceiling = least_operations(usual), fp32_ceiling(arguments.ghz)
    sides = {"usual script": partial(usual_inference, usual, test)}
    sides |= {f"affectbench {k}": partial(our_inference, plan, test) for k, plan in plans.items()}
    runs = in_turns(sides, arguments)
    bound = f"{ceiling / 1e9:.0f} GFLOP/s" if ceiling else "unknown without --ghz, or beyond x86"
    print(f"{operations / 1e9:.3f} GFLOP an image; the ceiling in fp32 is {bound}")
    print(f"\nInference on {len(test):,} files   images/s  of usual  of ceiling  accuracy")
    for name, (correct, seconds) in runs.items():
        rate, gain = len(test) / seconds, runs["usual script"][1] / seconds
        bounded = ceiling and not name.endswith(("bf16", "int8"))
        share = f"{rate * operations / ceiling:.0%}" if bounded else "-"
        print(f"{name:26} {rate:8.0f} {gain:8.2f}x {share:>11} {correct / len(test):9.2%}")


def time_training(task, arguments):
    """One epoch from the files. Ours includes building the network and writing a checkpoint."""
    train = random.Random(0).sample(list(task.folds[0].train), arguments.training_images)
    usual = as_in_the_paper(gimefive(len(CLASSES)))
    sides = {
        "usual script": partial(usual_training, usual),
        "affectbench": partial(our_training, task),
    }
    for side in sides.values():
        side(train[:32])
    runs = in_turns({name: partial(side, train) for name, side in sides.items()}, arguments)
    print(f"\nTraining on {len(train):,} files      images/s  of usual")
    for name, (_, seconds) in runs.items():
        print(f"{name:26} {len(train) / seconds:8.1f} {runs['usual script'][1] / seconds:8.2f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("model", nargs="?", help="Without it, only training is timed.")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--images", type=int, default=1200)
    parser.add_argument("--training-images", type=int, default=1600)
    parser.add_argument("--ghz", type=float, help="The processor's highest clock, with its boost.")
    parser.add_argument("--busy", action="store_true", help="Count processor time, not the clock.")
    arguments = parser.parse_args()
    task = load_task(FER2013, arguments.data, DataOptions(), trains=False)
    has_bf16 = fastest_training_precision(torch.device("cpu")) == "bf16"
    print(f"{processor_name()}; bf16 in hardware: {'yes' if has_bf16 else 'no'}")
    if arguments.model:
        time_inference(task, arguments, has_bf16)
    if arguments.training_images:
        time_training(task, arguments)


if __name__ == "__main__":
    main()
