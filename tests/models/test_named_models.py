"""Named models and their downloads. Stand-in graphs of each signature are served on loopback."""

import hashlib
import os
import threading
import tomllib
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import onnx
import pytest
import tomli_w
from command_line import cli, cli_json, codes, process, refusal
from onnx import helper, numpy_helper
from PIL import Image
from scipy.special import softmax

from affectbench.models import named
from affectbench.store.downloads import MIRROR

SEVEN = ["anger", "disgust", "fear", "happiness", "neutral", "sadness", "surprise"]
EIGHT = [SEVEN[0], "contempt", *SEVEN[1:]]
FERPLUS = ["neutral", "happiness", "surprise", "sadness", "anger", "disgust", "fear", "contempt"]
COLOUR = np.array([200, 100, 30])
IMAGENET = (COLOUR / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
# As their authors describe them: the input's shape, its values for COLOUR, and the outputs.
SIGNATURES = {
    "enet_b0_8_best_vgaf": (["n", 3, 224, 224], IMAGENET, EIGHT),
    "enet_b0_8_va_mtl": (["n", 3, 224, 224], IMAGENET, [*EIGHT, "valence", "arousal"]),
    "enet_b2_8": (["n", 3, 260, 260], IMAGENET, EIGHT),
    "mbf_va_mtl": (["n", 3, 112, 112], COLOUR / 127.5 - 1, [*EIGHT, "valence", "arousal"]),
    "opencv-mobilefacenet": ([1, 3, 112, 112], COLOUR / 127.5 - 1, SEVEN),
    "emotion-ferplus": ([1, 1, 64, 64], np.array([122.0]), FERPLUS),
}


def write_graph(file, shape, weights):
    """Each output is a linear map of the channels' means."""
    nodes = [helper.make_node("ReduceMean", ["image"], ["means"], axes=[2, 3], keepdims=0)]
    nodes += [helper.make_node("MatMul", ["means", f"w_{name}"], [name]) for name in weights]
    graph = helper.make_graph(
        nodes,
        "stand-in",
        [helper.make_tensor_value_info("image", 1, shape)],
        [helper.make_tensor_value_info(n, 1, [shape[0], w.shape[1]]) for n, w in weights.items()],
        [numpy_helper.from_array(w.astype(np.float32), f"w_{n}") for n, w in weights.items()],
    )
    opset = [helper.make_opsetid("", 13)]
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=opset), file)


class Files(SimpleHTTPRequestHandler):
    def copyfile(self, source, target):
        self.server.asked.append(self.path)
        target.write(source.read()[: self.server.most_bytes])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    (folder := tmp_path / "served").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=folder)) as served:
        served.folder, served.asked, served.most_bytes = folder, [], None
        served.url = f"http://127.0.0.1:{served.server_port}"
        monkeypatch.setenv(MIRROR, served.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        yield served
        served.shutdown()


@pytest.fixture
def stand_in(server, tmp_path, monkeypatch):
    """Serves a graph for a named model, whose file then differs only in address and checksum."""
    files = named.named_model_files()
    (folder := tmp_path / "named").mkdir()
    monkeypatch.setattr(named, "__path__", [*named.__path__, str(folder)])

    def serve(name):
        shape, values, outputs = SIGNATURES[name]
        described = tomllib.loads(files[name].read_text())
        weights = np.random.default_rng(0).normal(size=(len(values), len(outputs)))
        weights /= abs(values).max() * 3
        write_graph(graph := server.folder / described["path"], shape, {"scores": weights})
        described["download"] = {
            "url": f"{server.url}/{graph.name}",
            "sha256": hashlib.sha256(graph.read_bytes()).hexdigest(),
            "bytes": graph.stat().st_size,
        }
        (folder / f"{name}.toml").write_text(tomli_w.dumps(described))
        return dict(zip(outputs, values @ weights, strict=True))

    return serve


@pytest.fixture
def predict(tmp_path):
    Image.new("RGB", (40, 50), tuple(COLOUR.tolist())).save(tmp_path / "a.png")
    return "predict", tmp_path / "a.png", "--out", tmp_path / "out", "--no-annotate", "--model"


def cached_files():
    return [file for file in Path(os.environ["AFFECTBENCH_CACHE"]).rglob("*") if file.is_file()]


def test_the_list_says_which_have_met_their_real_weights_and_downloads_nothing(server):
    real = {m["name"]: m["run_with_real_weights"] for m in cli_json("list", "--models")}
    assert real == dict.fromkeys(SIGNATURES, False) | {"compact-fer2013": True}
    assert cli("list", "--models").stdout.count("not with its real weights") == len(SIGNATURES)
    assert server.asked == []


@pytest.mark.parametrize("name", SIGNATURES)
def test_each_gets_its_own_input_and_names_its_outputs(name, stand_in, server, predict):
    raw = stand_in(name)
    assert "Licence: " in cli(*predict, name).stderr
    [row] = cli_json(*predict, name)["rows"]
    classes = [output for output in raw if output in EIGHT]
    if name != "opencv-mobilefacenet":  # Its authors don't say what its scores are.
        raw |= dict(zip(classes, softmax([raw[one] for one in classes]), strict=True))
        assert {output: row[output] for output in raw} == pytest.approx(raw, abs=1e-3)
    assert row["prediction"] == max(classes, key=raw.get)
    assert len(server.asked) == 1


def test_without_a_mirror_the_files_own_address_is_used(stand_in, server, monkeypatch):
    stand_in("enet_b2_8")
    monkeypatch.delenv(MIRROR)
    assert len(cli_json("fetch", "enet_b2_8")["files"]) == 1
    assert cli_json("fetch", "enet_b2_8")["files"] == []
    assert server.asked == ["/enet_b2_8.onnx"]


def test_a_wrong_checksum_leaves_nothing(server, predict):
    (server.folder / "enet_b2_8.onnx").write_text("<html>Please sign in</html>")
    assert "wrong checksum" in refusal(*predict, "enet_b2_8")
    assert cached_files() == []


def test_a_download_that_breaks_off_or_is_absent_leaves_nothing(stand_in, server):
    assert "status 404" in cli("fetch", "enet_b2_8", status=1).stderr
    stand_in("enet_b2_8")
    server.most_bytes = 100
    assert "fetch enet_b2_8 --from FOLDER" in cli("fetch", "enet_b2_8", status=1).stderr
    assert cached_files() == []


def test_a_damaged_copy_is_replaced(stand_in, predict):
    stand_in("mbf_va_mtl")
    before = cli_json(*predict, "mbf_va_mtl")["rows"]
    [file] = [file for file in cached_files() if file.suffix == ".onnx"]
    file.write_bytes(file.read_bytes()[:-1])
    assert cli_json(*predict, "mbf_va_mtl")["rows"] == before


def test_a_machine_without_a_network_takes_a_folder(stand_in, server, predict, tmp_path):
    stand_in("mbf_va_mtl")
    cli("fetch", "mbf_va_mtl", "--out", stick := tmp_path / "stick")
    server.most_bytes = 0
    (stick / "mbf_va_mtl.onnx").rename(stick / "mbf_va_mtl (1).onnx")
    (stick / "yunet_s_dynamic.onnx").write_text("version https://git-lfs")
    assert "does not have the SHA-256" in refusal("fetch", "yunet", "--from", stick)
    assert "holds no enet_b2_8.onnx" in refusal("fetch", "enet_b2_8", "--from", stick)
    assert "holds no face_detection" in refusal("fetch", "--from", stick)
    cli("fetch", "mbf_va_mtl", "--from", stick)
    assert cli_json(*predict, "mbf_va_mtl")["rows"][0]["prediction"] in EIGHT


def test_a_model_for_aligned_faces_warns_where_it_gets_others(stand_in, drawn_faces, tmp_path):
    stand_in("opencv-mobilefacenet")
    words = "--model", "opencv-mobilefacenet", "--data", drawn_faces, "--limit", 7
    assert "not-aligned" in codes(
        cli_json("run", "custom/emotion", *words, "--out", tmp_path / "r")
    )


def test_a_plug_in_adds_a_name(predict, tmp_path):
    (package := tmp_path / "site" / "zoo").mkdir(parents=True)
    write_graph(package / "w.onnx", ["n", 3, 8, 8], {"scores": np.eye(3)})
    (package / "reds.toml").write_text(
        'kind = "onnx"\npath = "w.onnx"\nclasses = ["red", "green", "blue"]\ninput.size = [8, 8]'
    )
    (info := package.with_name("zoo-1.dist-info")).mkdir()
    (info / "METADATA").write_text("Name: zoo\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[affectbench.named_models]\nzoo = zoo\n")
    path = os.pathsep.join([str(package.parent), os.environ.get("PYTHONPATH", "")])
    done = process(*predict, "reds", env=os.environ | {"PYTHONPATH": path})
    assert done.stdout.splitlines()[1].split()[1] == "red", done.stderr


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"read": "mood", "classes": ["sad", "happy"]}, {"prediction": "sadness"}),
        ({"read": 1, "classes": ["sad", "happy"]}, {"prediction": "sadness"}),
        (
            {"read": ["mood", "va"], "classes": ["happy", "sad", "valence", "arousal"]},
            {"prediction": "happiness", "valence": 30 / 255, "arousal": 100 / 255},
        ),
        ({"classes": ["age", "sad", "happy"], "ignore": ["age"]}, {"prediction": "sadness"}),
        ({"read": "moods", "classes": ["sad", "happy"]}, "one of: colour, mood, va"),
        ({"classes": ["sad", "happy"]}, "choose under 'read' among: colour, mood, va"),
        ({"classes": ["sad", "happy", "fear"], "ignore": ["age"]}, "must also be in classes"),
        ({"classes": ["a", "b", "c"], "face": {"points": [[38.3, 51.7]] * 5}}, "as shares"),
    ],
)
def test_a_model_file_chooses_among_outputs(keys, expected, predict, tmp_path):
    weights = {"colour": np.eye(3), "mood": np.eye(3)[:, :2], "va": np.eye(3)[:, [2, 1]]}
    write_graph(tmp_path / "w.onnx", ["n", 3, 8, 8], weights)
    described = {"kind": "onnx", "path": "w.onnx", "input": {"size": [8, 8]}} | keys
    (file := tmp_path / "w.toml").write_text(tomli_w.dumps(described))
    if isinstance(expected, str):
        assert expected in refusal(*predict, file)
    else:
        [row] = cli_json(*predict, file)["rows"]
        assert {key: row[key] for key in expected} == pytest.approx(expected, abs=1e-5)
        assert "age" not in row
