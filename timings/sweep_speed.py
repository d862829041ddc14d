"""A sweep beside one clean run, and what the batch check costs.

    python timings/sweep_speed.py FER2013_FOLDER MODEL [--perturb all:3]

Each side is a whole process without the audit. Start-up is the same process on a single image.
The batch check is timed from inside a run, since it is shorter than the noise between runs.
"""

import argparse
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from machine import measure, processor_name

import affectbench
from affectbench.runner import run as runs


def batch_check_share(data, model):
    check, seconds = runs.batch_notices, []

    def timed(*arguments):
        start = time.perf_counter()
        notices = check(*arguments)
        seconds.append(time.perf_counter() - start)
        return notices

    start = time.perf_counter()
    with patch.object(runs, "batch_notices", timed):
        affectbench.run("fer2013", model, data, out=False, audit=False)
    return seconds[0] / (time.perf_counter() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("model")
    parser.add_argument("--perturb", default="all:3")
    given = parser.parse_args()

    def run(*more):
        words = ("run", "fer2013", "--data", given.data, "--model", given.model, "--no-audit")
        with tempfile.TemporaryDirectory() as out:
            return measure("-m", "affectbench", *words, "--json", "--out", out, *more)

    start_up = min(run("--limit", 1)[0] for _ in range(3))
    before, (seconds, peak, sweep), after = run(), run("--perturb", given.perturb), run()
    one, conditions = (before[0] + after[0]) / 2 - start_up, len(sweep["parts"])
    print(f"On {processor_name()}, beyond a start-up of {start_up:.1f} s:")
    print(f"One run takes {one:.1f} s and {before[1]:.2f} GB.")
    print(f"{conditions} conditions take {seconds - start_up:.1f} s and {peak:.2f} GB.")
    print(f"That is {(seconds - start_up) / one / conditions:.2f} runs per condition.")
    print(f"The batch check takes {batch_check_share(given.data, given.model):.1%} of a run.")


if __name__ == "__main__":
    main()
