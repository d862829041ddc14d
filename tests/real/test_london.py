import polars as pl
import pytest
from command_line import cli_json, refusal


def test_lbp_linear_by_gender_and_ethnicity(london, tmp_path):
    result = cli_json(
        *("run", "custom/emotion", "--model", "lbp-linear", "--data", london / "index.csv"),
        *("--metadata", london / "london_info.csv", "--by", "face_gender", "--by", "face_eth"),
        *("--detect", "none", "--out", tmp_path / "run"),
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


def test_whole_photos_are_cropped_for_a_model_of_faces(london, tmp_path, yunet):
    command = "run", "custom/emotion", "--data", london / "index.csv", "--limit", "12", "--model"
    auto = cli_json(*command, "compact-fer2013", "--out", tmp_path / "auto")
    asked = cli_json(*command, "compact-fer2013", "--detect", "yunet", "--out", tmp_path / "asked")
    assert (auto["metrics"], auto["choices"]) == (asked["metrics"], asked["choices"])
    assert "--detect yunet" in refusal(*command, "lbp-linear", "--out", tmp_path / "unknown")
