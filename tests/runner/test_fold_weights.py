"""Published weights, a file per fold."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from command_line import cli, cli_json, codes, refusal
from flow_look_alikes import CLIPS, THREE, three_streams, write_checkpoint, write_flow_pictures
from tiny_torch import stored_scores
from toy_models import write_onnx

RUN = ("run", "micro/megc2019", "--data", "flow", "--out", "out")
STSTNET = (*RUN, "--model", "ststnet", "--set", "weights=w/{fold}.pth")
ONE_ANSWER = {"006": 0, "s01": 1, "sub01": 2, "sub02": 1}
OWN_CLASS = """
import json, pathlib
import own_cache

class Mine:
    classes = ["negative", "positive", "surprise"]
    def __init__(self, checkpoint):
        own_cache.rows.setdefault("row", json.loads(pathlib.Path(checkpoint).read_text()))
    def predict(self, samples):
        return [own_cache.rows["row"]] * len(samples)
"""
OWN_NETWORK = """
from torch import nn
def net():
    return nn.Sequential(nn.Flatten(), nn.Linear(4, 3))
"""
MODEL_FILE = """
kind = "torch"
model = "net.py:net"
path = "absent.pt"
classes = ["negative", "positive", "surprise"]
trained_on = ["samm:all"]
input = { size = [2, 2], color = "gray" }
"""


@pytest.fixture(autouse=True)
def expected(tmp_path, monkeypatch):
    """Each subject's probabilities under its own file."""
    monkeypatch.chdir(tmp_path)
    pictures = write_flow_pictures(tmp_path / "flow")
    states = {name: write_checkpoint(Path(f"w/{name}.pth"), n) for n, name in enumerate(CLIPS)}
    return np.concatenate([three_streams(states[name], pictures[name]) for name in CLIPS])


def test_each_subject_is_predicted_by_its_own_file(expected):
    result = cli_json(*STSTNET, "--no-train")
    np.testing.assert_allclose(stored_scores(Path("out")), expected, atol=1e-4)
    assert "trained-on-test" not in codes(result)
    assert result["choices"]["weights"] == "a file for each fold"


def test_a_run_resumes_until_any_of_the_files_changes(expected):
    cli(*STSTNET)
    shutil.rmtree("out/jobs/predict-fold03-seed0-shard1")
    cli(*STSTNET)
    np.testing.assert_allclose(stored_scores(Path("out")), expected, atol=1e-4)
    write_checkpoint(Path("w/s01.pth"), 9)
    assert "the model changed" in refusal(*STSTNET)


def answers_by_subject():
    return np.argmax(stored_scores(Path("out")), axis=1).reshape(len(CLIPS), -1).tolist()


@pytest.mark.parametrize("more", [(), pytest.param(("--processes", 2), marks=pytest.mark.slow)])
def test_a_users_class_gets_each_file_and_keeps_nothing_from_the_last(more):
    Path("mine.py").write_text(OWN_CLASS)
    Path("own_cache.py").write_text("rows = {}")
    for name, answer in ONE_ANSWER.items():
        Path(f"w/{name}.json").write_text(json.dumps(np.eye(3)[answer].tolist()) + " " * len(name))
    for _ in range(2):
        cli(*RUN, "--model", "mine.py:Mine", "--set", "checkpoint=w/{fold}.json", *more)
    assert answers_by_subject() == [[answer] * len(THREE) for answer in ONE_ANSWER.values()]


def test_a_model_file_takes_them_in_place_of_its_path():
    Path("net.py").write_text(OWN_NETWORK)
    Path("net.toml").write_text(MODEL_FILE)
    for name, answer in ONE_ANSWER.items():
        torch.save({"1.weight": torch.zeros(3, 4), "1.bias": torch.eye(3)[answer]}, f"w/{name}.pt")
    result = cli_json(*RUN, "--model", "net.toml", "--set", "weights=w/{fold}.pt", "--no-train")
    assert answers_by_subject() == [[answer] * len(THREE) for answer in ONE_ANSWER.values()]
    assert "trained-on-test" not in codes(result)


def test_a_missing_file_is_named_before_any_work():
    Path("w/s01.pth").unlink()
    assert "w/s01.pth" in refusal(*STSTNET, "--limit", 1)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("more", "said"), [(("--train",), "--no-train"), (("--on", "validation"), "Drop --on")]
)
def test_they_are_only_for_their_folds_test_samples(more, said):
    assert said in refusal(*STSTNET, *more)


@pytest.mark.parametrize("model", ["ststnet", "a/jobs/fit-fold01-seed0/model/model.toml"])
def test_models_that_a_run_saved_are_refused_with_the_way_to_use_them(model):
    cli(*RUN[:-1], "a", "--model", "ststnet", "--set", "epochs=1")
    for name, job in zip(CLIPS, sorted(Path("a/jobs").glob("fit-*")), strict=True):
        shutil.copytree(job, Path("saved", name))
    for pattern in ("saved/{fold}/model", "saved/{fold}/model/model.toml"):
        said = refusal(*RUN, "--model", model, "--set", f"weights={pattern}", "--no-train")
        assert "give its model.toml to --model" in said


def test_a_graphs_further_files_count_for_every_fold():
    for name in CLIPS:
        (folder := Path("onnx", name)).mkdir(parents=True)
        described = write_onnx(folder, outputs=3, weights_file="data", classes=THREE)
        (folder / "log.txt").write_text(name)
    words = *RUN, "--model", described, "--set", "weights=onnx/{fold}/net.onnx", "--no-train"
    assert cli_json(*words) == cli_json(*words)
    Path("onnx/s01/data").write_bytes(Path("onnx/s01/data").read_bytes()[::-1])
    assert "s01/data" in refusal(*words)


def test_one_file_for_two_folds_is_refused():
    shutil.copy("w/s01.pth", "w/sub01.pth")
    assert "hold the same weights" in refusal(*STSTNET)
