import polars as pl
import pytest
from command_line import cli_json
from prediction_files import notice


def test_lbp_linear_by_gender_and_ethnicity(london, tmp_path):
    result = cli_json(
        *("run", "custom/emotion", "--model", "lbp-linear", "--data", london / "index.csv"),
        *("--metadata", london / "london_info.csv", "--by", "face_gender", "--by", "face_eth"),
        *("--out", tmp_path / "run"),
    )
    assert (result["samples"], result["interval"]["units"]) == (204, 102)
    assert result["metrics"]["accuracy"]["interval"][0] > 0.5
    samples = pl.read_parquet(tmp_path / "run" / "samples.parquet")
    assert samples.select("group", "fold").n_unique() == 102
    people = pl.read_csv(london / "london_info.csv", infer_schema=False)
    for column, parts in result["slices"].items():
        assert {p["name"]: p["groups"] for p in parts} == dict(people[column].value_counts().rows())
        assert all(part["small"] == (part["groups"] < 15) for part in parts)
        right = sum(part["samples"] * part["metrics"]["accuracy"]["value"] for part in parts)
        assert right == pytest.approx(result["correct"])
    assert list(result["slices"]) == ["face_gender", "face_eth"]
    assert all(part["metrics"]["uar"]["interval"] for part in result["slices"]["face_gender"])


def test_different_people_in_one_studio_are_not_near_copies(london):
    assert cli_json("audit", "custom/emotion", "--data", london / "index.csv")["findings"] == []


def test_whole_photos_get_a_hint_at_the_detector(london, tmp_path):
    command = "run", "custom/emotion", "--model", "majority", "--data", london / "index.csv"
    whole = cli_json(*command, "--limit", "12", "--out", tmp_path / "whole")
    assert "--detect viola-jones" in notice(whole, "not-face-crops")
    meant = cli_json(*command, "--limit", "12", "--detect", "none", "--out", tmp_path / "meant")
    assert notice(meant, "not-face-crops") is None
