import json
import os
import re
import subprocess
import sys
import tomllib

import numpy as np
import polars as pl
import pytest
from command_line import cli, cli_json, codes, process, refusal
from PIL import Image
from sklearn.metrics import r2_score
from tiny_torch import EXAMPLES

from affectbench.synthetic import write_faces

PLUGIN = EXAMPLES / "plugin"


@pytest.mark.parametrize(
    ("file", "most"), [("model", 15), ("benchmark", 30), ("method", 40), ("reader", 60)]
)
def test_an_addition_is_short(file, most):
    assert len((PLUGIN / "moodlab" / f"{file}.py").read_text().splitlines()) <= most


def test_the_example_imports_only_the_public_surface():
    sources = "".join(file.read_text() for file in PLUGIN.glob("moodlab/*.py"))
    modules = set(re.findall(r"(?:from|import) (affectbench\S*)", sources))
    assert modules <= {"affectbench", "affectbench.extend", "affectbench.extend_torch"}


def with_example(folder):
    """An environment in which the example's entry points are found, as after installing it."""
    groups = tomllib.loads((PLUGIN / "pyproject.toml").read_text())["project"]["entry-points"]
    info = folder / "site" / "moodlab-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: moodlab\nVersion: 1.0\n")
    lines = (
        f"[{group}]\n" + "".join(f"{name} = {value}\n" for name, value in entries.items())
        for group, entries in groups.items()
    )
    (info / "entry_points.txt").write_text("".join(lines))
    paths = [str(info.parent), str(PLUGIN), *filter(None, [os.environ.get("PYTHONPATH")])]
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}


BRIGHTNESS = """
class Brightness:
    classes, files = ("intensity",), ()

    def predict(self, samples):
        return [sample.image.mean() / 50 for sample in samples]
"""


def test_a_plug_in_s_kind_runs_compares_and_reports_and_outlives_the_plug_in(tmp_path):
    environment, chance = with_example(tmp_path), np.random.default_rng(0)

    def command(*words):
        done = process(*words, "--json", env=environment, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    shades = chance.integers(25, 225, 48)
    gold, paths = shades / 50 + chance.uniform(-0.5, 0.5, 48), [f"{n}.png" for n in range(48)]
    for path, shade in zip(paths, shades.tolist(), strict=True):
        Image.new("L", (8, 8), shade).save(tmp_path / path)
    rows = pl.DataFrame({"path": paths, "rating": gold, "subject": np.arange(48) // 4})
    rows.write_csv(tmp_path / "manifest.csv")
    rows.with_columns(intensity=5 - gold).write_csv(tmp_path / "backwards.csv")
    (tmp_path / "mine.py").write_text(BRIGHTNESS)
    benchmark, data = "moodlab/intensity", ("--data", "manifest.csv")

    good = command("run", benchmark, "--model", "mine.py:Brightness", *data, "--out", "good")
    assert good["metrics"]["r_squared"]["value"] == pytest.approx(r2_score(gold, shades / 50))
    bad = command("score", benchmark, "backwards.csv", *data, "--out", "bad")["metrics"][
        "r_squared"
    ]
    assert bad["value"] == pytest.approx(r2_score(gold, 5 - gold))
    assert bad["interval"][0] < bad["value"] < bad["interval"][1] < -1
    rows.with_columns(intensity=gold, pred_intensity=5 - gold).write_csv(tmp_path / "beside.csv")
    assert command("score", benchmark, "beside.csv", *data)["metrics"]["r_squared"] == bad
    [pair] = command("compare", "good", "bad")["pairs"]
    gap = pair["metrics"]["r_squared"]
    assert pair["better"] == "Brightness"
    assert 1 < gap["interval"][0] < gap["difference"] < gap["interval"][1]
    command("report", "good", "bad", "--out", "with.md")
    command("report", "bad", "--per-sample", "--out", "rows.csv")
    assert "predicted_intensity" in pl.read_csv(tmp_path / "rows.csv")
    assert f"{bad['value']:.3f}" in (tmp_path / "with.md").read_text()

    folders = tmp_path / "good", tmp_path / "bad"
    cli("report", *folders, "--out", tmp_path / "without.md")
    without = (tmp_path / "without.md").read_text()
    assert f"{bad['value']:.3f}" in without
    assert "R²" in without
    assert "is not installed" in without
    assert "Install the plug-in" in refusal("compare", *folders)
    stored = cli_json("score", benchmark, folders[1])
    assert (stored["metrics"]["r_squared"], "plug-in-absent" in codes(stored)) == (bad, True)

    # The plug-in's output beside a model's classes must not turn into a class.
    both = BRIGHTNESS.replace('("intensity",)', '("fear", "anger", "intensity")')
    (tmp_path / "both.py").write_text(both.replace("sample.image.mean() / 50", "[1, 0, 9]"))
    rows.with_columns(label=pl.Series(["fear", "anger"] * 24)).write_csv(tmp_path / "labels.csv")
    flags = "--data", "labels.csv", "--extra-classes", "wrong", "--out", "both"
    run = "run", "custom/emotion", "--model", "both.py:Brightness", *flags
    assert "answer_kinds = ['intensity']" in process(*run, env=environment, cwd=tmp_path).stderr
    with (tmp_path / "both.py").open("a") as file:
        file.write('\n    answer_kinds = ("intensity",)\n')
    assert command(*run)["correct"] == 24
    assert cli_json("score", "custom/emotion", tmp_path / "both")["correct"] == 24


@pytest.mark.slow
def test_the_installed_example_adds_all_its_parts(tmp_path, drawn_faces):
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
    swept = run(
        "moodlab/people", "--model", "red-is-angry", "--data", ".", "--perturb", "glare:1-2"
    )
    assert list(swept["robustness"]["conditions"]) == ["glare:1", "glare:2"]

    target = write_faces(tmp_path / "target", subjects=2, takes=1)
    data = ("--data", f"source={drawn_faces}", "--data", f"target={target}")
    tiny = ("--set", "epochs=1", "--set", "size=32", "--detect", "none")
    adapted = run("custom/cross-domain", "--model", "min-entropy", *data, *tiny)
    assert (adapted["model"], adapted["samples"]) == ("min-entropy", 14)
