"""The weights in the package."""

import json
import subprocess
import sys

import pytest
from command_line import cli_json, codes
from PIL import Image
from skimage.data import astronaut

from affectbench.models.named import named_model_files

NAME = "compact-fer2013"
# What only the extras install.
ABSENT = ("torch", "onnx", "av", "ai_edge_litert", "safetensors", "transformers")


def test_it_is_the_only_weight_file_and_small():
    package = named_model_files()[NAME].parents[2]
    [graph] = package.rglob("*.onnx")
    assert graph.stat().st_size < 4e6


def test_it_sees_a_smile_in_a_photo_without_the_extras(tmp_path):
    Image.fromarray(astronaut()).save(tmp_path / "photo.jpg")
    bare = f"import sys; sys.modules.update(dict.fromkeys({ABSENT})); import affectbench.__main__"
    words = "predict", "photo.jpg", "--model", NAME, "--json"
    done = subprocess.run(
        [sys.executable, "-c", bare, *words], cwd=tmp_path, capture_output=True, check=False
    )
    assert done.returncode == 0, done.stderr.decode()
    assert [row["prediction"] for row in json.loads(done.stdout)["rows"]] == ["happiness"]


def test_its_score_on_private_test_is_the_documented_one(fer2013, tmp_path):
    run = "--model", NAME, "--data", fer2013, "--no-audit", "--out"
    result = cli_json("run", "facial-r1/fer2013", *run, tmp_path / "private")
    assert result["correct"] == pytest.approx(2579, abs=8)  # A few differ between processors.
    assert "trained-on-test" not in codes(result)
    both = cli_json("run", "gimefive/fer2013", "--limit", 20, *run, tmp_path / "both")
    assert "trained-on-test" in codes(both)
