"""A ten-fold run of single-threaded jobs, in one local process and in two.

    python timings/process_speed.py FER2013 [--images 6000]

The folds are over a sample of FER2013's training images, and the model is lbp-linear.
"""

import argparse
import tempfile
from pathlib import Path

from machine import measure, processor_name

from affectbench.core.hashing import seeded_order
from affectbench.tables.writing import write_csv


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fer2013", type=Path, help="Kaggle's class folders")
    parser.add_argument("--images", type=int, default=6000)
    given = parser.parse_args()
    files = seeded_order(map(str, given.fer2013.resolve().glob("train/*/*.jpg")), 0, "sample")
    print(processor_name())
    with tempfile.TemporaryDirectory() as scratch:
        manifest, seconds, results = Path(scratch, "manifest.csv"), {}, []
        rows = [(file, Path(file).parent.name) for file in files[: given.images]]
        write_csv(manifest, ["path", "gold"], rows)
        for processes in (1, 2):
            seconds[processes], _, result = measure(
                *("-m", "affectbench", "run", "custom/emotion", "--model", "lbp-linear", "--json"),
                *("--data", manifest, "--folds", 10, "--no-audit", "--threads", 1),
                *("--processes", processes, "--out", Path(scratch, str(processes))),
            )
            results.append(result["metrics"])
            print(f"{processes} at a time: {seconds[processes]:.1f} s")
    same = "the same" if results[0] == results[1] else "DIFFERENT"
    print(f"Two are {seconds[1] / seconds[2]:.2f} times as fast, with {same} scores.")


if __name__ == "__main__":
    main()
