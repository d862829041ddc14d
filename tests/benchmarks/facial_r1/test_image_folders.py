"""Where the authors of FABA and Facial-R1 keep their images and their training files."""

import json

import pytest
from command_line import cli_json, refusal
from facial_r1_look_alikes import (
    EMOTIONS,
    EMOTIONS_MODEL,
    TEXT_MODEL,
    authors_row,
    code_in,
    description_of,
    picture,
    save,
    write,
)


class LearnsColours:
    """It is right only if each training picture came with its own label."""

    classes = EMOTIONS

    def fit(self, train, validation, adapt, context):
        self.seen = {code_in(sample): sample.label for sample in train}

    def predict(self, samples):
        return [self.seen.get(code_in(sample), "contempt") for sample in samples]


LEARNER = f"{__file__}:LearnsColours"


def faba_release(top):
    """Its image paths begin with the name of its own top folder."""
    entries = []
    for k in range(7):
        name = f"eval/images/AffectNet/AffectNet_v2/{900 + k}/{k}ab.jpg"
        save(top / name, picture(k))
        label = EMOTIONS[k].capitalize()
        entries.append({"image": f"FABAInstruct/{name}", "gpt4": description_of(k), "label": label})
    return write(top / "eval" / "eval_emotion_anno.json", [json.dumps(entries)])


def lines(file, folder=None, shift=0, count=7, dataset="RAF-DB"):
    """Each file names its images 0.png, 1.png and so on, which show other faces with `shift`."""
    rows = [
        authors_row(dataset, "", (k + shift) % 7) | {"id": k, "image": f"{k}.png"}
        for k in range(count)
    ]
    for k in range(count if folder else 0):
        save(folder / f"{k}.png", picture((k + shift) % 7))
    return write(file, map(json.dumps, rows))


def words(tmp_path, data, *flags, name="raf-db", model=EMOTIONS_MODEL):
    out = tmp_path / "run"
    return "run", f"facial-r1/{name}", "--model", model, "--data", data, "--out", out, *flags


def said(result, code):
    return " ".join(n["message"] for n in result["warnings"] + result["notes"] if n["code"] == code)


@pytest.mark.parametrize(
    ("top", "data"),
    [
        ("FABAInstruct", ""),
        ("FABAInstruct", "FABAInstruct"),
        ("FABAInstruct", "FABAInstruct/eval/eval_emotion_anno.json"),
        ("faba", ""),
    ],
)
def test_fabas_images_lie_two_folders_up(tmp_path, top, data):
    faba_release(tmp_path / "data" / top)
    data = tmp_path / "data" / data
    result = cli_json(*words(tmp_path, data, name="faba:emotion", model=TEXT_MODEL))
    assert result["correct"] == 7
    assert str(tmp_path / "data") in said(result, "image-root")


def test_fabas_file_may_lie_apart_from_its_images(tmp_path):
    file = faba_release(tmp_path / "far/away/FABAInstruct")
    file = file.rename(tmp_path / file.name)
    command = words(tmp_path, file, "--image-root", name="faba:emotion", model=TEXT_MODEL)
    assert "has none of the files" in refusal(*command, tmp_path / "far")
    assert cli_json(*command, tmp_path / "far/away")["correct"] == 7


@pytest.mark.parametrize("folder", ["RAF-DB-Test", "RAF-DB"])
def test_a_file_goes_with_the_folder_of_its_name(tmp_path, folder):
    lines(tmp_path / "d/RAF-DB-Test.jsonl", tmp_path / "d" / folder)
    result = cli_json(*words(tmp_path, tmp_path / "d"))
    assert result["correct"] == 7


def test_of_two_folders_that_fit_only_the_files_own_name_decides(tmp_path):
    lines(tmp_path / "other.jsonl", tmp_path / "d/images", shift=1)
    lines(tmp_path / "d/RAF-DB-Test.jsonl", tmp_path / "d/RAF-DB-Test")
    result = cli_json(*words(tmp_path, tmp_path / "d"))
    assert result["correct"] == 7
    (tmp_path / "d/RAF-DB-Test").rename(tmp_path / "d/RAF-DB")
    assert "Name one with --image-root" in refusal(*words(tmp_path, tmp_path / "d"))


@pytest.mark.parametrize("root", ["pictures", "pictures/RAF-DB-Test"])
def test_the_image_root_never_lends_test_pictures_to_training(tmp_path, root):
    lines(tmp_path / "d/RAF-DB-Test.jsonl", tmp_path / "pictures/RAF-DB-Test")
    lines(tmp_path / "d/RAF-DB-Train.jsonl", tmp_path / "pictures/RAF-DB-Train", 3, 28)
    flags = "--image-root", tmp_path / root
    assert cli_json(*words(tmp_path, tmp_path / "d", *flags, model=LEARNER))["correct"] == 7


def test_absent_images_and_a_wrong_root_are_explained(tmp_path):
    file = lines(tmp_path / "d/RAF-DB-Test.jsonl")
    answers = write(tmp_path / "a.csv", ["id,prediction", *(f"{k},fear" for k in range(7))])
    result = cli_json("score", "facial-r1/raf-db", answers, "--data", file)
    assert "--image-root" in said(result, "images-missing")
    command = words(tmp_path, file, "--image-root")
    assert "is not a folder" in refusal(*command, tmp_path / "absent")
    assert "such as 0.png" in refusal(*command, tmp_path)


@pytest.mark.parametrize(
    ("suffixes", "used"), [(("full", "stage1", "stage2"), "full"), (("stage1",), "stage1")]
)
def test_the_training_file_that_fits_is_used_and_named(tmp_path, suffixes, used):
    data = tmp_path / "d"
    lines(data / "RAF-DB-Test.jsonl", data / "RAF-DB-Test")
    lines(data / "RAF-AU-Train-full.jsonl", dataset="RAF-AU")
    for suffix in suffixes:
        count = 28 if suffix == used else 2
        lines(data / f"RAF-DB-Train-{suffix}.jsonl", data / "RAF-DB-Train", 3, count)
    result = cli_json(*words(tmp_path, data, model=LEARNER))
    assert result["correct"] == 7
    assert f"is {data}/RAF-DB-Train-{used}.jsonl" in said(result, "training-file")
    assert all(suffix in said(result, "training-file") for suffix in suffixes)


@pytest.mark.parametrize("name", ["RAF-DB", "FEA-20K"])
def test_several_training_files_stop_only_a_model_that_trains(tmp_path, name):
    data = tmp_path / "d"
    lines(data / f"{name}-Test.jsonl", data / f"{name}-Test", dataset=name)
    for stage in (1, 2):
        lines(data / f"{name}-Train-stage{stage}.jsonl", dataset=name)
    message = refusal(*words(tmp_path, data, name=name.lower(), model=LEARNER))
    assert f"{name}-Train-stage1.jsonl, {name}-Train-stage2.jsonl" in message
    assert cli_json(*words(tmp_path, data, name=name.lower(), model=TEXT_MODEL))["correct"] == 7


def test_a_broken_training_file_stops_only_a_model_that_trains(tmp_path):
    data = tmp_path / "d"
    lines(data / "RAF-DB-Test.jsonl", data)
    write(data / "RAF-DB-Train-full.jsonl", ['{"image": "0.png", "labels": ["bored"]}'])
    assert "Train-full.jsonl, row 1" in refusal(*words(tmp_path, data, model=LEARNER))
    assert cli_json(*words(tmp_path, data))["correct"] == 7
