"""Tiny copies of EMERSK's data sets in their layouts, and toy models for them.

A picture's top left corner is a grey that spells its class, and so is a gait's stride.
"""

import json

import h5py
import numpy as np
from clips import flat, write_clip
from look_alikes import write_lines
from PIL import Image

SEVEN = ("anger", "disgust", "fear", "happiness", "neutral", "sadness", "surprise")
SPELLED = (*SEVEN, "relief", "ngt srp")
# In the order of E-Gait's codes.
FOUR = ("happiness", "anger", "sadness", "neutral")
FACE_BOX = (88, 33, 136, 81)
STREAMS = ("face", "pose", "gait", "context")
_CORNER = 24


def picture(label, base=None, noise=0):
    pixels = flat(128, 48, 48) if base is None else base.copy()
    pixels[:_CORNER, :_CORNER] = 20 + 25 * SPELLED.index(label)
    pixels[-1, -1] = noise
    return pixels


def _still_video(path, pixels, frames):
    """Slow, so that four frames last long enough for a gait."""
    return write_clip(path, [pixels] * frames, range(0, 125 * frames, 125))


def clip(path, label, base=None, noise=0, frames=2):
    return _still_video(path, picture(label, base, noise), frames)


def gait(label, frames=12, seed=0):
    """The root moves along x by the class's number in each frame."""
    joints = np.random.default_rng(seed).normal(0, 0.2, (frames, 16, 3))
    joints[:, 0] = 0
    joints[..., 0] += SPELLED.index(label) * np.arange(frames)[:, None]
    return joints.reshape(frames, 48)


def write_hdf5(path, entries):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        for key, value in entries.items():
            file[key] = value
    return path


def gait_labels(subjects=3):
    """Raters saw another emotion than the acted one, which the key names."""
    acted = {"Angry": "an", "Happy": "ha", "Neutral": "nu", "Sad": "sa"}
    keys = [f"{n:03}_{word}_positions.csv" for n in range(1, subjects + 1) for word in acted]
    keys += [f"ale_walk_{code}_1_fin_positions.csv" for code in acted.values()]
    keys += ["104_02_positions.csv", "File1_positions.csv"]
    return {key: FOUR[number % 4] for number, key in enumerate(keys)}


CODES = "labels.h5:happy,angry,sad,neutral"


def write_gaits(folder, labels=None, name="", order=FOUR):
    labels = labels or gait_labels()
    gaits = {key: gait(label, 10 + n % 5, n) for n, (key, label) in enumerate(labels.items())}
    write_hdf5(folder / f"features{name}.h5", gaits)
    write_hdf5(folder / f"labels{name}.h5", {k: order.index(v) for k, v in labels.items()})
    return folder


def write_caer_s(folder, base=None, lists=True, box=(20, 20, 60, 44)):
    """Three test images per class: one in each list, and one in none."""
    names = ("Anger", "Disgust", "Fear", "Happy", "Neutral", "Sad", "Surprise")
    root, lines = folder / "CAER-S", {"train": [], "val": [], "test": []}
    images = (("Train", 1, "train"), ("Train", 2, "train"))
    images += (("test", 1, "val"), ("test", 2, "test"), ("test", 3, None))
    for code, (label, name) in enumerate(zip(SEVEN, names, strict=True)):
        for noise, (split, number, listed) in enumerate(images):
            on_disk = "Angry" if (name, split) == ("Anger", "test") else name
            (root / split / on_disk).mkdir(parents=True, exist_ok=True)
            Image.fromarray(picture(label, base, noise)).save(
                root / split / on_disk / f"{number:04}.png"
            )
            if listed:
                lines[listed].append(f"{name}/{number:04}.png,{code},{','.join(map(str, box))}")
    for part in lines if lists else ():
        write_lines(root / f"{part}.txt", *lines[part])
    return folder


def write_fabo(folder, base=None, subjects=3):
    """A video per subject and class, with two cycles of the expression in it."""
    rows = []
    for subject in range(subjects):
        for label, written in (("anger", "ANGER"), ("ngt srp", "NGT SRP")):
            name = f"videos/{subject}-{written}.avi"
            clip(folder / name, label, base, subject, frames=8)
            rows += [f"{name},{subject:03},{written},{first},{first + 3}" for first in (0, 4)]
    write_lines(folder / "manifest.csv", "path,subject,label,first_frame,last_frame", *rows)
    return folder


def write_groupwalk(folder, base=None, videos=4):
    """Two people side by side in each video, numbered anew in each."""
    rows = []
    for video in range(videos):
        labels = FOUR[video % 4], FOUR[(video + 1) % 4]
        frame = np.hstack([picture(label, base, video) for label in labels])
        _still_video(folder / f"{video}.avi", frame, 4)
        height, width = frame.shape[0], frame.shape[1] // 2
        rows += [
            f"{video}.avi,{n},{label},0,3,{n * width},0,{(n + 1) * width},{height},street,"
            f'{8 + video}:00,"busy street,old building"'
            for n, label in enumerate(labels)
        ]
    header = "path,track,label,first_frame,last_frame,x1,y1,x2,y2,place,time,pairs"
    write_lines(folder / "people.csv", header, *rows)
    return folder


def write_gemep(folder, base=None, actors=3):
    codes = {"ang": "anger", "peu": "fear", "rel": "relief"}
    for actor in range(1, actors + 1):
        for code, label in codes.items():
            clip(folder / f"{actor:02}{code}_Gvideo.avi", label, base, actor, frames=4)
    return folder


def write_styled_actors(folder, actors=6, takes=4):
    """An actor's way of showing an emotion stands out more than what all actors share."""
    rng = np.random.default_rng(0)
    shared = {code: rng.normal(0, 6, (8, 8)) for code in ("ang", "fea", "joy", "sad")}
    for actor in range(1, actors + 1):
        for code, common in shared.items():
            style = rng.normal(0, 20, (8, 8))
            for take in range(takes):
                grey = (128 + common + style + rng.normal(0, 8, (8, 8))).clip(0, 255)
                frame = grey.astype(np.uint8)[..., None].repeat(3, axis=2)
                write_clip(folder / f"{actor:02}{code}_{take}.avi", [frame])
    return folder


def _spelled(pixels):
    return SPELLED[round((pixels[1, 1, 0] - 20) / 25)]


class Corner:
    """Reads only the picture, so no detector runs."""

    classes = SPELLED
    inputs = ("image",)

    def predict(self, samples):
        return [_spelled(sample.image) for sample in samples]


class Stride:
    classes = SPELLED

    def predict(self, samples):
        return [SPELLED[round(float(s.gait[1, 0] - s.gait[0, 0]))] for s in samples]


class EveryStream:
    """Answers from the picture or the gait, and logs which streams and metadata it got."""

    classes = SPELLED
    inputs = ("image", *STREAMS)

    def __init__(self, log):
        self.log = log

    def predict(self, samples):
        for sample in samples:
            got = [name for name in STREAMS if sample.input(name) is not None]
            self.log.append((*got, *sorted(sample.metadata)))
        names = (Stride if samples[0].image is None else Corner)().predict(samples)
        return [[0.9 if name == other else 0.1 / 8 for other in SPELLED] for name in names]


class Nearest:
    """The class of the most similar training picture."""

    inputs = ("image",)
    validation_share = 0.0
    classes = ()

    def fit(self, train, validation, adapt, context):
        self.classes = context.classes
        self.known = [(sample.image.ravel().tolist(), sample.label) for sample in train]

    def predict(self, samples):
        pixels = np.array([known for known, _ in self.known])
        distances = (((pixels - sample.image.ravel()) ** 2).sum(axis=1) for sample in samples)
        return [self.known[row.argmin()][1] for row in distances]

    def save(self, folder):
        (folder / "known.json").write_text(json.dumps(self.known))

    def load(self, folder):
        self.known = json.loads((folder / "known.json").read_text())


CORNER, STRIDE, NEAREST = (f"{__file__}:{name}" for name in ("Corner", "Stride", "Nearest"))
