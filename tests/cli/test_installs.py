"""What differs between users' installations: the installer, its index and OpenCV's release."""

import hashlib
import importlib.util
import os
import threading
import tomllib
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from command_line import cli_json, refusal
from mock_server import dead_url
from packaging.requirements import Requirement

from affectbench.core import registry
from affectbench.preprocess import viola_jones
from affectbench.store import mediapipe

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]


def without(monkeypatch, module):
    found = importlib.util.find_spec
    monkeypatch.setattr(registry, "find_spec", lambda name: None if name == module else found(name))


def test_without_pip_the_remedy_is_uvs(tmp_path, monkeypatch):
    without(monkeypatch, "pip")
    message = " ".join(refusal("fetch", "--out", tmp_path / "models").split())
    assert "uv pip install --python" in message
    assert "affectbench[video]" in message


@pytest.mark.parametrize(("module", "extra"), [("nltk", "text"), ("xlsxwriter", "excel")])
def test_a_missing_extra_is_named(module, extra, tmp_path, monkeypatch):
    without(monkeypatch, module)
    assert [Requirement(one).name for one in PROJECT["optional-dependencies"][extra]] == [module]
    (file := tmp_path / "p.csv").write_text("id,reference,answer\na,she smiles,smiling\n")
    command = ("score", "custom/reasoning", file, "--out", tmp_path / "run")
    if extra == "excel":
        cli_json(*command)
        command = ("report", tmp_path / "run", "--per-sample", "--out", tmp_path / "samples.xlsx")
    assert f"affectbench[{extra}]" in refusal(*command)


def test_a_graph_with_its_weights_inside_needs_no_onnx(drawn_faces, tmp_path, monkeypatch):
    without(monkeypatch, "onnx")
    words = ("--data", drawn_faces, "--limit", 7, "--out", tmp_path / "run")
    assert cli_json("run", "custom/emotion", "--model", "compact-fer2013", *words)["samples"] == 7


@pytest.mark.parametrize(
    ("name", "version"),
    [
        ("opencv-contrib-python-headless", "5.0.0.93"),
        ("transformers", "5.3.0"),
        ("polars", "1.32.2"),
    ],
)
def test_a_release_that_is_known_to_fail_is_ruled_out(name, version):
    groups = [PROJECT["dependencies"], *PROJECT["optional-dependencies"].values()]
    wanted = [Requirement(line) for group in groups for line in group if line.startswith(name)]
    assert {version in one.specifier for one in wanted} == {False}


@pytest.fixture
def index(tmp_path, monkeypatch):
    """A package index with a stand-in for the wheel. pip's own settings name a dead port."""
    (folder := tmp_path / "index" / "mediapipe").mkdir(parents=True)
    with zipfile.ZipFile(folder / "mediapipe-0.10.21-py3-none-any.whl", "w") as wheel:
        wheel.writestr("mediapipe/face.tflite", "weights")
        about = "mediapipe-0.10.21.dist-info"
        wheel.writestr(
            f"{about}/METADATA", "Metadata-Version: 2.1\nName: mediapipe\nVersion: 0.10.21"
        )
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0")
    monkeypatch.setattr(mediapipe, "CHECKSUMS", {"face": hashlib.sha256(b"weights").hexdigest()})
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    (tmp_path / "pip.conf").write_text(
        f"[global]\nindex-url = {dead_url()}\nextra-index-url = {dead_url()}\nretries = 0\n"
        "no-cache-dir = true\ndisable-pip-version-check = true\n"
    )
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=folder.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    "variables",
    [{"UV_DEFAULT_INDEX": "ours={index}"}, {"PIP_INDEX_URL": "{index}", "UV_INDEX_URL": "{dead}"}],
)
def test_fetch_asks_the_index_that_uv_or_pip_was_given(variables, index, tmp_path, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(index=index, dead=dead_url()))
    assert cli_json("fetch", "--out", tmp_path / "models")["files"] == ["face.tflite"]


def test_an_opencv_without_cascades_is_named(drawn_faces, tmp_path, monkeypatch):
    monkeypatch.setattr("cv2.data.haarcascades", f"{tmp_path}/")
    monkeypatch.setattr(viola_jones, "_per_thread", threading.local())
    data = ("--data", drawn_faces, "--detect", "viola-jones", "--out", tmp_path / "run")
    assert "no Haar cascades" in refusal("run", "custom/emotion", "--model", "lbp-linear", *data)
