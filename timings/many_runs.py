"""How long `list --runs` takes for many copies of one run, beside a bare read of their files.

python timings/many_runs.py RUN [--copies 1000]
"""

import argparse
import resource
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from machine import processor_name

BARE = """
import json, pathlib, sys
for file in pathlib.Path(sys.argv[1]).rglob("*.json"):
    json.loads(file.read_bytes())
"""


def processor_seconds(*arguments):
    """The least of three rounds, and the lines that were printed."""
    seconds = []
    for _ in range(3):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        printed = subprocess.check_output([sys.executable, *arguments])
        seconds.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return min(seconds), printed.count(b"\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Path)
    parser.add_argument("--copies", type=int, default=1000)
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        for number in range(given.copies):
            (folder := Path(scratch, f"study{number % 10}", f"run{number}")).mkdir(parents=True)
            for name in ("run.json", "scores.json"):  # The others are not opened.
                shutil.copy(given.run / name, folder)
        ours, lines = processor_seconds("-m", "affectbench", "list", "--runs", scratch)
        bare, _ = processor_seconds("-c", BARE, scratch)
    print(f"{processor_name()}; {lines - 1:,} runs take {ours:.2f} s of processor time")
    print(f"That is {ours / bare:.1f} times a bare read of their JSON files.")


if __name__ == "__main__":
    main()
