"""A data set that is absent is never stood in for by another."""

import pytest
from command_line import cli_json, refusal
from emersk_look_alikes import CODES, write_caer_s, write_gaits
from look_alikes import kaggle_folders
from toy_models import write_colours


def dry(benchmark, data):
    return ("run", benchmark, "--model", "majority", "--data", data, "--dry-run")


def members(data):
    return [plan["benchmark"] for plan in cli_json(*dry("emersk", data), "--classes", CODES)]


def test_a_suite_takes_only_the_sets_that_are_there(tmp_path):
    kaggle_folders(tmp_path / "fer2013")
    assert members(tmp_path) == members(tmp_path / "fer2013") == ["emersk/fer2013@1"]
    audited = cli_json("audit", "emersk", "--data", tmp_path)["parts"]
    assert [part["benchmark"] for part in audited] == ["emersk/fer2013@1"]
    write_gaits(tmp_path / "ewalk")
    assert members(tmp_path) == ["emersk/ewalk@1", "emersk/fer2013@1"]


@pytest.mark.parametrize("benchmark", ["caer-s", "fabo", "groupwalk", "gemep-loso"])
@pytest.mark.parametrize("given", ["", "FER2013"])
def test_a_generic_layout_does_not_take_another_sets_folder(tmp_path, benchmark, given):
    kaggle_folders(tmp_path / "FER2013")
    assert "named as another data set" in refusal(*dry(f"emersk/{benchmark}", tmp_path / given))


def test_fer2013_does_not_take_the_folders_of_caer_s(tmp_path):
    write_caer_s(tmp_path / "CAER-S", lists=False)
    assert "named as another data set" in refusal(*dry("gimefive/fer2013", tmp_path))


def test_an_unnamed_folder_serves_one_benchmark_but_not_a_suite(tmp_path):
    data = write_colours(tmp_path / "download", train=1, test=1)
    assert cli_json(*dry("emersk/fabo", data))["requests"] == 7
    assert "emersk/fabo: " in refusal("audit", "emersk", "--data", data / "test")
    assert cli_json(*dry("emersk/fabo", f"fabo={data.rename(tmp_path / 'sfew')}"))["requests"] == 7
