"""File names that are not UTF-8, control characters, and what network drives leave behind."""

import csv
import os
import re
import shutil

import polars as pl
import pytest
from clips import BRIGHTNESS, flat, write_clip
from command_line import cli, cli_json, codes, refusal
from micro_look_alikes import write_frames, write_sheet
from report_runs import answers, page, scored
from toy_models import write_colour, write_colours, write_model, write_onnx

LATIN = os.fsdecode("café".encode("latin-1"))
SPELLED = r"caf\xe9"
NOISY = "a\x1b[2J\x07\x9b\u202eb"
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")
SUFFIXES = ("html", "md", "tex", "csv")


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path, "class Mine(Perfect): pass")


@pytest.fixture
def latin(tmp_path):
    """Nine test images in a Latin-1 folder. Two have such names, and one of those is broken."""
    try:
        data = write_colours(tmp_path / LATIN, train=1, test=1)
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    shutil.copy(data / "train/fear/fear_0.png", data / f"test/fear/{LATIN}.png")
    (data / f"test/anger/{LATIN}.png").write_bytes(b"broken")
    (data / f"test/anger/{LATIN}.txt").touch()
    return data


def test_latin_1_names_are_run_resumed_scored_and_reported(latin, model, tmp_path):
    out = tmp_path / f"run-{LATIN}"
    words = ("run", "custom/emotion", "--data", latin, "--model", model, "--out", out)
    result = cli_json(*words)
    assert (result["samples"], result["correct"], result["failures"]["unreadable"]) == (9, 8, 1)
    assert f"run-{SPELLED}" in cli(*words).stdout
    assert cli_json("score", "custom/emotion", out)["correct"] == 8
    for suffix in (*SUFFIXES, "pdf"):
        cli("report", out, "--out", tmp_path / f"{LATIN}.{suffix}")
    assert f"test/anger/{SPELLED}.png" in page([out], tmp_path / "r.md").text
    assert not cli_json("report", out, "--faces", "--out", tmp_path / "r.html")["warnings"]


def test_latin_1_names_are_audited_drawn_exported_and_scored_back(latin, tmp_path):
    data = ("custom/emotion", "--data", latin)
    assert f"test/anger/{SPELLED}.png" in cli("audit", *data).stdout
    sheet = cli_json("crops", *data, "--id", f"{SPELLED}.png", "--out", tmp_path / "s.png")
    assert [one["failure"] for one in sheet["shown"]] == ["unreadable", None]
    cli("export", *data, "--out", tmp_path / "e")
    with (tmp_path / "e/test.csv").open() as rows:
        lines = [f"{row['id']},fear" for row in csv.DictReader(rows)]
    (file := tmp_path / f"{LATIN}.csv").write_text("\n".join(["id,prediction", *lines]))
    result = cli_json("score", data[0], file, *data[1:], "--out", tmp_path / "run")
    assert (result["samples"], result["correct"]) == (9, 2)
    assert SPELLED in page([tmp_path / "run"], tmp_path / "r.md").text


def test_latin_1_names_are_predicted(latin, model, tmp_path):
    write_clip(tmp_path / "v.mov", [flat(60)] * 2)
    (tmp_path / "v.mov").rename(latin / f"test/fear/{LATIN}.mov")
    words = ("predict", latin / "test", "--model", model, "--detect", "none", "--out", latin / "o")
    rows = [row for row in cli_json(*words)["rows"] if f"{SPELLED}." in row["source"]]
    assert [row["prediction"] for row in rows] == [None, "fear", "fear", "fear"]
    assert SPELLED in cli(*words).stdout


def test_a_latin_1_class_is_trained_and_a_latin_1_video_scored(latin, tmp_path):
    for split in ("train", "test"):
        (latin / split / "sadness").rename(latin / split / LATIN)
    words = ("run", "custom/emotion", "--data", latin, "--model", "majority")
    assert SPELLED in cli_json(*words, "--name", LATIN, "--out", tmp_path / "run")["per_class"]
    trained = next(tmp_path.glob("run/jobs/*/model/model.toml"))
    assert SPELLED in cli_json(*words[:-1], trained, "--out", tmp_path / "again")["per_class"]
    for name, level in (("happy", 250), ("sad", 5)):
        write_clip(file := tmp_path / "videos" / name / "v.mov", [flat(level)] * 2)
        file.rename(file.with_stem(LATIN))
    words = ("run", "custom/emotion", "--data", tmp_path / "videos", "--model", BRIGHTNESS)
    assert cli_json(*words, "--detect", "none", "--out", tmp_path / "frames")["correct"] == 4


def test_workbooks_and_parquet_files_are_read_from_a_latin_1_folder(latin, tmp_path):
    rows = answers(3, samples=4)
    pl.DataFrame(rows).write_parquet(tmp_path / "p.parquet")
    write_sheet(tmp_path / "p.xlsx", list(rows[0]), [list(row.values()) for row in rows])
    for name in ("p.parquet", "p.xlsx"):
        file = (tmp_path / name).rename(latin / name)
        assert cli_json("score", "custom/emotion", file)["correct"] == 3


def test_an_onnx_model_in_a_latin_1_folder_is_refused_with_the_reason(latin, tmp_path):
    (tmp_path / "net").mkdir()
    write_onnx(tmp_path / "net")
    model = (tmp_path / "net").rename(tmp_path / f"net-{LATIN}") / "net.toml"
    words = ("--data", latin, "--model", model, "--out", tmp_path / "run")
    assert "not UTF-8. Rename it." in refusal("run", "custom/emotion", *words)


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    """Two runs with control characters in a model, a class, a slice, an id and an answer."""
    rows = answers(80, classes=(NOISY, "fear"), site=lambda row: f"{NOISY}\nForged{row % 2}")
    rows[0] |= {"id": NOISY, "prediction": f"{NOISY}?"}
    folder = tmp_path_factory.mktemp("noisy")
    names = (f"{NOISY}\nForged", "x\r=1+1")
    return [
        scored(folder / f"{NOISY}{n}", name, rows, by=("site",)) for n, name in enumerate(names)
    ]


def test_control_characters_do_not_reach_the_terminal(noisy, tmp_path):
    shown = [
        cli("score", "custom/emotion", noisy[0]).stdout,
        cli("compare", *noisy).stdout,
        refusal("score", "custom/emotion", tmp_path / NOISY),
    ]
    for text in shown:
        assert not CONTROLS.search(text)
        assert r"a\x1b[2J\x07\x9b\u202eb" in text
        assert "\nForged" not in text


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_control_characters_do_not_reach_a_report(noisy, tmp_path, suffix):
    cli("report", *noisy, "--out", tmp_path / f"r.{suffix}")
    text = (tmp_path / f"r.{suffix}").read_bytes().decode()
    assert not CONTROLS.search(text)
    assert ("U+001B" if suffix == "tex" else r"\x1b") in text


@pytest.mark.parametrize("litter", ["@eaDir", "#recycle", ".@__thumb", "$RECYCLE.BIN"])
def test_system_folders_hold_no_samples(model, tmp_path, litter):
    data, out = write_colours(tmp_path / "data", test=1), tmp_path / "run"
    for place in (data, data / "test", data / "test/fear", out):
        write_colour(place / litter / "fear_0.png/SYNOPHOTO_THUMB_M.png", "anger", 0)
    result = cli_json("run", "custom/emotion", "--data", data, "--model", model, "--out", out)
    assert (result["samples"], result["correct"], len(result["classes"])) == (7, 7, 7)
    assert "files-skipped" not in codes(result)
    words = ("--model", model, "--detect", "none", "--no-annotate", "--out", tmp_path / "o")
    assert len(cli_json("predict", data, *words)["rows"]) == 7


def test_a_deleted_copy_of_a_clip_is_no_second_one(tmp_path):
    for place in ("a", "b", "#recycle/a", "@eaDir/b"):
        write_frames(tmp_path / "data" / place, range(1, 4))
    (tmp_path / "data/clips.csv").write_text("clip,subject,gold\na,1,fear\nb,2,anger\n")
    words = ("--data", tmp_path / "data", "--detect", "none", "--out", tmp_path / "s.png")
    sheet = cli_json("crops", "custom/micro", *words)
    assert [one["failure"] for one in sheet["shown"]] == [None, None]
