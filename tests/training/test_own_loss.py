"""A loss of one's own, the features that it shapes, and errors in one's own code."""

import numpy as np
import polars as pl
import pytest
from command_line import cli, process, refusal
from tiny_torch import EXAMPLES, stored_scores, training, weights
from toy_models import write_model, write_subjects

CENTRE_LOSS = f"{EXAMPLES / 'own_loss.py'}:CentreLoss"


def features(run):
    return pl.read_parquet(run / "jobs/*/features.parquet").sort("id")


def test_the_features_are_what_the_last_layer_gets(drawn_faces, tmp_path):
    words = training(drawn_faces, tmp_path / "run", model=CENTRE_LOSS, epochs=2, batch_size=16)
    cli(*words)
    before = stored_scores(tmp_path / "run")
    cli(*words, "--features")  # A finished run gains them.
    kept, saved = features(tmp_path / "run"), weights(tmp_path / "run")
    assert kept["id"].equals(pl.read_parquet(tmp_path / "run/samples.parquet")["id"].sort())
    logits = kept["features"].to_numpy() @ saved["head.weight"].numpy().T
    shares = np.exp(logits + saved["head.bias"].numpy())
    assert shares / shares.sum(axis=1, keepdims=True) == pytest.approx(np.array(before), abs=1e-4)
    assert saved["centres"].abs().sum() > 0

    reused = tmp_path / "reused"
    reusing = "--model", tmp_path / "run", "--data", drawn_faces, "--out", reused, "--features"
    cli("run", "custom/emotion", *reusing)
    assert np.allclose(features(reused)["features"], kept["features"], atol=1e-5)
    cli("report", reused, "--out", tmp_path / "report.html")
    assert "t-SNE of the features" in (tmp_path / "report.html").read_text()


def test_a_model_without_features_is_refused_before_it_trains(drawn_faces, tmp_path):
    words = "--model", "majority", "--data", drawn_faces, "--out", tmp_path / "run", "--features"
    assert "embed_samples" in refusal("run", "custom/emotion", *words)
    assert not (tmp_path / "run").exists()


FAULTY = """
def helper():
    return {}["absent"]

class Mine(Perfect):
    def predict(self, samples):
        return helper()

class Calibrated(Perfect):
    needs_calibration = True

    def calibrate(self, samples):
        helper()
"""


@pytest.mark.parametrize(("name", "status"), [("Mine", 1), ("Calibrated", 2)])
def test_an_error_names_its_line_and_one_switch_shows_the_calls(name, status, tmp_path):
    model, data = write_model(tmp_path, FAULTY, name), write_subjects(tmp_path / "data")
    line = (tmp_path / "mine.py").read_text().partition('["absent"]')[0].count("\n") + 1
    words = "run", "custom/emotion", "--model", model, "--data", data, "--split", "holdout"
    short = cli(*words, "--out", tmp_path / "run", status=status).stderr
    assert f"mine.py, line {line}" in short
    assert "Traceback" not in short
    assert (
        "in helper" in cli(*words, "--out", tmp_path / "run", "--traceback", status=status).stderr
    )


@pytest.mark.slow
def test_the_traceback_comes_from_another_process_too(tmp_path):
    model, data = write_model(tmp_path, FAULTY, "Mine"), write_subjects(tmp_path / "data")
    words = "--model", model, "--data", data, "--out", tmp_path / "run", "--processes", 1
    assert "in helper" in process("run", "custom/emotion", *words, "--traceback").stderr
