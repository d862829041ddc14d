"""`affectbench run` beside a bare onnxruntime loop, and the time of `--help`.

    python timings/run_speed.py FER2013_FOLDER mini_xception.toml

The data is FER2013 in Kaggle's class folders; the model file describes a grey ONNX model. Both
sides are whole processes that read PrivateTest from its files, in alternating rounds. Start-up is
the same process on a single image. The run stores and scores everything; only the search for
copies of training images is off, since it reads the training set.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable
from pathlib import Path
from statistics import median

from machine import best_of, processor_name

AFFECTBENCH = (sys.executable, "-m", "affectbench")


def bare_loop(data: Path, model_file: Path, limit: int | None) -> dict[str, int]:
    """What one would write without a harness: an image at a time, onnxruntime's defaults."""
    import numpy as np
    import onnxruntime
    from PIL import Image

    model = tomllib.loads(model_file.read_text())
    spec = model["input"]
    session = onnxruntime.InferenceSession(model_file.parent / model["path"])
    name = session.get_inputs()[0].name
    height, width = spec["size"]
    shape = (1, height, width, 1) if spec.get("layout") == "nhwc" else (1, 1, height, width)
    files = sorted(data.glob("test/*/PrivateTest_*"))[:limit]
    correct = 0
    for file in files:
        image = Image.open(file).convert("L").resize((width, height), Image.Resampling.BILINEAR)
        pixels = (np.asarray(image, np.float32) / 255 - spec["mean"][0]) / spec["std"][0]
        scores = session.run(None, {name: pixels.reshape(shape)})[0]
        # Three letters tell the classes apart, whether spelled `angry` or `anger`.
        correct += model["classes"][scores.argmax()][:3] == file.parent.name[:3]
    return {"samples": len(files), "correct": correct}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--bare", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--limit", type=int, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.bare:
        print(json.dumps(bare_loop(given.data, given.model, given.limit)))
        return

    def bare(*flags: str) -> str:
        return output_of(sys.executable, __file__, given.data, given.model, "--bare", *flags)

    def run(*flags: str) -> str:
        with tempfile.TemporaryDirectory() as out:
            places = ("--model", given.model, "--data", given.data, "--out", out)
            verb = ("run", "facial-r1/fer2013", "--no-audit", "--json")
            return output_of(*AFFECTBENCH, *verb, *places, *flags)

    sides = {"bare loop": Side(bare), "affectbench run": Side(run)}
    for _ in range(given.rounds):
        for side in sides.values():
            side.time_once()
    print(f"{processor_name()}; median of {given.rounds}\n")
    print(f"{'':16}{'correct':>16}{'whole':>9}{'start-up':>10}{'images/s':>10}")
    for name, side in sides.items():
        correct = f"{side.result['correct']:,} of {side.result['samples']:,}"
        print(f"{name:16}{correct:>16}{side.whole:7.2f} s{side.start_up:8.2f} s{side.rate:10,.0f}")
    loop, ours = sides.values()
    print(f"\nImages per second, run over bare loop: {ours.rate / loop.rate:.2f} without start-up,")
    print(f"{loop.whole / ours.whole:.2f} with it")
    print(f"affectbench --help: {best_of(5, lambda: output_of(*AFFECTBENCH, '--help')):.2f} s")


def output_of(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


class Side:
    """One contender's times. Medians, as a difference of two best times swings with the luck."""

    def __init__(self, command: Callable[..., str]) -> None:
        self._command = command
        self.result: dict[str, int] = {}
        self._wholes: list[float] = []
        self._start_ups: list[float] = []

    def time_once(self) -> None:
        self._start_ups.append(best_of(1, lambda: self._command("--limit", "1")))
        self._wholes.append(best_of(1, lambda: self.result.update(json.loads(self._command()))))

    @property
    def whole(self) -> float:
        return median(self._wholes)

    @property
    def start_up(self) -> float:
        return median(self._start_ups)

    @property
    def rate(self) -> float:
        return (self.result["samples"] - 1) / (self.whole - self.start_up)


if __name__ == "__main__":
    main()
