"""A look-alike of DFME's full release: still faces, slightly warped. The labels are synthetic."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from affectbench.synthetic import MARKER, draw_face
from affectbench.tables.writing import write_csv

CLASSES = ("anger", "contempt", "disgust", "fear", "happiness", "sadness", "surprise")
HEADERS = ("Subject", "Filename", "OnsetFrame", "ApexFrame", "OffsetFrame", "fps", "Emotion")
PART = "USTC_MEv4_partC_sub0111_sub0300"

# What moves, and where to (x outwards, y down). Contempt moves one side only.
_MOTIONS = {
    "anger": (("brow", (-0.6, 0.8)),),
    "contempt": (("corner", (0.6, -0.8)),),
    "disgust": (("nose", (0.0, -1.0)),),
    "fear": (("corner", (1.0, 0.0)), ("brow", (-0.6, -0.8))),
    "happiness": (("corner", (0.6, -0.8)),),
    "sadness": (("corner", (0.0, 1.0)),),
    "surprise": (("brow", (0.0, -1.0)),),
}


def still_face(faces, number, size):
    """A face, and its eyes and mouth corners (2 × 2 each). `faces` is the London set, or None."""
    if faces is None:
        points = np.array([(66, 78), (126, 78), (64, 136), (128, 136)]) * size / 192
        return draw_face("neutral", f"s{number}", 0, size), points[:2], points[2:]
    file = sorted(Path(faces, "neutral_front").glob("*.jpg"))[number]
    marks = np.loadtxt(Path(faces, "landmarks", f"{file.stem}.tem"), skiprows=1, max_rows=94) / 3
    image = Image.open(file).convert("RGB").resize((size, size), box=(75, 75, 375, 375))
    points = (marks[[0, 1, 87, 93]] - 75) * size / 300
    return np.asarray(image), points[:2], points[2:]


def _motion(emotion, eyes, corners, size):
    """Size × size × 2: where each pixel goes at the apex, in units of the strongest shift."""
    span = np.linalg.norm(eyes[1] - eyes[0])
    places = {"brow": eyes - (0, 0.3 * span), "corner": corners, "nose": (eyes + corners) / 2}
    grid = _grid(size)
    field = np.zeros_like(grid)
    for part, (outwards, down) in _MOTIONS[emotion]:
        for side, place in list(zip((-1, 1), places[part], strict=True))[emotion == "contempt" :]:
            weight = np.exp(-((grid - place) ** 2).sum(axis=2) / (2 * (0.22 * span) ** 2))
            field += weight[..., None] * (side * outwards, down)
    return field * span


def _grid(size):
    return np.stack(np.meshgrid(np.arange(size), np.arange(size)), axis=2).astype(np.float32)


def write_warped_clips(
    folder,
    faces,
    subjects,
    clips_per_subject,
    shuffled=False,
    *,
    frames=7,
    size=None,
    strength=0.06,
    noise=1.5,
    suffix=".jpg",
    seed=0,
):
    """Write the sheet and the frames, and return `folder`, for `dfme/10fold --data`.

    `faces` is the London set's folder; None takes drawn faces, which need `--detect none`. Ten
    folds need ten subjects. Classes take turns. `shuffled` permutes the labels over the clips.
    `strength` is the shift at the apex, as a share of the distance between the eyes.
    """
    folder, size = Path(folder), size or (64 if faces is None else 160)
    rng, grid = np.random.default_rng(seed), _grid(size)
    shown = [CLASSES[n % len(CLASSES)] for n in range(subjects * clips_per_subject)]
    labels = np.random.default_rng(seed + 1).permutation(shown).tolist() if shuffled else shown
    rows = []
    for number in range(subjects):
        face, eyes, corners = still_face(faces, number, size)
        for take in range(clips_per_subject):
            subject, label = f"sub{111 + number:04}", labels[len(rows)]
            field = (
                _motion(shown[len(rows)], eyes, corners, size) * strength * rng.uniform(0.7, 1.3)
            )
            onset, rise = int(rng.choice((0, 109))), int(rng.integers(1, frames - 1))
            name = f"{subject}_{take + 1:02}"
            clip = folder / PART / "micro" / label / name
            clip.mkdir(parents=True)
            for step, share in enumerate(
                np.interp(range(frames), (0, rise, frames - 1), (0, 1, 0))
            ):
                source = (grid - share * field).astype(np.float32)
                moved = cv2.remap(face, source, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
                grain = noise * rng.standard_normal((size, size, 1), np.float32)
                pixels = np.clip(moved + grain, 0, 255).round().astype(np.uint8)
                file = clip / f"{onset + step:05}{suffix}"
                Image.fromarray(pixels).save(file, quality=95, compress_level=1)
            rows.append((subject, name, onset, onset + rise, onset + frames - 1, 200, label))
    write_csv(folder / "DFME.csv", HEADERS, rows)
    (folder / MARKER).write_text("Warped by the tests. Scores on it are no benchmark results.\n")
    return folder
