"""Threads that all need OpenCV for the first time."""

import subprocess
import sys

from clips import BRIGHTNESS, flat, write_clip

# The command, on a machine so busy that OpenCV pauses whenever its bare native module stands in
# sys.modules. Frames come slowly enough for later threads to start during that pause.
BUSY = """
import os, sys, time
from importlib.machinery import ExtensionFileLoader
import numpy

run, turn = ExtensionFileLoader.exec_module, numpy.rot90

def slowly(self, module):
    run(self, module)
    if self.name == "cv2":
        module.__spec__ = None
        time.sleep(0.5)

def later(*arguments):
    time.sleep(0.1)
    return turn(*arguments)

ExtensionFileLoader.exec_module, numpy.rot90 = slowly, later
os.sched_getaffinity = lambda _: range(8)
from affectbench.cli import app
app()
"""


def test_threads_wait_for_the_first_import(tmp_path):
    video = write_clip(tmp_path / "a.mov", [flat(0, 80, 80)] * 8)
    words = ["predict", video, "--model", BRIGHTNESS, "--no-annotate", "--out", tmp_path / "out"]
    done = subprocess.run([sys.executable, "-c", BUSY, *words], capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    assert (tmp_path / "out/predictions.csv").read_text().count("no_face") == 8
