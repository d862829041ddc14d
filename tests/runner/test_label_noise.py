"""--label-noise flips training labels, and no others."""

import json
from collections import Counter

import pytest
from command_line import cli, cli_json, error_code, refusal
from toy_models import write_colours, write_model

SPY = """
import json

class Mine(Perfect):
    files = ()

    def fit(self, train, validation, adapt, context):
        def wrong(samples):
            return {s.key: s.label for s in samples if s.label != shown_class(s.image)}

        seen = [len(train), wrong(train), len(validation), wrong(validation)]
        (context.folder / "seen.json").write_text(json.dumps(seen))

    def save(self, folder):
        (folder / "weights").write_text("none")

    def load(self, folder):
        pass
"""


@pytest.fixture
def words(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_colours(tmp_path / "data", train=22, test=3)
    write_model(tmp_path, "from toy_models import shown_class\n" + SPY, "Mine")
    return ["run", "custom/emotion", "--model", "mine.py:Mine", "--data", "data"]


def seen(run, seed=0):
    return json.loads((run / f"jobs/fit-fold01-seed{seed}/seen.json").read_text())


def test_exactly_that_share_of_the_training_labels_is_wrong(words, tmp_path):
    result = cli_json(*words, "--label-noise", "0,0.1,0.5", "--seeds", "0,1", "--out", "out")
    none, few, half = (seen(tmp_path / f"out/label-noise-{rate}") for rate in (0, 0.1, 0.5))
    assert [(n, len(wrong)) for n, wrong, *_ in (none, few, half)] == [
        (140, n) for n in (0, 14, 70)
    ]
    assert none[2:] == few[2:] == half[2:] == [14, {}]
    assert few[1].items() < half[1].items()
    assert len(Counter(half[1].values())) == 7
    assert seen(tmp_path / "out/label-noise-0.5", seed=1)[1] != half[1]
    # The model reads the pictures, so a changed test label would cost it its perfect score.
    assert [part["metrics"]["accuracy"]["value"] for part in result["parts"]] == [1, 1, 1]
    assert [part["label_noise"] for part in result["parts"]] == [0, 0.1, 0.5]


def test_the_rate_is_named_everywhere_and_follows_the_model(words, tmp_path):
    assert "Label noise" in cli(*words, "--label-noise", "0,0.3", "--out", "out").stdout
    clean, noisy = "out/label-noise-0", "out/label-noise-0.3"
    assert "LABEL-NOISE:0.3" in cli("score", "custom/emotion", noisy).stdout
    assert cli_json("compare", clean, noisy)["pairs"][0]["second"] == "Mine (label-noise:0.3)"
    for name in ("r.csv", "r.md", "r.tex"):
        cli("report", noisy, "--out", name)
        assert "label-noise:0.3" in (tmp_path / name).read_text()
    assert "30\\% of the training labels" in (tmp_path / "r-methods.tex").read_text()
    again = cli_json(*words[:3], noisy, *words[4:], "--out", "again")
    assert again["label_noise"] == 0.3


def test_another_rate_resumes_no_run(words):
    cli(*words, "--label-noise", "0.3", "--out", "out")
    assert error_code(*words, "--label-noise", "0.2", "--out", "out") == "changed"
    assert error_code(*words, "--out", "out") == "changed"
    assert cli_json(*words, "--label-noise", "0.3")["run"] != cli_json(*words)["run"]


@pytest.mark.parametrize("rate", ["30", "1", "-0.1", "nan", "0.1,0.1", "some"])
def test_a_rate_that_is_no_share_is_refused(words, rate):
    assert "shares from 0 to below 1" in refusal(*words, f"--label-noise={rate}")


def test_a_model_that_does_not_train_is_refused(words):
    assert error_code(*words, "--no-train", "--label-noise", "0.3") == "idle-option"
