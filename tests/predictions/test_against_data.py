"""Predictions files matched to a data set's samples."""

import json

import look_alikes
import pytest
from command_line import cli_json, codes, refusal
from look_alikes import FACES, FOLDERS, GIMEFIVE, NATIVE, manifest, write_lines

from affectbench.core.hashing import opaque_key

TEST = [face for face in FACES if face.usage == "PrivateTest"]


def path_of(face):
    part = "train" if face.usage == "Training" else "test"
    return f"{part}/{FOLDERS[NATIVE.index(face.label)]}/{face.stem}.jpg"


def rows(faces=TEST, spell=path_of):
    return [f"{spell(face)},{face.looks}" for face in faces]


@pytest.fixture(scope="module")
def kaggle(tmp_path_factory):
    return look_alikes.kaggle_folders(tmp_path_factory.mktemp("kaggle"))


@pytest.fixture
def command(tmp_path, kaggle):
    def for_rows(lines, header="id,prediction", data=kaggle):
        file = write_lines(tmp_path / "p.csv", header, *lines)
        return "score", "facial-r1/fer2013", file, "--data", data

    return for_rows


@pytest.mark.parametrize(
    "spell",
    [
        path_of,
        lambda face: f"/home/me/fer/{path_of(face)}",
        lambda face: "D:\\fer\\" + path_of(face).replace("/", "\\").upper(),
        lambda face: "./" + path_of(face).removeprefix("test/"),
        lambda face: f"{face.stem}.jpg",
        lambda face: face.stem,
        lambda face: f"export/images/{opaque_key(path_of(face))}.png",
    ],
)
def test_every_spelling_of_an_id(command, spell):
    result = cli_json(*command(rows(TEST[::-1], spell)))
    assert (result["correct"], result["samples"]) == (7, 8)


@pytest.mark.parametrize("form", ["{}", "{}.0", "{:05}"])
def test_the_csvs_ids_are_its_row_positions(command, tmp_path, form):
    lines = rows(spell=lambda face: form.format(face.number))
    assert cli_json(*command(lines, data=look_alikes.fer2013_csv(tmp_path)))["correct"] == 7


def test_rows_for_other_splits_are_set_aside(command):
    result = cli_json(*command(rows(FACES)))
    assert (result["correct"], result["samples"]) == (7, 8)
    assert "rows-outside-test" in codes(result)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([*rows(), "nobody.jpg,fear"], "p.csv, row 10: the id 'nobody.jpg' is not in the data set"),
        ([*rows(), f"{TEST[0].stem},fear"], "p.csv, row 10: this id is already in row 2"),
        ([f"test/sad/{TEST[0].stem}.jpg,fear"], "p.csv, row 2: the id"),
        (rows(TEST[1:]), "p.csv has no row for 1 of the 8 test samples: test/angry/"),
        (rows(FACES[:3]), "p.csv has no row for a test sample"),
    ],
)
def test_ids_that_do_not_cover_the_test_set_once_are_refused(command, lines, message):
    assert message in refusal(*command(lines))


def test_a_partial_result_stays_marked(command, tmp_path):
    first = cli_json(*command(rows(TEST[2:])), "--partial", "--out", tmp_path / "run")
    for result in (first, cli_json("score", "facial-r1/fer2013", tmp_path / "run")):
        assert (result["partial"], result["samples"], result["total_samples"]) == (True, 6, 8)


def test_a_gold_that_is_not_the_data_sets_is_refused(command):
    def with_gold(gold):
        return command([f"{row},{gold}" for row in rows()], "id,prediction,gold")

    assert "row 2: its gold is not that of test/angry/" in refusal(*with_gold("fear"))
    assert cli_json(*with_gold("fear"), "--column", "gold=none")["correct"] == 7
    assert cli_json(*with_gold(""))["correct"] == 7
    assert "row 2: the gold label 'pain'" in refusal(*with_gold("pain"))


def test_a_json_object_maps_ids_to_predictions(tmp_path, kaggle):
    file = write_lines(tmp_path / "p.json", json.dumps({f.stem: f.looks for f in TEST}))
    assert cli_json("score", "facial-r1/fer2013", file, "--data", kaggle)["correct"] == 7


def test_gimefives_score_file(tmp_path):
    lines = [
        f"data/test/{face.stem}_{face.label}.jpg,"
        + ",".join("0.84" if name == face.looks else "0.03" for name in GIMEFIVE)
        for face in FACES
        if face.usage != "Training" and face.label in GIMEFIVE
    ]
    file = write_lines(tmp_path / "scores.csv", ",".join(["filepath", *GIMEFIVE]), *lines)
    data = look_alikes.gimefive_folders(tmp_path / "data")
    result = cli_json("score", "gimefive/fer2013", file, "--data", data)
    assert (result["correct"], result["samples"]) == (12, 13)
    assert result["choices"]["output"] == "probabilities"


def test_an_ambiguous_file_name_is_refused(tmp_path):
    data = manifest(tmp_path / "data", "path,gold", "x/1.png,fear", "y/1.png,anger")
    file = write_lines(tmp_path / "p.csv", "id,prediction", "1.png,fear")
    said = refusal("score", "custom/emotion", file, "--data", data)
    assert "row 2: the id '1.png' fits x/1.png, y/1.png" in said


def test_column_may_be_meant_for_either_table(tmp_path):
    manifest(tmp_path / "data", "path,mood", "a.png,fear", "b.png,anger", name="sheet.csv")
    file = write_lines(tmp_path / "p.csv", "name,prediction", "a,fear", "b,fear")
    flags = ("--data", tmp_path / "data", "--column", "id=name", "--column", "gold=mood")
    assert cli_json("score", "custom/emotion", file, *flags)["correct"] == 1
    said = refusal("score", "custom/emotion", file, *flags, "--column", "group=actor")
    assert "no column 'actor'" in said


def test_the_files_folds_count_unless_others_are_fixed(tmp_path):
    data = manifest(tmp_path / "data", "path,gold", "a.png,x", "b.png,x", "c.png,y", "d.png,y")
    file = write_lines(tmp_path / "p.csv", "id,pred,fold", "a,x,A", "b,x,A", "c,y,A", "d,x,B")
    command = ("score", "custom/emotion", file, "--data", data, "--aggregation", "fold-mean")
    result = cli_json(*command)
    assert [fold["name"] for fold in result["folds"]] == ["A", "B"]
    assert result["metrics"]["accuracy"]["value"] == 0.5
    assert "split-differs" not in codes(result)
    assert "split-differs" in codes(cli_json(*command, "--folds", "2"))


def test_a_misspelt_group_column_is_refused_also_without_a_manifest(command):
    lines = [f"{row},s{number % 2}" for number, row in enumerate(rows())]
    scoring = command(lines, "id,prediction,actor")
    assert cli_json(*scoring, "--column", "group=actor")["interval"]["units"] == 2
    assert "Did you mean 'actor'" in refusal(*scoring, "--column", "group=acter")
