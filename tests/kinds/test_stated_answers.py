"""A plug-in's kind whose answer is no numbers."""

from dataclasses import dataclass, replace

import look_alikes
import numpy as np
import pytest

import affectbench
from affectbench.benchmarks.custom import EMOTION
from affectbench.core import registry
from affectbench.kinds.base import AnswerKind
from affectbench.metrics.base import Outcomes


@dataclass(frozen=True)
class Word(AnswerKind):
    name = "word"

    def read_gold(self, gold):
        raise NotImplementedError

    def from_model(self, answer, own, stored):
        return answer

    def decide(self, answers):
        wrong = (answers.rows["value"] != answers.rows["gold"]).cast(int).to_numpy()
        return Outcomes(("right", "wrong"), np.zeros_like(wrong), wrong)


class Says:
    def predict(self, samples):
        return ["fear"] * len(samples)


@pytest.fixture
def run(monkeypatch, tmp_path):
    load, names = registry.load, registry.names
    monkeypatch.setattr(registry, "load", lambda g, name: Word if name == "word" else load(g, name))
    monkeypatch.setattr(registry, "names", lambda g: [*names(g), *["word"] * (g == "kinds")])
    benchmark = replace(EMOTION, id="lab/word", kinds=(Word(),), metrics=("accuracy",))
    look_alikes.kaggle_folders(tmp_path / "data")
    return lambda model: affectbench.run(benchmark, model, tmp_path / "data", tmp_path / "run")


def test_a_model_without_classes_answers(run, tmp_path):
    accuracy = run(Says).metrics["accuracy"].value
    files = [*(tmp_path / "data/test").glob("*/*")]
    assert accuracy == pytest.approx(np.mean([file.parent.name == "fear" for file in files]))


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("majority", "has no `baseline`"),
        pytest.param("compact", "No network can learn", marks=pytest.mark.slow),
    ],
)
def test_a_model_that_cannot_learn_it_says_so(model, words, run):
    with pytest.raises(affectbench.InputError, match=words):
        run(model)
