"""Two ways to lose a micro-expression: sampling uniformly, and aligning every frame by itself.

    python timings/clip_warnings.py [PHOTO...]

Without photos, it takes scikit-image's astronaut. Needs `affectbench fetch`. No figure is a timing.
"""

import os
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from skimage.data import astronaut

from affectbench.core.clips import ClipFormat, MarkedClip
from affectbench.datasets.footage import FrameFolder
from affectbench.media.images import ImageFile
from affectbench.preprocess.alignment import aligned, fitted_square
from affectbench.preprocess.clips import SIZE, PreparedClip
from affectbench.preprocess.detectors import MEDIAPIPE
from affectbench.preprocess.sampling import adaptive_frames, uniform_frames
from affectbench.store.mediapipe import VARIABLE, model_folder

FRAMES = ClipFormat().frames
# The shortest, the median and the longest clip of the training set of DFME's challenge.
LENGTHS = (19, 124, 271)
NOISE_LEVELS = (2, 5)


def apex_distances():
    print("Frames between the apex and the nearest sampled frame, over every place of the apex")
    print("frames  sampling  mean  most  apex sampled")
    for length in LENGTHS:
        apexes, offset = range(1, length - 1), length - 1
        sampled = {
            "adaptive": [adaptive_frames(0, apex, offset, FRAMES) for apex in apexes],
            "uniform": [uniform_frames(0, offset, FRAMES)] * len(apexes),
        }
        for name, frames in sampled.items():
            gaps = np.abs(np.array(frames) - np.array(apexes)[:, None]).min(axis=1)
            hit = (gaps == 0).mean()
            print(f"{length:6}  {name:8}  {gaps.mean():4.1f}  {gaps.max():4}  {hit:12.0%}")


def motions(clip):
    """The mean length of the optical flow from the first frame to each other, inside the face."""
    first, *others = (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in clip)
    inner = slice(SIZE // 8, -SIZE // 8)
    flows = (cv2.calcOpticalFlowFarneback(first, o, None, 0.5, 3, 21, 3, 5, 1.1, 0) for o in others)
    return [np.linalg.norm(flow[inner, inner], axis=2).mean() for flow in flows]


def both_alignments(photo, noise, folder, rng):
    """Of one photo, repeated with fresh noise. Nothing in it moves."""
    folder.mkdir()
    for number in range(FRAMES):
        noisy = (photo + rng.normal(0, noise, photo.shape)).round().clip(0, 255)
        Image.fromarray(noisy.astype(np.uint8)).save(folder / f"{number}.bmp")
    clip = MarkedClip(FrameFolder(folder))
    each = [
        aligned(frame, fitted_square(MEDIAPIPE.largest(frame).points), SIZE)
        for frame in clip.load()
    ]
    return motions(PreparedClip(clip, ClipFormat(aligned=True)).frames()), motions(each)


def false_motion(photos, folder):
    print(f"\nFalse motion in pixels of the {SIZE} px crop, on {len(photos)} still faces")
    print("noise SD  aligned on      mean  most")
    rng = np.random.default_rng(0)
    for noise in NOISE_LEVELS:
        found = [
            both_alignments(p, noise, folder / f"{noise}-{n}", rng) for n, p in enumerate(photos)
        ]
        for name, values in zip(
            ("the onset", "every frame"), np.swapaxes(found, 0, 1), strict=True
        ):
            print(f"{noise:8}  {name:14}  {values.mean():.2f}  {values.max():.2f}")


def main():
    apex_distances()
    photos = [ImageFile(Path(name)).load() for name in sys.argv[1:]] or [astronaut()]
    with tempfile.TemporaryDirectory() as folder:
        os.environ[VARIABLE] = str(model_folder())  # It would move with the cache.
        os.environ["AFFECTBENCH_CACHE"] = str(Path(folder, "cache"))
        false_motion(photos, Path(folder))


if __name__ == "__main__":
    main()
