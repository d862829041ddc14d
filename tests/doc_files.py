"""Writers of the files that the manual's commands name. Each takes the path to write."""

import json
import shutil
from itertools import islice
from pathlib import Path

import emersk_look_alikes as people
import facial_r1_look_alikes as units
import look_alikes
import micro_look_alikes as micro
import numpy as np
from clips import write_clip
from command_line import cli
from doc_pages import ROOT
from micro_clips import write_warped_clips
from PIL import Image
from skimage.data import astronaut
from toy_models import write_onnx

from affectbench.benchmarks.catalog import find_benchmark
from affectbench.benchmarks.task import load_task
from affectbench.core.options import DataOptions
from affectbench.synthetic import write_faces
from affectbench.tables.writing import write_csv

PERSON = astronaut()[::2, ::2]
_HEAD = astronaut()[40:200:2, 145:305:2]
_NETWORK = """
from torch import nn

def Net(outputs):
    pooled = nn.Conv2d(3, 4, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    return nn.Sequential(*pooled, nn.Linear(4, outputs))
"""


def lines(*text):
    return lambda path: look_alikes.write_lines(path, *text)


def beside(write):
    """For a writer that takes the folder and chooses the name."""
    return lambda path: write(path.parent)


def run_of(command):
    """A run folder that the page takes for granted."""
    return lambda path: cli("run", *command.split(), "--out", path)


def model_of(command):
    """The model file that a run leaves."""

    def write(path):
        run_of(command)(run := Path(f"{path.stem}-{path.parent.name}-run"))
        shutil.copytree(next(run.glob("jobs/fit-*/model")), path.parent, dirs_exist_ok=True)
        (path.parent / "model.toml").rename(path)

    return write


def predictions(data, *benchmarks, **answer):
    """One answer for every test sample."""

    def write(path):
        tasks = [
            load_task(find_benchmark(b), data, DataOptions(), trains=False) for b in benchmarks
        ]
        rows = [(r.id, t.datasets[0].name, *answer.values()) for t in tasks for r in t.test]
        write_csv(path, ("id", "dataset", *answer), rows)

    return write


def examples(path):
    shutil.copytree(ROOT / "examples", path)


def onnx_model(path):
    write_onnx(path.parent).rename(path)


def grey_graph(path):
    """It takes 64 × 64 grey images, with their channel last."""
    import onnx
    import onnx.parser

    graph = """
        <ir_version: 8, opset_import: ["": 13]>
        even (float[n, 64, 64, 1] image) => (float[n, 7] chances)
        <float[1, 7] weights = {1, 2, 3, 4, 5, 6, 7}> {
            grey = ReduceMean <axes = [1, 2], keepdims = 0> (image)
            logits = MatMul(grey, weights)
            chances = Softmax(logits)
        }
    """
    onnx.save(onnx.parser.parse_model(graph), path)


def module_with_weights(path):
    """net.py, and weights.pt beside it."""
    import torch

    path.write_text(_NETWORK)
    exec(_NETWORK, names := {})
    torch.save(names["Net"](7).state_dict(), path.with_name("weights.pt"))


def describing_model(path):
    """It answers in text, which every benchmark of Facial-R1 takes."""
    path.write_text("from facial_r1_look_alikes import Describes as Model\n")


def two_test_faces(path):
    for name in ("test/happy/PrivateTest_1", "test/sad/PrivateTest_2", "train/sad/Training_3"):
        look_alikes.write_image(path / f"{name}.jpg")


def drawn_faces(path, size=48):
    """Of four subjects. `path` may be the folder or its manifest."""
    manifest = write_faces(path.parent if path.suffix else path, subjects=4, takes=1, size=size)
    manifest.rename(path if path.suffix else manifest)


def photo(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(astronaut()[:300, 100:400]).save(path)


def video(path):
    """Slow, so that four frames last long enough for a gait."""
    write_clip(path, [astronaut()[:360]] * 4, range(0, 500, 125))


def labelled_videos(path):
    labels = ("anger", "sadness") * 2
    for number, label in enumerate(labels):
        people.clip(path.parent / f"{number}.avi", label, PERSON, number, frames=4)
    splits = ("train", "train", "test", "test")
    rows = [(f"{n}.avi", *row) for n, row in enumerate(zip(labels, splits, strict=True))]
    write_csv(path, ("path", "gold", "split"), rows)


def few_gaits(path):
    """Of three subjects, and so for three folds."""
    people.write_gaits(path, dict(islice(people.gait_labels().items(), 12)))


def _with_faces(folder):
    """Every frame becomes a face that the detector finds, shifted by a pixel or two."""
    frames = (file for file in sorted(folder.rglob("*")) if file.suffix in (".png", ".jpg"))
    for number, file in enumerate(frames):
        Image.fromarray(np.roll(_HEAD, number % 3, axis=1)).save(file)


def dfme(path):
    _with_faces(write_warped_clips(path, None, subjects=10, clips_per_subject=1, frames=3))


def dfme_challenge(path):
    _with_faces(micro.write_challenge(path))


def samm(path):
    rows = [micro.samm_row(6, "006_1_2", "Anger"), micro.samm_row(28, "028_4_1", "Surprise")]
    micro.write_samm_sheet(path, rows)
    for subject, name, *_ in rows:
        micro.write_frames(path / subject / name, range(9998, 10002), subject + "_{:05}.jpg")
    _with_faces(path)


def three_micro_sets(path):
    samm(path / "samm")
    rows = [micro.casme2_row(1, "EP02_01f", "happiness")]
    micro.write_sheet(path / "casme2/CASME2-coding-20140508.xlsx", micro.CASME2_HEADERS, rows)
    micro.write_frames(path / "smic/HS/s1/micro/negative/s1_ne_01", range(3), "reg_image{}.bmp")


def authors_disfa(path):
    units.authors_lines(path.parent, "DISFA")


def deepface_output(path):
    face = {"emotion": {name: 100 * (name == "sad") for name in look_alikes.FOLDERS}}
    face |= {"dominant_emotion": "sad", "region": {"x": 0, "y": 0, "w": 48, "h": 48}}
    path.write_text(json.dumps({f"{one.stem}.jpg": [face] for one in look_alikes.FACES}))
