from collections import Counter
from dataclasses import replace

import look_alikes
import pytest
from command_line import refusal
from look_alikes import FACES, GreyReader

import affectbench
from affectbench.suites.ferplus import COUNTS, READER, majority_label


@pytest.mark.parametrize(
    ("votes", "label"),
    [
        ([6, 4, 0, 0, 0, 0, 0, 0, 0, 0], "neutral"),
        ([5, 5, 0, 0, 0, 0, 0, 0, 0, 0], None),
        ([1, 4, 3, 1, 1, 0, 0, 0, 0, 0], "happiness"),
        ([0, 0, 0, 0, 0, 0, 0, 2, 8, 0], None),
        ([1] * 10, None),
    ],
)
def test_the_majority_rule(votes, label):
    assert majority_label(votes) == label


def test_the_real_votes_give_the_official_counts(real_data):
    records = READER.read(real_data / "ferplus", affectbench.DataOptions()).records
    found = {
        split: Counter(r.target.label for r in records if r.split == split and r.target.label)
        for split in COUNTS
    }
    assert found == COUNTS
    assert [counts.total() for counts in found.values()] == [25060, 3199, 3153]


@pytest.mark.parametrize("point_at_file", [False, True])
def test_votes_replace_the_labels_by_row(tmp_path, point_at_file):
    images = look_alikes.fer2013_csv(tmp_path / "data")
    look_alikes.ferplus_votes(images.parent)
    data = images if point_at_file else images.parent
    result = affectbench.run("ferplus/majority", GreyReader(), data, tmp_path / "run")
    assert (result.correct, result.samples, result.per_class["surprise"].gold) == (8, 8, 2)


@pytest.mark.parametrize("layout", [look_alikes.kaggle_folders, look_alikes.hugging_face_parquet])
def test_other_layouts_are_told_that_the_votes_need_the_csv(tmp_path, layout):
    command = ("audit", "ferplus/majority", "--data", layout(tmp_path))
    assert "no other packaging" in refusal(*command)
    look_alikes.ferplus_votes(tmp_path)
    assert "has no such rows to join them to" in refusal(*command)


def test_a_missing_row_is_refused(tmp_path):
    look_alikes.fer2013_csv(tmp_path, FACES[1:])
    look_alikes.ferplus_votes(tmp_path)
    assert "joined by position" in refusal("audit", "ferplus/majority", "--data", tmp_path)


def test_rows_in_another_order_are_noticed(tmp_path):
    shifted = [replace(f, label=FACES[f.number - 2].label) for f in FACES]
    look_alikes.fer2013_csv(tmp_path / "data", shifted)
    look_alikes.ferplus_votes(tmp_path / "data")
    where = ("--data", tmp_path / "data", "--out", tmp_path / "run")
    assert "another order" in refusal("run", "ferplus/majority", "--model", "majority", *where)
