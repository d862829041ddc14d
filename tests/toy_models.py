"""Flat-coloured images whose red value spells their class, and models that read it."""

import json
import textwrap
from pathlib import Path

import numpy as np
import tomli_w
from PIL import Image

CLASSES = ("anger", "disgust", "fear", "happiness", "sadness", "surprise", "neutral")
RED_STEP = 30


def write_colour(file, label, number, size=(8, 8)):
    """Green holds the image's number, so that a model can tell the images of a class apart."""
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, (RED_STEP * CLASSES.index(label), number, 200)).save(file)


def write_colours(folder, **per_class):
    """Class folders for each split, as in `train=4, test=3`, with images of mixed sizes."""
    number = 0
    for split, count in per_class.items():
        for label in CLASSES:
            for take in range(count):
                file = folder / split / label / f"{label}_{take}.png"
                write_colour(file, label, number, (8 + number % 3, 8 + number % 5))
                number += 1
    return folder


def write_subjects(folder, subjects=4):
    """A manifest in which each subject shows each class once, and no split."""
    rows = ["path,gold,subject,mood"]
    for subject in range(subjects):
        for index, label in enumerate(CLASSES):
            write_colour(folder / f"{label}_{subject}.png", label, 7 * subject + index)
            rows.append(f"{label}_{subject}.png,{label},person{subject},{label}")
    (folder / "manifest.csv").write_text("\n".join(rows) + "\n")
    return folder / "manifest.csv"


def shown_class(image):
    return CLASSES[int(image[0, 0, 0]) // RED_STEP]


def shown_number(image):
    return int(image[0, 0, 1])


def scores_for(image):
    """Right, and different for every image."""
    doubt = shown_number(image) / 4096
    return [1 - 6 * doubt if name == shown_class(image) else doubt for name in CLASSES]


class Perfect:
    classes = CLASSES

    def predict(self, samples):
        return [scores_for(sample.image) for sample in samples]


class Counting(Perfect):
    """Its weights count as known, so the runner has no reason to ask twice."""

    files = ()

    def __init__(self):
        self.asked = 0

    def predict(self, samples):
        self.asked += len(samples)
        return super().predict(samples)


def write_model(folder, source, name="Mine"):
    """A model file that sees this module's names. Returns what --model takes."""
    header = f"import sys\nsys.path.append({str(Path(__file__).parent)!r})\n"
    (folder / "mine.py").write_text(f"{header}from toy_models import *\n{textwrap.dedent(source)}")
    return f"{folder / 'mine.py'}:{name}"


def write_onnx(folder, *, outputs=7, batch="n", layout="nchw", weights_file=None, tilt=0, **keys):
    """A graph that scores each class by how near the first channel is to its red value."""
    import onnx
    from onnx import TensorProto, helper, numpy_helper

    centres = RED_STEP * np.arange(outputs, dtype=np.float32) / 255
    weights = np.zeros((3, outputs), np.float32)
    weights[0] = 2 * centres + tilt
    shape, axes = ([batch, 3, 4, 6], [2, 3]) if layout == "nchw" else ([batch, 4, 6, 3], [1, 2])
    graph = helper.make_graph(
        [
            helper.make_node("ReduceMean", ["image"], ["colour"], axes=axes, keepdims=0),
            helper.make_node("Gemm", ["colour", "weights", "bias"], ["scores"]),
        ],
        "nearest-red",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, [batch, outputs])],
        [
            numpy_helper.from_array(weights, "weights"),
            numpy_helper.from_array(-(centres**2), "bias"),
        ],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    if weights_file:
        (folder / weights_file).unlink(missing_ok=True)
    external = {"save_as_external_data": bool(weights_file), "location": weights_file}
    onnx.save(model, folder / "net.onnx", size_threshold=0, **external)
    described = {"kind": "onnx", "path": "net.onnx", "classes": CLASSES, "output": "logits"}
    described["input"] = {"size": [4, 6], "layout": layout} | keys.pop("input", {})
    kept = {key: value for key, value in (described | keys).items() if value is not None}
    (folder / "net.toml").write_text(tomli_w.dumps(kept))
    return folder / "net.toml"


def journal_rows(run):
    """Every stored prediction, sorted by seed and id, with its first kind's value or scores."""
    files = run.glob("jobs/*/predictions.jsonl")
    rows = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    rows = [row | next(iter(row.get("answers", {}).values()), {}) for row in rows]
    return sorted(rows, key=lambda row: (row["seed"], row["id"]))


def forget_digests(run):
    """As in a folder of an earlier release, whose answers a test may then edit."""
    record = json.loads((run / "run.json").read_text())
    (run / "run.json").write_text(json.dumps(record | {"digests": {}}))
