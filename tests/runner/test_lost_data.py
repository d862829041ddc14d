"""Data that is away for a while leaves a run incomplete; what is broken for good does not."""

import json
import shutil

import numpy as np
import pytest
from clips import BRIGHTNESS, flat, write_clip
from command_line import cli, cli_json, codes, refusal
from PIL import Image
from toy_models import journal_rows, write_colours, write_model, write_subjects

# It moves the folder that LOSE names when it is first used, as if a drive were unmounted.
LOSING = """
import os

def lose():
    if folder := os.environ.pop("LOSE", None):
        os.rename(folder, folder + "-away")

class Mine(Perfect):
    files = ()

    def predict(self, samples):
        lose()
        return super().predict(samples)

class Learner(Mine):
    validation_share = 0

    def fit(self, train, validation, adapt, context):
        lose()

    def predict(self, samples):
        return Perfect.predict(self, samples)

class Reading(Mine):
    def __init__(self, stream):
        self.inputs = (stream,)

    def predict(self, samples):
        lose()
        return ["happiness"] * len(samples)
"""


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("AFFECTBENCH_CACHE", str(tmp_path / "cache"))


def bring_back(folder):
    folder.with_name(folder.name + "-away").rename(folder)


def interrupted_and_resumed(command, lost, tmp_path, monkeypatch):
    monkeypatch.setenv("LOSE", str(lost))
    command = [*command, "--out", tmp_path / "run", "--batch-size", 1]
    message = cli(*command, status=1).stderr
    assert str(lost) in message
    assert "the same command resumes" in message
    assert not any("failure" in row for row in journal_rows(tmp_path / "run"))
    bring_back(lost)
    result = cli_json(*command)
    assert not any(result["failures"].values())
    return result


@pytest.mark.parametrize("part", ["", "test/fear"])
def test_stills(tmp_path, monkeypatch, part):
    data = write_colours(tmp_path / "data", test=4)
    command = ["run", "custom/emotion", "--model", write_model(tmp_path, LOSING), "--data", data]
    result = interrupted_and_resumed(command, data / part, tmp_path, monkeypatch)
    assert (result["samples"], result["correct"]) == (28, 28)


def test_no_fold_trains_without_the_lost_samples(tmp_path, monkeypatch):
    data, model = write_subjects(tmp_path / "data"), write_model(tmp_path, LOSING, "Learner")
    command = ["run", "custom/emotion", "--model", model, "--data", data]
    result = interrupted_and_resumed(command, tmp_path / "data", tmp_path, monkeypatch)
    fits = [json.loads(file.read_text()) for file in tmp_path.glob("run/jobs/*/fit.json")]
    assert [fit["train"] for fit in fits] == [21] * 4
    assert result["correct"] == 28


def write_clips(folder, kind):
    rows = ["path,label,subject"]
    for number in range(8):
        frames, name = [flat(20 * number + step) for step in range(3)], f"clips/c{number}"
        if kind == "video":
            write_clip(folder / (name := f"{name}.mov"), frames)
        else:
            (folder / name).mkdir(parents=True)
            for step, pixels in enumerate(frames):
                Image.fromarray(pixels).save(folder / name / f"{step}.png")
        rows.append(f"{name},{('happiness', 'sadness')[number % 2]},s{number}")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder / "manifest.csv"


@pytest.mark.parametrize(
    ("benchmark", "kind", "stream", "flags"),
    [
        ("custom/micro", "frames", "clip", ("--detect", "none")),
        ("custom/micro", "video", "clip", ("--detect", "none")),
        ("emersk/fabo", "video", "image", ("--no-audit",)),
    ],
)
def test_clips_and_streams(tmp_path, monkeypatch, benchmark, kind, stream, flags):
    data, model = write_clips(tmp_path / "data", kind), write_model(tmp_path, LOSING, "Reading")
    command = ["run", benchmark, "--model", model, "--set", f"stream={stream}", "--data", data]
    lost = tmp_path / "data/clips"
    result = interrupted_and_resumed([*command, *flags], lost, tmp_path, monkeypatch)
    assert (result["samples"], result["correct"]) == (8, 4)


def test_gaits(tmp_path, monkeypatch):
    (tmp_path / "data/features").mkdir(parents=True)
    rows = ["key,code"]
    for number in range(8):
        np.savetxt(
            tmp_path / f"data/features/{number}.csv", np.full((3, 48), number), delimiter=","
        )
        rows.append(f"{number}.csv,{('happy', 'angry')[number % 2]}")
    (data := tmp_path / "data").joinpath("labels.csv").write_text("\n".join(rows))
    model = write_model(tmp_path, LOSING, "Reading")
    command = ["run", "emersk/ewalk", "--model", model, "--set", "stream=gait", "--data", data]
    result = interrupted_and_resumed(command, tmp_path / "data/features", tmp_path, monkeypatch)
    assert (result["samples"], result["correct"]) == (8, 4)


def test_videos_that_go_away_while_their_faces_are_cut_out(tmp_path, monkeypatch):
    data, save = write_clips(tmp_path / "data", "video"), Image.Image.save
    command = ["run", "custom/emotion", "--model", BRIGHTNESS, "--data", data, "--detect", "none"]

    def lose_and_save(*arguments):
        shutil.move(tmp_path / "data/clips", tmp_path / "data/clips-away")
        patch.undo()
        save(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Image.Image, "save", lose_and_save)
        cli(*command, "--out", tmp_path / "run", "--threads", 1, status=1)
    bring_back(tmp_path / "data/clips")
    result = cli_json(*command, "--out", tmp_path / "run")
    assert (result["samples"], result["failures"]["unreadable"]) == (24, 0)


def test_a_file_that_comes_back_half_copied_is_no_wrong_answer(tmp_path):
    data = write_colours(tmp_path / "data", test=4)
    source = f"""
    class Mine(Perfect):
        def predict(self, samples):
            for file in Path({str(data)!r}).rglob("*.png"):
                file.write_bytes(file.read_bytes()[:40])
            return super().predict(samples)
    """
    command = ["run", "custom/emotion", "--model", write_model(tmp_path, source), "--data", data]
    stopped = cli(*command, "--out", tmp_path / "run", "--batch-size", 1, status=1)
    assert "changed during the run" in stopped.stderr


def test_what_is_lost_for_good_never_blocks_a_new_run(tmp_path, monkeypatch):
    data = write_colours(tmp_path / "data", train=2, test=4)
    for split in ("train", "test"):
        (data / split / "anger/link.png").symlink_to(tmp_path / "nowhere.png")
        (data / split / "anger/empty.png").touch()
    model = write_model(tmp_path, LOSING, "Learner")
    command = ["run", "custom/emotion", "--model", model, "--data", data, "--out"]
    monkeypatch.setenv("LOSE", str(data / "test/fear"))
    cli(*command, tmp_path / "first", status=1)
    shutil.rmtree(data / "test/fear-away")
    assert "the data changed" in refusal(*command, tmp_path / "first")
    result = cli_json(*command, tmp_path / "second")
    assert (result["samples"], result["correct"], result["failures"]["unreadable"]) == (26, 24, 2)
    assert "unusable-in-training" in codes(result)
