"""Cartoon faces: each subject has looks of their own, and each picture its own noise."""

import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from affectbench.core.hashing import derived_seed
from affectbench.core.samples import Pixels
from affectbench.media.images import encode_png
from affectbench.tables.writing import write_csv

# Smile, mouth opening, eye opening, brow height and brow slant, each from -1 to 1.
EXPRESSIONS = {
    "anger": (-0.3, -0.8, -0.4, -0.8, -1.0),
    "disgust": (-0.7, 0.0, -0.9, -0.6, -0.3),
    "fear": (-0.4, 0.4, 0.8, 0.5, 0.8),
    "happiness": (1.0, 0.1, -0.2, 0.0, 0.0),
    "sadness": (-1.0, -0.8, -0.3, 0.0, 1.0),
    "surprise": (0.0, 1.0, 1.0, 1.0, 0.0),
    "neutral": (0.0, -0.8, 0.0, 0.0, 0.0),
}
# A file of this name beside the data marks every result on it as synthetic.
MARKER = "SYNTHETIC.txt"
_CANVAS = 192


def wears_glasses(subject: str) -> bool:
    return derived_seed(0, subject) % 2 == 0


def draw_face(emotion: str, subject: str, take: int, size: int = 48) -> Pixels:
    """The same arguments give the same picture."""
    looks = np.random.default_rng(derived_seed(1, subject))
    moment = np.random.default_rng(derived_seed(take, f"{subject} {emotion}"))
    strength, habit = looks.uniform(0.6, 1.1), looks.normal(0, 0.15, 5)
    pose = np.array(EXPRESSIONS[emotion]) * strength + habit + moment.normal(0, 0.15, 5)
    smile, mouth, eyes, brows, slant = np.clip(pose, -1, 1).tolist()
    width, spacing, tone = looks.uniform(62, 78), looks.uniform(26, 33), looks.uniform(0.6, 1)
    x, y = (_CANVAS / 2 + moment.normal(0, 2.5, 2)).tolist()

    image = Image.new("RGB", (_CANVAS, _CANVAS), (int(moment.uniform(50, 110)),) * 3)
    pen = ImageDraw.Draw(image)
    pen.ellipse(
        (x - width, y - 88, x + width, y + 88), (int(250 * tone), int(210 * tone), int(170 * tone))
    )
    for side in (-1, 1):
        eye, lid, brow = x + side * spacing, 8 + 5 * eyes, y - 42 - 8 * brows
        pen.ellipse((eye - 13, y - 18 - lid, eye + 13, y - 18 + lid), "white")
        pen.ellipse((eye - 5, y - 23, eye + 5, y - 13), "black")
        pen.line((eye - side * 15, brow - 8 * slant, eye + side * 15, brow + 8 * slant), "black", 6)
        if wears_glasses(subject):
            pen.ellipse((eye - 21, y - 36, eye + 21, y), outline="dimgray", width=3)
    arc = [(x + 32 * math.cos(a), math.sin(a)) for a in np.linspace(0, math.pi, 12)]
    lip, gap = y + 44 - 6 * smile, 2.5 + 7 * (mouth + 1)
    upper = [(across, lip + bulge * (16 * smile - gap)) for across, bulge in arc]
    lower = [(across, lip + bulge * (16 * smile + gap)) for across, bulge in reversed(arc)]
    pen.polygon(upper + lower, (90, 20, 20))

    pixels = np.asarray(image.resize((size, size), Image.Resampling.BILINEAR), np.float64)
    return np.clip(pixels + moment.normal(0, 1.5, (size, size, 1)), 0, 255).astype(np.uint8)


def write_faces(folder: Path, subjects: int, takes: int, size: int = 48) -> Path:
    """Images of every expression and a manifest with subjects. Returns the manifest's path."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARKER).write_text("Drawn by affectbench. Scores on it are no benchmark results.\n")
    rows = []
    for subject in (f"s{number:02}" for number in range(1, subjects + 1)):
        (folder / subject).mkdir(parents=True, exist_ok=True)
        for emotion in EXPRESSIONS:
            for take in range(takes):
                name = f"{subject}/{emotion}_{take}.png"
                (folder / name).write_bytes(encode_png(draw_face(emotion, subject, take, size)))
                rows.append((name, emotion, subject, "yes" if wears_glasses(subject) else "no"))
    write_csv(folder / "manifest.csv", ("path", "gold", "subject", "glasses"), rows)
    return folder / "manifest.csv"
