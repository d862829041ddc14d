import json
import os
import subprocess
import sys

import pytest
from command_line import process
from PIL import Image
from tiny_torch import EXAMPLES

from affectbench.synthetic.faces import write_faces

PLUGIN = EXAMPLES / "plugin"


@pytest.mark.parametrize(
    ("file", "most"), [("model", 15), ("benchmark", 30), ("method", 40), ("reader", 60)]
)
def test_an_addition_is_short(file, most):
    assert len((PLUGIN / "moodlab" / f"{file}.py").read_text().splitlines()) <= most


@pytest.mark.slow
def test_the_installed_example_adds_all_five_kinds(tmp_path, drawn_faces):
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
    subprocess.run([*install, tmp_path / "site", PLUGIN], check=True)
    paths = [str(tmp_path / "site"), *filter(None, [os.environ.get("PYTHONPATH")])]

    def run(*words):
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
        done = process("run", *words, "--json", env=environment, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    rows = ["photo,person,mood"]
    for number, colour in enumerate(("red", "green", "red", "green", "red", "orange")):
        Image.new("RGB", (8, 8), colour).save(tmp_path / f"{number}.png")
        rows.append(f"{number}.png,p{number // 2},{('Angry', 'Happy')[number % 2]}")
    (tmp_path / "moods.csv").write_text("\n".join(rows))
    result = run("moodlab/people", "--model", "red-is-angry", "--data", tmp_path)
    assert result["metrics"]["worst_recall"]["value"] == pytest.approx(2 / 3)
    assert result["interval"]["units"] == 3

    target = write_faces(tmp_path / "target", subjects=2, takes=1)
    data = ("--data", f"source={drawn_faces}", "--data", f"target={target}")
    tiny = ("--set", "epochs=1", "--set", "size=32", "--detect", "none")
    adapted = run("custom/cross-domain", "--model", "min-entropy", *data, *tiny)
    assert (adapted["model"], adapted["samples"]) == ("min-entropy", 14)
