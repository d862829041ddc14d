import random
import sys
import traceback

import numpy as np
import pytest
from PIL import Image
from toy_models import CLASSES, Perfect, journal_rows, scores_for, write_colours

import affectbench
from affectbench import ModelOptions
from affectbench.runner import plan


@pytest.fixture
def data(tmp_path):
    return write_colours(tmp_path / "data", test=4)


@pytest.mark.parametrize("thread_safe", [False, True])
@pytest.mark.parametrize("batch_size", [1, 2, 5, 100])
def test_each_id_gets_its_own_answer_among_broken_files(data, tmp_path, batch_size, thread_safe):
    whole = (data / "test/fear/fear_0.png").read_bytes()
    broken = {"fear_0.png": whole[:45], "fear_1.png": b"", "fear_2.png": b"<html>"}
    for name, content in broken.items():
        (data / "test/fear" / name).write_bytes(content)
    model, options = Perfect(), ModelOptions(batch_size=batch_size, workers=3)
    model.thread_safe = thread_safe
    result = affectbench.run("custom/emotion", model, data, tmp_path / "o", model_options=options)
    assert (result.samples, result.correct, result.failures["unreadable"]) == (28, 25, 3)
    assert {failed.id for failed in result.failed_samples} == {f"test/fear/{n}" for n in broken}
    answered = [row for row in journal_rows(tmp_path / "o") if "scores" in row]
    assert len(answered) == 25
    for row in answered:
        assert row["scores"] == scores_for(np.asarray(Image.open(data / row["id"])))


def test_shards_cover_the_test_set_once(data, tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "SHARD_SIZE", 10)
    assert affectbench.run("custom/emotion", Perfect, data, tmp_path / "out").correct == 28
    assert len(list(tmp_path.glob("out/jobs/predict-*"))) == 3


class Sampling:
    classes = CLASSES

    def predict(self, samples):
        return [random.Random(sample.seed).sample(range(100), 7) for sample in samples]


def test_a_limit_is_a_marked_nested_sample_with_the_answers_of_the_whole(data, tmp_path):
    answers = []
    for limit, samples in ((3, 3), (12, 12), (1000, 28)):
        out = tmp_path / f"{limit}"
        result = affectbench.run("custom/emotion", Sampling, data, out, limit=limit)
        assert (result.samples, result.total_samples, result.partial) == (samples, 28, limit < 28)
        answers.append({(row["id"], *row["scores"]) for row in journal_rows(out)})
    assert answers[0] < answers[1] < answers[2]
    assert len({answer[1:] for answer in answers[2]}) == 28


def test_a_trial_has_its_own_default_folder(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trial = affectbench.run("custom/emotion", Perfect, data, limit=3)
    whole = affectbench.run("custom/emotion", Perfect, data)
    assert (len(journal_rows(tmp_path / trial.run)), whole.samples) == (3, 28)


@pytest.mark.parametrize("out", [False, "out"])
def test_predict_is_at_most_nine_frames_below_run(data, tmp_path, out):
    depths = []

    class Deep(Perfect):
        def predict(self, samples):
            codes = [frame.f_code for frame, _ in traceback.walk_stack(sys._getframe())]
            depths.append(codes.index(affectbench.run.__code__) + 1)
            return super().predict(samples)

    options = ModelOptions(batch_check=False)
    affectbench.run("custom/emotion", Deep(), data, out and tmp_path / out, model_options=options)
    assert 0 < max(depths) <= 9
