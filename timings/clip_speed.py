"""Preparing clips against aligning every frame, a cached pass against the first, and memory.

    python timings/clip_speed.py [--clips 3] [--memory 100 1000]

Needs `affectbench fetch`, and 3 GB of temporary disk for 1,000 clips. Rows share their frames on
disk but differ in their marks, so each is prepared and cached by itself.
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
from machine import best_of, measure, processor_name
from PIL import Image
from skimage.data import astronaut

from affectbench.core.options import DataOptions
from affectbench.preprocess.alignment import aligned, fitted_square
from affectbench.preprocess.clips import SIZE, with_sampled_clips
from affectbench.preprocess.detectors import MEDIAPIPE
from affectbench.store.mediapipe import VARIABLE, model_folder
from affectbench.suites.micro.protocol import MICRO_EXPRESSION
from affectbench.suites.micro.sheets import READER
from affectbench.tables.writing import write_csv

# As many as the median clip of the training set of DFME's challenge.
LENGTH = 124
TARGET_FIRST, TARGET_CACHED, TARGET_GB = 5, 20, 2

MODEL = """
class ReadsEveryClip:
    classes = ("anger", "fear")

    def fit(self, train, validation, adapt, context):
        self.level = sum(sample.clip[:, 0].mean() for sample in train) / len(train)

    def predict(self, samples):
        return [self.classes[int(sample.clip[:, 0].mean() > self.level)] for sample in samples]
"""


def write_data(folder, clips, size, suffix):
    """A noisy photo as frames, and a sheet of `clips` rows of LENGTH frames."""
    (folder / "frames").mkdir(parents=True)
    photo = np.asarray(Image.fromarray(astronaut()).resize(size, box=(64, 0, 384, 240)))
    rng = np.random.default_rng(0)
    for number in range(LENGTH + clips // 100):
        noisy = (photo + rng.integers(-3, 4, photo.shape)).clip(0, 255).astype(np.uint8)
        Image.fromarray(noisy).save(folder / "frames" / f"{number:05}{suffix}", compress_level=1)
    marks = [(n // 100, 20 + n % 100, n // 100 + LENGTH - 1) for n in range(clips)]
    rows = [(n, n % 10, "frames", ("anger", "fear")[n % 2], *m) for n, m in enumerate(marks)]
    headers = ("id", "subject", "filename", "emotion", "onset", "apex", "offset")
    write_csv(folder / "sheet.csv", headers, rows)


def speed(folder, clips):
    write_data(folder, clips, (640, 480), ".png")
    dataset = READER.read(folder, DataOptions())
    raw = [record.inputs["clip"] for record in dataset.records]
    square = face_square(next(raw[0].load()))  # Also loads the detector, for both sides.

    def every_frame(square_of):
        for clip in raw:
            for frame in clip.load():
                aligned(frame, square_of(frame), SIZE)

    def prepared():
        for record in with_sampled_clips(dataset, DataOptions(), MICRO_EXPRESSION).records:
            record.inputs["clip"].load()

    def uncached():
        os.environ["AFFECTBENCH_CACHE"] = tempfile.mkdtemp(dir=folder)
        prepared()

    naive = best_of(2, lambda: every_frame(face_square))
    once = best_of(2, lambda: every_frame(lambda _: square))
    first, cached = best_of(3, uncached), best_of(5, prepared)
    print(f"Milliseconds per clip of {LENGTH} PNG frames, 640×480:")
    print(f"  {1000 * naive / clips:7.1f}  every frame decoded, and aligned by its own landmarks")
    print(f"  {1000 * once / clips:7.1f}  every frame decoded, and aligned as the onset")
    print(f"  {1000 * first / clips:7.1f}  first pass")
    print(f"  {1000 * cached / clips:7.1f}  cached pass")
    ratios = f"{naive / first:.1f} and {once / first:.1f}"
    print(f"First pass: {ratios} times as fast as those two (target {TARGET_FIRST})")
    print(f"Cached pass: {first / cached:.0f} times as fast as the first (target {TARGET_CACHED})")


def memory(folder, clips):
    """A whole run from an empty cache, which trains on four fifths of the clips."""
    write_data(folder / "data", clips, (256, 192), ".jpg")
    (folder / "model.py").write_text(MODEL)
    os.environ["AFFECTBENCH_CACHE"] = str(folder / "cache")
    words = ("run", "custom/micro", "--model", f"{folder}/model.py:ReadsEveryClip", "--json")
    places = ("--data", folder / "data", "--out", folder / "run")
    peak = measure("-m", "affectbench", *words, *places, "--split", "holdout")[1]
    cached = sum(file.stat().st_size for file in (folder / "cache/clips").iterdir()) / 1e9
    print(
        f"{clips:,} clips, {cached:.2f} GB prepared: peak memory {peak:.2f} GB (target {TARGET_GB})"
    )


def face_square(pixels):
    return fitted_square(MEDIAPIPE.largest(pixels).points)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, default=3)
    parser.add_argument("--memory", type=int, nargs="*", default=(100, 1000))
    arguments = parser.parse_args()
    os.environ[VARIABLE] = str(model_folder())  # It would move with the cache.
    print(processor_name())
    for work, clips in (*((memory, n) for n in arguments.memory), (speed, arguments.clips)):
        with tempfile.TemporaryDirectory() as folder:
            work(Path(folder), clips)


if __name__ == "__main__":
    main()
