"""How indexing, running, auditing and reporting grow from 30,000 images to 300,000.

    python timings/image_scale.py [--images 30000 300000]

The images are 48 px noise in class folders, four fifths of them for training. Each step is a
whole process, with an empty cache.
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
from machine import measure, processor_name

CLASSES = ("anger", "disgust", "fear", "happiness", "sadness", "surprise", "neutral")
MODEL = f"""
class Corner:
    classes, files = {CLASSES}, ()

    def predict(self, samples):
        return [sample.image[0, :7, 0] for sample in samples]
"""
INDEX = """
import sys
from affectbench import DataOptions
from affectbench.benchmarks.custom import EMOTION
from affectbench.benchmarks.task import load_task
print(load_task(EMOTION, sys.argv[1], DataOptions(), trains=False).samples)
"""


def write_images(folder, count):
    rng = np.random.default_rng(0)
    for number in range(count):
        file = folder / ("train" if number % 5 else "test") / CLASSES[number % 7] / f"{number}.pgm"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(b"P5 48 48 255\n" + rng.bytes(48 * 48))


def steps(folder):
    command, data = ("-m", "affectbench"), ("custom/emotion", "--data", folder / "data", "--json")
    model = ("--model", f"{folder / 'model.py'}:Corner", "--split", "all", "--out", folder / "run")
    return {
        "index": ("-c", INDEX, folder / "data"),
        "run on all": (*command, "run", *data, *model),
        "audit": (*command, "audit", *data),
        "report": (*command, "report", folder / "run", "--out", folder / "report.html", "--json"),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, nargs=2, default=(30_000, 300_000))
    print(processor_name())
    first = {}
    for count in parser.parse_args().images:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            os.environ["AFFECTBENCH_CACHE"] = str(folder / "cache")
            write_images(folder / "data", count)
            (folder / "model.py").write_text(MODEL)
            for step, words in steps(folder).items():
                seconds, peak, _ = measure(*words)
                growth = seconds / first.setdefault(step, seconds)
                print(f"{count:,} {step}: {seconds:.1f} s ({growth:.1f} times), {peak:.2f} GB")


if __name__ == "__main__":
    main()
