"""Through the command, on warped drawn faces."""

import json
import shutil

import pytest
import torch
from command_line import cli, cli_json, refusal
from micro_clips import write_warped_clips
from tiny_torch import EXAMPLES, model_file, stored_scores, weights
from toy_models import write_colours

from affectbench.models.user_code import import_from_file

EXAMPLE = EXAMPLES / "own_clip_network.py"
OWN = f"{EXAMPLE}:SmallClipNet"


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    return write_warped_clips(tmp_path_factory.mktemp("clips"), None, 4, 7, strength=0.15)


def run(model, data, out, *more, **settings):
    sets = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
    return (
        *("run", "custom/micro", "--model", model, "--data", data, "--out", out),
        *("--split", "holdout", "--detect", "none", "--no-audit", *sets, *more),
    )


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        pytest.param(OWN, {}, id="example"),
        ("ststnet", {"epochs": 30, "learning_rate": 0.01}),
        ("off-apexnet", {"epochs": 10, "learning_rate": 0.001}),
        ("lbp-top", {"size": 32, "grid": 4, "radius": 1}),
    ],
)
def test_a_model_learns_and_answers_the_same_once_saved(model, settings, clips, tmp_path):
    result = cli_json(*run(model, clips, tmp_path / "a", "--select", "last", **settings))
    assert result["metrics"]["accuracy"]["value"] >= 4 / 7
    cli(*run(model_file(tmp_path / "a"), clips, tmp_path / "b", "--batch-size", 1))
    for before, now in zip(*map(stored_scores, (tmp_path / "a", tmp_path / "b")), strict=True):
        assert now == pytest.approx(before, abs=1e-4)


def checkpoint(file, outputs=400, change=lambda state: None):
    state = import_from_file(EXAMPLE, "SmallClipNet")().build(outputs).state_dict()
    change(state)
    torch.save({"state_dict": {f"module.{name}": w for name, w in state.items()}}, file)
    return state


@pytest.mark.parametrize("outputs", [7, 400])
def test_training_starts_from_the_users_weights_under_a_new_head(outputs, clips, tmp_path):
    file, out = tmp_path / "start.pth", tmp_path / "out"
    state = checkpoint(file, outputs, lambda state: state["9.weight"].fill_(5))
    result = cli_json(*run(OWN, clips, out, weights=file, epochs=1, learning_rate=1e-9))
    assert "head replaced" in json.dumps(result)
    torch.testing.assert_close(weights(out)["4.weight"], state["4.weight"])
    assert len(weights(out)["9.weight"]) == 7
    assert weights(out)["9.weight"].max() < 1


def test_the_content_of_the_weights_counts_and_a_trained_model_does_without_them(clips, tmp_path):
    file, out = tmp_path / "start.pth", tmp_path / "out"
    checkpoint(file)
    cli(*run(OWN, clips, out, weights=file, epochs=1))
    cli(*run(OWN, clips, out, weights=shutil.copy(file, tmp_path / "copy.pth"), epochs=1))
    checkpoint(file)
    assert "the model changed" in refusal(*run(OWN, clips, out, weights=file, epochs=1))
    file.unlink()
    cli(*run(model_file(out), clips, tmp_path / "again"))
    assert stored_scores(tmp_path / "again") == stored_scores(out)
    tuned = cli_json(*run(model_file(out), clips, tmp_path / "tuned", "--train", size=24))
    assert "24×24" in json.dumps(tuned, ensure_ascii=False)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda state: state.pop("2.weight"), "missing: 2.weight"),
        (lambda state: state.update({"1.bias": torch.zeros(9)}), "1.bias is [9] instead of [8]"),
        (lambda state: state.update(fc=state.pop("9.weight")), "not in the network: fc"),
    ],
)
def test_unfit_weights_are_named_before_any_work(change, named, clips, tmp_path):
    checkpoint(tmp_path / "start.pth", change=change)
    assert named in refusal(*run(OWN, clips, tmp_path / "out", weights=tmp_path / "start.pth"))
    assert not list(tmp_path.glob("out/jobs/*"))


@pytest.mark.parametrize(
    ("model", "settings", "named"),
    [
        ("r3d", {"size": 31}, "whole number from 32"),
        ("i3d", {"size": "large"}, "size=large"),
        ("p3d", {"depth": 50}, "63, 131 or 199"),
        ("d3d", {"views": 2}, "take one image"),
        ("r3d", {"weights": "absent.pth"}, "absent.pth"),
        ("ststnet", {"warp": 1}, "can only be flipped"),
        ("lbp-top", {"grid": 200}, "grid=200"),
        ("lbp-top", {"radius": 1.5}, "radius=1.5"),
    ],
)
def test_bad_settings_are_refused(model, settings, named, clips, tmp_path):
    assert named in refusal(*run(model, clips, tmp_path / "out", **settings))


@pytest.mark.parametrize(("model", "named"), [("r3d", "reads clip"), ("ststnet", "onset")])
def test_still_images_are_refused(model, named, tmp_path):
    data = write_colours(tmp_path / "data", train=1, test=1)
    words = ("run", "custom/emotion", "--model", model, "--data", data, "--out", tmp_path / "out")
    assert named in refusal(*words)


def test_3d_networks_train_in_fp32_on_a_cpu(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    assert import_from_file(EXAMPLE, "SmallClipNet")(device="cpu").resolved == {
        "training_precision": "fp32"
    }
