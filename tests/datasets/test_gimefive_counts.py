"""The GiMeFive authors' own folders are the official ones, whatever the paper's table says."""

from collections import Counter
from dataclasses import replace

import pytest
from command_line import cli_json, codes
from look_alikes import GIMEFIVE, kaggle_folders, write_image, write_lines

import affectbench
from affectbench.suites.gimefive import FER2013

TEST = {
    "fer2013": (1774, 831, 1247, 958, 111, 1024),
    "combined": (2959, 1160, 1725, 1120, 271, 1098),
}
TRAIN = {
    "fer2013": (7214, 3171, 4830, 3994, 436, 4097),
    "combined": (17139, 8619, 9970, 7996, 3729, 7619),
}


def part(folder, name, infix, counts):
    """Only the first picture exists. The answers name their fold, so training rows are counted."""
    labels = Counter(dict(zip(GIMEFIVE, counts, strict=True))).elements()
    rows = [(f"{name}{n}_{label}.jpg", GIMEFIVE.index(label)) for n, label in enumerate(labels)]
    write_image(folder / name / rows[0][0])
    write_lines(folder / f"{name}{infix}_labels.csv", *(f"{file},{code}" for file, code in rows))
    return [f"{name}/{file},test,fear" for file, _ in rows]


@pytest.mark.parametrize(
    ("name", "infix", "lost"),
    [
        ("fer2013", "_FER", 0),
        pytest.param("fer2013", "_FER", 1, marks=pytest.mark.slow),
        pytest.param("combined", "", 0, marks=pytest.mark.slow),
    ],
)
def test_their_counts_are_official_and_no_others(tmp_path, name, infix, lost):
    data = tmp_path / "d"
    part(data, "train", infix, (TRAIN[name][0] - lost, *TRAIN[name][1:]))
    if name == "combined":
        part(data, "valid", infix, [100] * 6)
    write_lines(tmp_path / "said.csv", "id,fold,prediction", *part(data, "test", infix, TEST[name]))
    result = cli_json("score", f"gimefive/{name}", tmp_path / "said.csv", "--data", data)
    assert ("count-differs" in codes(result)) == bool(lost)
    reasons = {figure["method"]: figure["reason"] for figure in result["published"]}
    assert ("counts differ" if lost else "--select oracle") in reasons["ResNet-18"]


@pytest.mark.parametrize("select", ["oracle", "last"])
def test_their_best_test_epochs_compare_only_with_an_oracle(tmp_path, select):
    kaggle_folders(tmp_path / "d")
    any_counts = replace(FER2013, counts={})
    options = affectbench.ModelOptions(select=select)
    result = affectbench.run(
        any_counts, "lbp-linear", tmp_path / "d", False, model_options=options, audit=False
    )
    comparable = {figure.value for figure in result.published if figure.comparable}
    assert comparable == ({0.656, 0.641, 0.647, 0.671, 0.494} if select == "oracle" else set())
