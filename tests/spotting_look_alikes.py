"""Long videos of a still face that moves now and then. The labels are synthetic."""

from pathlib import Path

import cv2
import numpy as np
from micro_clips import _grid, _motion, still_face

from affectbench.media.video import Frame, video_writer
from affectbench.tables.writing import write_csv

HEADERS = ("subject", "video", "onset", "offset", "type", "emotion")
EMOTIONS = ("happiness", "surprise")


def write_rows(path, rows, headers=HEADERS):
    write_csv(Path(path), headers[: max(map(len, rows))], rows)
    return path


def write_long_videos(folder, faces=None, subjects=2, events=2, size=96, strength=0.08):
    """A video of each subject at 30 frames a second, with noise and a swaying head."""
    rng, grid, rows = np.random.default_rng(0), _grid(size), []
    for number in range(subjects):
        face, eyes, corners = still_face(faces, number, size)
        fields, still = [], np.zeros_like(grid)
        for event in range(events):
            fields += [still] * int(rng.integers(15, 45))
            kind, emotion = ("micro", "macro")[(number + event) % 2], EMOTIONS[event % 2]
            length = int(rng.integers(9, 15) if kind == "micro" else rng.integers(25, 40))
            rows.append((f"s{number}", "v1", len(fields), len(fields) + length - 1, kind, emotion))
            shares = np.interp(range(length), (0, length // 3, length - 1), (0, strength, 0))
            fields += [share * _motion(emotion, eyes, corners, size) for share in shares]
        (file := Path(folder, f"s{number}", "v1.mp4")).parent.mkdir(parents=True)
        with video_writer(file) as write:
            for index, field in enumerate([*fields, *[still] * 15]):
                sway = size / 100 * np.sin(index / np.array([17, 23]))
                source = (grid - field - sway).astype(np.float32)
                moved = cv2.remap(face, source, None, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)
                noisy = moved + 1.5 * rng.standard_normal((size, size, 1), np.float32)
                write(Frame(index, index / 30, noisy.clip(0, 255).round().astype(np.uint8)))
    write_rows(Path(folder, "labels.csv"), rows)
    return rows


def write_megc_list(folder):
    """CAS(ME)²'s label list in small, with predictions beside the folder."""
    Path(folder).mkdir(parents=True)
    Path(folder, "all_Info.txt").write_text(
        "s15 0401 macro-expression 100.0 110.0 139.0\ns15 0401 macro-expression 110.0 120.0 149.0\n"
        "s16 0101 micro-expression 50.0 55.0 59.0\n"
    )
    rows = [(15, 401, 105, 144, "macro"), ("s16", "16_0101teeth", 50, 59, "micro")]
    return write_rows(
        Path(folder).parent / "intervals.csv", [*rows, ("s15", "0508", 1, 9, "micro")]
    )
