"""docs/reproductions.md: its commands, as they are written, give the figures in its table."""

import pytest
from command_line import cli_json
from doc_pages import PAGES, steps

PAGE = PAGES["reproductions.md"]
# A word of each command, and what the authors' own files or logs count as right, of how many.
COUNTS = {
    "RAF-DB": ("/rafdb/", 2325, 3067),
    "AffectNet, eight classes": ("/affectnet/", 1711, 4000),
    "FER+": ("/ferplus/", 2295, 3572),
    "CK+": ("/ckplus/", 684, 981),
    "CASME II": ("/casme2/", 35, 239),
    "SAMM": ("/samm/", 23, 135),
    "RAVDESS": ("/ravdess/", 494, 1440),
    "MEGC 2019": ("STSTNet_Weights", 327, 442),
}


def exact_rows():
    lines = PAGE.read_text(encoding="utf-8").splitlines()
    rows = (line.strip("| ").split(" | ") for line in lines if line.startswith("| ["))
    # test_spotting.py checks the rows of spotting.
    return [row[1:5] for row in rows if row[5] != "Retrained" and "#spotting" not in row[0]]


def test_each_exact_row_is_checked_and_equals_the_published_figure():
    assert {data for data, *_ in exact_rows()} == COUNTS.keys()
    for _, _, theirs, ours in exact_rows():
        assert float(ours) == pytest.approx(float(theirs), abs=0.0051)


@pytest.mark.may_skip
@pytest.mark.parametrize("data", COUNTS)
def test_the_command_gives_the_row(data, clone, tmp_path, monkeypatch):
    word, right, samples = COUNTS[data]
    [step] = (step for step in steps(PAGE) if word in step.text)
    for name in ("gpt4v-emotion", "HTNet", "STSTNet"):
        if f"{name}/" in step.text:
            (tmp_path / name).symlink_to(clone(name))
    monkeypatch.chdir(tmp_path)
    result = cli_json(*step.words[1:])
    assert result["samples"] == samples
    assert result["metrics"]["accuracy"]["value"] == pytest.approx(right / samples)
    for _, metric, _, ours in (row for row in exact_rows() if row[0] == data):
        found = 100 * result["metrics"][metric.lower()]["value"]
        assert found == pytest.approx(float(ours), abs=0.005)
