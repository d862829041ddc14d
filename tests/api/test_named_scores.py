"""Scores in memory that carry their classes' names are read by those names."""

import pandas as pd
import pytest
import torch

import affectbench

CLASSES = ["sad", "happy"]
GOLD = ["sad", "happy", "happy"]
SCORES = [{"happy": 0.1, "sad": 0.9}, {"happy": 0.8, "sad": 0.2}, {"happy": 0.4, "sad": 0.6}]


def score(classes=CLASSES, **columns):
    return affectbench.score("custom/emotion", {"gold": GOLD, **columns}, classes=classes)


@pytest.mark.parametrize(
    "shape", [pd.Series, lambda row: [{"label": k, "score": v} for k, v in row.items()]]
)
def test_series_and_pipeline_output(shape):
    assert score(scores=list(map(shape, SCORES))).correct == 2


def test_a_sparse_tensor_with_classes_by_code():
    logits = torch.tensor([[1.0, 0], [0, 1], [1, 0]]).to_sparse()
    assert score({1: "happy", 0: "sad"}, logits=logits).correct == 2


def test_classes_as_an_image_folder_has_them():
    assert score({"happy": 1, "sad": 0}, prediction=[0, 1, 0]).correct == 2


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"scores": pd.DataFrame(SCORES)}, "is a DataFrame, not a column"),
        ({"gold": pd.Series(GOLD), "pred": pd.Series(GOLD)[::-1]}, "one index in two orders"),
        ({"id": [*"abc"], "pred": pd.Series(GOLD, [*"cba"])}, "one index in two orders"),
        ({"gold": pd.Series(GOLD, [3, 4, 5]), "pred": pd.Series(GOLD, [5, 4, 6])}, "two orders"),
        ({"pred": torch.tensor([[0, 1], [1, 0], [0, 1]])}, "may be rankings"),
        ({"pred": GOLD, "classes": {"sad", "happy"}}, "in the order of their numbers"),
    ],
)
def test_what_has_no_sure_order_is_refused(columns, words):
    with pytest.raises(affectbench.InputError, match=words):
        score(**columns)
