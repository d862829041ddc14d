"""GiMeFive from image files: affectbench against the usual script, in one run.

    python timings/fast_path.py FER2013_FOLDER TRAINED_GIMEFIVE/model.toml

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
from machine import best_of, processor_name
from PIL import Image
from torch import nn
from torch.utils.flop_counter import FlopCounterMode
from torchvision import transforms

from affectbench import DataOptions, FitContext, ModelOptions, convert
from affectbench.benchmarks.gimefive import FER2013
from affectbench.benchmarks.task import load_task
from affectbench.models.loading import load_model
from affectbench.runner.plan import Plan
from affectbench.runner.predicting import predictor_for
from affectbench.runner.quantisation import quantised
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
    """The same function, in the default memory layout and with ReLU before pooling."""
    layers = list(copy.deepcopy(network).to(memory_format=torch.contiguous_format))
    for index in [i for i, layer in enumerate(layers) if isinstance(layer, nn.MaxPool2d)]:
        layers[index : index + 2] = layers[index + 1], layers[index]
    return nn.Sequential(*layers)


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


def matrix_product_peak():
    """Floating-point operations a second, at the best of several sizes."""
    matrices = [torch.randn(size, size) for size in (1024, 2048, 3072)]
    return max(2 * len(m) ** 3 / best_of(2, lambda m=m: m @ m) for m in matrices)


def timed(work, *arguments):
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("model")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--images", type=int, default=1200)
    parser.add_argument("--training-images", type=int, default=480)
    arguments = parser.parse_args()
    task = load_task(FER2013, arguments.data, DataOptions(), trains=False)
    test = task.limited(arguments.images).test
    has_bf16 = fastest_training_precision(torch.device("cpu")) == "bf16"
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
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        usual(torch.zeros(1, 3, *SPEC.size))
    operations = counter.get_total_flops()
    sides = {"usual script": partial(usual_inference, usual, test)}
    sides |= {f"affectbench {k}": partial(our_inference, plan, test) for k, plan in plans.items()}
    # In turns, and the best of each: a shared machine's speed drifts within a minute.
    runs, peak = {}, 0.0
    for _ in range(arguments.rounds):
        peak = max(peak, matrix_product_peak())
        for name, side in sides.items():
            measured = timed(side)
            runs[name] = min(runs.get(name, measured), measured, key=lambda run: run[1])

    print(f"{processor_name()}; bf16 in hardware: {'yes' if has_bf16 else 'no'}")
    print(f"Matrix-product peak {peak / 1e9:.0f} GFLOP/s; {operations / 1e9:.3f} GFLOP an image")
    print(f"\nInference on {len(test):,} files   images/s  of usual  of peak  accuracy")
    for name, (correct, seconds) in runs.items():
        rate, gain = len(test) / seconds, runs["usual script"][1] / seconds
        share = rate * operations / peak
        print(f"{name:26} {rate:8.0f} {gain:8.2f}x {share:8.0%} {correct / len(test):9.2%}")

    if not arguments.training_images:
        return
    train = random.Random(0).sample(list(task.folds[0].train), arguments.training_images)
    usual_training(usual, train[:32])
    theirs, ours = timed(usual_training, usual, train)[1], timed(our_training, task, train)[1]
    print(f"\nTraining on {len(train):,} files      images/s  of usual")
    for name, seconds in (("usual script", theirs), ("affectbench", ours)):
        print(f"{name:26} {len(train) / seconds:8.1f} {theirs / seconds:8.2f}x")


if __name__ == "__main__":
    main()
