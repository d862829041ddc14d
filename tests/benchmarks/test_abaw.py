import json
import shutil

import numpy as np
import pytest
from command_line import cli, cli_json, refusal
from facial_r1_look_alikes import write
from field_look_alikes import (
    ABAW_CLASSES,
    ABAW_FOLDERS,
    ABAW_UNITS,
    RED_STEP,
    WITHOUT_CROP,
    abaw_cells,
    abaw_frames,
    aff_wild2,
    ccc,
)
from prediction_files import notice
from sklearn.metrics import f1_score
from tiny_torch import FIT

FRAMES = {name: codes for name, codes in abaw_frames().items() if codes[0] is not None}
CROPPED = [name for name in FRAMES if name != WITHOUT_CROP]
OUTPUTS = {"expr": ABAW_CLASSES, "va": ("valence", "arousal"), "au": [f"AU{n}" for n in ABAW_UNITS]}
HEADLINES = {"expr": "uf1", "va": "ccc", "au": "au_f1"}
TASKS = pytest.mark.parametrize("task", OUTPUTS)
MODEL = f"{__file__}:SeesRed"


def answer(task, code):
    return np.eye(8)[code].tolist() if task == "expr" else abaw_cells(task, code)


class SeesRed:
    def __init__(self, task="expr"):
        self.task, self.classes = task, OUTPUTS[task]

    def predict(self, samples):
        return [answer(self.task, int(sample.image[0, 0, 0]) // RED_STEP) for sample in samples]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return aff_wild2(tmp_path_factory.mktemp("aff-wild2"))


def expected(task, names, failed=()):
    """A failure is no class and no unit, and for values the middle of the scale."""
    gold, given = (np.array([abaw_cells(task, FRAMES[n][k]) for n in names]) for k in (0, 1))
    given[[name in failed for name in names]] = -1 if task == "expr" else 0
    if task == "va":
        return pytest.approx(ccc(gold, given).mean())
    labels = range(8 if task == "expr" else 12)
    return pytest.approx(f1_score(gold, given, labels=labels, average="macro"))


def predictions(folder, task, names):
    rows = (",".join(map(str, [name, *answer(task, abaw_frames()[name][1])])) for name in names)
    return write(folder / "mine.csv", [",".join(["id", *OUTPUTS[task]]), *rows])


def running(data, out, task="expr"):
    return (
        "run",
        f"abaw/{task}",
        "--model",
        MODEL,
        "--set",
        f"task={task}",
        "--data",
        data,
        "--out",
        out,
    )


def assert_one_frame_failed(result, task):
    headline, beside = HEADLINES[task], result["answered_only"]
    assert (result["headline"], result["samples"], result["partial"]) == (headline, 40, False)
    assert [(f["id"], f["failure"]) for f in result["failed_samples"]] == [
        (WITHOUT_CROP, "unreadable")
    ]
    assert result["metrics"][headline]["value"] == expected(task, FRAMES, [WITHOUT_CROP])
    assert (beside["samples"], beside["metrics"][headline]["value"]) == (
        39,
        expected(task, CROPPED),
    )


@TASKS
def test_a_frame_without_a_crop_fails_and_the_score_without_it_stands_beside(task, data, tmp_path):
    result = cli_json(*running(data, tmp_path, task))
    assert_one_frame_failed(result, task)
    assert "8 validation frames" in notice(result, "not-annotated")
    assert result["interval"]["units"] == 3  # Two of the four files are of one video.
    assert "hidden test set" in result["published"][0]["reason"]
    assert "Answered only (39)" in cli("score", f"abaw/{task}", tmp_path).stdout


@TASKS
def test_a_file_may_omit_the_frames_without_a_crop(task, data, tmp_path):
    file = predictions(tmp_path, task, CROPPED)
    assert_one_frame_failed(cli_json("score", f"abaw/{task}", file, "--data", data), task)


def test_a_file_may_not_omit_a_frame_that_has_a_crop(data, tmp_path):
    file = predictions(tmp_path, "expr", CROPPED[1:])
    assert CROPPED[0] in refusal("score", "abaw/expr", file, "--data", data)


@TASKS
def test_label_files_alone_score_a_whole_file(task, tmp_path):
    labels = aff_wild2(tmp_path / "labels", crops=False)
    result = cli_json(
        "score", f"abaw/{task}", predictions(tmp_path, task, FRAMES), "--data", labels
    )
    assert result["metrics"][HEADLINES[task]]["value"] == expected(task, FRAMES)
    assert result["answered_only"] is None


@TASKS
def test_rows_for_frames_without_an_annotation_are_set_aside(task, data, tmp_path):
    """A model that goes through the crops answers for those too."""
    file = predictions(tmp_path, task, [name for name in abaw_frames() if name != WITHOUT_CROP])
    result = cli_json("score", f"abaw/{task}", file, "--data", data)
    assert_one_frame_failed(result, task)
    assert "8 rows" in notice(result, "rows-outside-test")


def test_without_crops_no_row_is_excused_and_no_model_runs(tmp_path):
    labels = aff_wild2(tmp_path / "labels", crops=False)
    file = predictions(tmp_path, "expr", CROPPED)
    assert WITHOUT_CROP in refusal("score", "abaw/expr", file, "--data", labels)
    assert f"{labels} has the labels, but not cropped_aligned/" in refusal(
        *running(labels, tmp_path / "a")
    )


def test_training_holds_whole_videos_out(data, tmp_path):
    result = cli_json(
        "run", "abaw/expr", "--model", "lbp-linear", "--data", data, "--out", tmp_path
    )
    fit = json.loads((tmp_path / FIT / "fit.json").read_text())
    assert (fit["train"], fit["validation"], result["samples"]) == (30, 10, 40)


def test_the_crops_are_found_inside_a_wrapper_folder_or_by_name(data, tmp_path):
    inner = tmp_path / "downloads" / "Aff-Wild2"
    shutil.copytree(
        data / "annotations" / ABAW_FOLDERS["expr"], inner / "EXPR_Classification_Challenge"
    )
    named = cli_json(*running(inner, tmp_path / "a"), "--image-root", data / "cropped_aligned")
    assert_one_frame_failed(named, "expr")
    shutil.copytree(data / "cropped_aligned", inner / "cropped_aligned" / "cropped_aligned")
    assert_one_frame_failed(cli_json(*running(inner.parent, tmp_path / "b")), "expr")


@pytest.mark.parametrize(
    ("task", "row", "line", "said"),
    [
        ("expr", 4, "8", ", row 4: this is not a code from -1 to 7"),
        ("expr", 4, "1,2", ", row 4: this is not one code"),
        ("expr", 4, "", ", row 4: "),
        ("expr", 2, "", ", row 2: this is no frame's label"),
        ("expr", 1, "Neutral,Anger,Disgust,Fear,Happiness,Sadness,Surprise", " must begin with"),
        ("va", 1, "arousal,valence", " must begin with the line valence,arousal"),
        ("va", 4, "0.5,1.5", ", row 4: this is not valence and arousal"),
        ("va", 4, "0.5", ", row 4: this is not valence and arousal"),
        ("au", 4, "2" + ",0" * 11, ", row 4: this is not 0, 1 or -1"),
        ("au", 4, "0.5" + ",0" * 11, ", row 4: this is not 0, 1 or -1"),
    ],
)
def test_a_wrong_line_is_named(task, row, line, said, tmp_path):
    labels = aff_wild2(tmp_path / "labels", crops=False)
    file = labels / "annotations" / ABAW_FOLDERS[task] / "Validation_Set" / "282.txt"
    lines = file.read_text().splitlines()
    write(file, [*lines[: row - 1], line, *lines[row:]])
    words = ("score", f"abaw/{task}", predictions(tmp_path, task, FRAMES), "--data", labels)
    assert f"{file}{said}" in refusal(*words)


def test_a_wrong_layout_is_named(tmp_path):
    labels = aff_wild2(tmp_path / "labels", crops=False)
    words = ("score", "abaw/expr", predictions(tmp_path, "expr", FRAMES), "--data", labels)
    folder = labels / "annotations" / ABAW_FOLDERS["expr"]
    assert "nowhere is not a folder" in refusal(*words, "--image-root", tmp_path / "nowhere")
    twin = shutil.copytree(folder, folder.with_name("EXPR_Classification_Challenge"))
    assert "both hold this task's labels" in refusal(*words)
    shutil.rmtree(twin)
    shutil.rmtree(folder / "Validation_Set")
    assert f"{folder / 'Validation_Set'} is missing" in refusal(*words)
    (folder / "Validation_Set").mkdir()
    assert "Validation_Set holds no .txt file" in refusal(*words)
    shutil.rmtree(folder)
    assert "EXPR_Recognition_Challenge/{Train_Set,Validation_Set}" in refusal(*words)
