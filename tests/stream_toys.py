"""Generated people whose streams each hold one bit of the answer, and a benchmark of them."""

import csv
import json
from dataclasses import replace

import numpy as np
from PIL import Image

import affectbench
from affectbench.benchmarks.custom import EMOTION
from affectbench.core.hashing import derived_seed, digest_bytes
from affectbench.core.records import Record, Target
from affectbench.core.samples import Sample
from affectbench.suites.emersk.people import STREAM_INPUTS

# Face, posture and gait each hold one bit of a class's position, and the context their parity.
# So one stream narrows eight classes down to four, and any three leave no doubt.
EIGHT = ("anger", "contempt", "disgust", "fear", "happiness", "neutral", "sadness", "surprise")
_SKELETON = np.array(
    [
        *([0, y, 0] for y in (1, 1.25, 1.5, 1.7)),
        *([side * x, y, 0] for side in (1, -1) for x, y in ((0.2, 1.45), (0.25, 1.2), (0.25, 0.9))),
        *([side * 0.1, y, 0] for side in (1, -1) for y in (1, 0.5, 0.05)),
    ]
)


def picture(side, rows, columns, random):
    pixels = random.integers(0, 120, (side, side, 3), np.uint8)
    pixels[rows, columns] += 120
    return pixels


def walk(frames, swing, random):
    joints = _SKELETON + random.normal(0, 0.01, (frames, 16, 3))
    phase = np.arange(frames) / 3 + random.uniform(0, 6)
    joints[:, [6, 15], 2] += swing * np.sin(phase)[:, None]
    return joints.reshape(frames, 48).astype(np.float32)


def streams(label, name):
    random, code = np.random.default_rng(derived_seed(0, name)), EIGHT.index(label)
    face, posture, gait = code & 1, code >> 1 & 1, code >> 2
    stripes, everywhere = slice(None, None, 6), slice(None)
    pose = _SKELETON + random.normal(0, 0.01, (3, 16, 3))
    pose[:, [6, 9], 1] += posture
    context = random.integers(0, 120, (128, 128, 3), np.uint8)
    context[..., face ^ posture ^ gait] += 120
    return {
        "face": picture(48, *(stripes, everywhere)[:: 1 if face else -1], random),
        "pose": pose.astype(np.float32),
        "gait": walk(random.integers(12, 40), 0.4 if gait else 0.1, random),
        "context": context,
    }


class Given:
    def __init__(self, value):
        self.value = value

    def load(self):
        return self.value

    def digest(self):
        return "none" if self.value is None else digest_bytes(self.value.tobytes())


def sample(metadata=None, **inputs):
    given = {name: Given(value) for name, value in inputs.items()}
    return Sample(Record("a", Target(), given, metadata=metadata or {}), visible=metadata or ())


def _generated(dataset, options):
    def inputs(record):
        lacks = [STREAM_INPUTS[name] for name in record.metadata.get("lacks", "").split()]
        made = streams(record.target.label, record.id + "unseen" * (record.split == "test"))
        return {name: Given(None if name in lacks else value) for name, value in made.items()}

    return replace(dataset, records=[replace(r, inputs=inputs(r)) for r in dataset.records])


TOY = replace(
    EMOTION, id="toy/streams", prepare=_generated, visible_metadata=("place", "time", "pairs")
)


def people(split, count, classes=EIGHT, **columns):
    """Rows of a manifest. The column `lacks` names the streams that they are without."""
    return [{"gold": classes[n % len(classes)], "split": split, **columns} for n in range(count)]


def manifest(folder, rows):
    folder.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (8, 8)).save(folder / "unread.png")
    headers = ["id", "path", *dict.fromkeys(name for row in rows for name in row)]
    with (folder / "index.csv").open("w", newline="", encoding="utf-8") as stream:
        table = csv.DictWriter(stream, headers)
        table.writeheader()
        table.writerows({"id": f"p{n:03}", "path": "unread.png"} | r for n, r in enumerate(rows))
    return folder / "index.csv"


def run(folder, rows, model="emersk", train=None, **settings):
    trains = model in ("emersk", "step", "caer-net-s") or train
    quick = {"epochs": 1, "batch_size": 16, "device": "cpu"} if trains else {}
    options = affectbench.ModelOptions(
        settings=quick | settings, select="last" if trains else None, train=train
    )
    data = manifest(folder / "data", rows)
    return affectbench.run(TOY, model, data, folder / "run", audit=False, model_options=options)


def model_file(folder):
    return folder / "run" / "jobs" / "fit-fold01-seed0" / "model" / "model.toml"


def explanations(folder):
    """By sample id."""
    files = (folder / "run").glob("jobs/*/predictions.jsonl")
    rows = (json.loads(line) for file in files for line in file.read_text().splitlines())
    return {row["id"]: json.loads(row["explanation"]) for row in rows if "explanation" in row}


class Colours:
    """A classifier of places that counts the pictures that it is shown."""

    classes = ("red_room", "green field", "blue sea")

    def __init__(self, log=None, turn=0):
        self.log, self.turn = log, turn

    def predict(self, samples):
        if self.log:
            # Not the setting's own file, whose content would be part of the model.
            with open(f"{self.log}.txt", "a") as log:  # noqa: PTH123
                log.write("asked\n" * len(samples))
        return [np.roll(sample.image.mean(axis=(0, 1)), self.turn) for sample in samples]


COLOURS = f"{__file__}:Colours"
