"""The field's ready-made flow pictures, and the weights that STSTNet's authors trained on them."""

import shutil

import numpy as np
import pytest
from command_line import cli, cli_json, codes, refusal
from flow_look_alikes import THREE, three_streams, write_checkpoint, write_flow_pictures
from micro_clips import write_warped_clips
from tiny_torch import model_file, stored_scores

import affectbench

QUICK = ("--select", "last", "--set", "epochs=15", "--set", "learning_rate=0.003")


@pytest.fixture
def pictures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_flow_pictures(tmp_path / "flow")


def run(benchmark, model, *more, data="flow", out="out"):
    return ("run", benchmark, "--model", model, "--data", data, "--out", out, *more)


def test_each_clip_is_read_once_under_the_id_that_its_frames_have(tmp_path):
    write_flow_pictures(tmp_path / "download/norm_u_v_os")
    rows = affectbench.run("micro/megc2019", "majority", tmp_path / "download").to_frame()
    names = ("006_1_{}", "s01_ne_0{}", "sub01/EP0{}_01f", "sub02/EP0{}_01f")
    expected = {name.format(code): THREE[code] for name in names for code in range(3)}
    assert dict(rows.select("id", "gold").rows()) == expected
    assert (rows.height, rows["fold"].n_unique()) == (12, 4)


def test_the_authors_weights_answer_as_three_streams_on_opencvs_pixels(pictures, tmp_path):
    state = write_checkpoint(tmp_path / "006.pth", 0)
    result = cli_json(*run("micro/megc2019", "ststnet", "--set", "weights=006.pth", "--no-train"))
    expected = three_streams(state, np.concatenate([*pictures.values()]))
    np.testing.assert_allclose(stored_scores(tmp_path / "out"), expected, atol=1e-4)
    assert "trained-on-test" in codes(result)  # One fold's weights know all the other subjects.


@pytest.mark.parametrize(("model", "side"), [("ststnet", 28), ("off-apexnet", 42)])
def test_a_network_learns_from_the_pictures(model, side, tmp_path):
    write_flow_pictures(tmp_path / "flow", side)
    words = run("custom/micro", model, *QUICK[:4], data=tmp_path / "flow", out=tmp_path / "out")
    rate = ("--set", f"learning_rate={0.003 if model == 'ststnet' else 1e-4}")
    result = cli_json(*words, *rate, "--classes", "a,b,c", "--split", "holdout")
    assert result["metrics"]["accuracy"]["value"] == 1


def test_weights_never_meet_flow_of_the_other_kind(pictures, tmp_path):
    clips = write_warped_clips(tmp_path / "clips", None, 2, 7)
    on_clips = ("--split", "holdout", "--detect", "none", "--no-audit")
    on_pictures = ("--split", "holdout", "--classes", "anger,fear,surprise")
    cli(*run("custom/micro", "ststnet", *on_clips, *QUICK, data=clips, out="a"))
    cli(*run("custom/micro", "ststnet", *on_pictures, *QUICK, out="b"))
    said = refusal(*run("custom/micro", model_file(tmp_path / "a"), *on_pictures, out="c"))
    assert "are for flow that is computed" in said
    said = refusal(*run("custom/micro", model_file(tmp_path / "b"), *on_clips, data=clips, out="d"))
    assert "are for ready-made flow" in said


@pytest.mark.usefixtures("pictures")
@pytest.mark.parametrize(
    ("words", "said"),
    [
        (run("micro/casme2", "majority"), "micro/megc2019"),
        (run("custom/micro", "majority"), "--classes"),
        (run("micro/megc2019", "majority", "--sampling", "uniform"), "Drop --sampling"),
        (run("micro/megc2019", "r3d"), "reads clip"),
        (run("micro/megc2019", "ststnet", "--set", "classes=a,b"), "--set weights"),
        (run("micro/megc2019", "ststnet", "--set", "weights=5.pth", "--no-train"), "--set classes"),
    ],
)
def test_what_the_pictures_cannot_answer_is_refused(words, said, tmp_path):
    write_checkpoint(tmp_path / "5.pth", 0, classes=5)
    assert said in refusal(*words)


@pytest.mark.usefixtures("pictures")
def test_a_clip_in_two_classes_is_refused(tmp_path):
    tested = tmp_path / "flow/s01/u_test"
    shutil.copy(next((tested / "0").iterdir()), tested / "1")
    assert "two pictures of the clip ne_00" in refusal(*run("micro/smic", "majority"))
