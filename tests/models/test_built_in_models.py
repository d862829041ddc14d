import shutil

import numpy as np
import pytest
from command_line import cli_json, refusal
from sklearn.linear_model import LogisticRegression
from toy_models import CLASSES, journal_rows, write_colour, write_colours

from affectbench.models.lbp_linear import fit_logistic
from affectbench.preprocess.lbp import BINS, lbp_histograms
from affectbench.synthetic import write_faces


def run(model, data, out):
    return ("run", "custom/emotion", "--model", model, "--data", data, "--out", out)


def test_majority_counts_the_training_split_only(tmp_path):
    data = write_colours(tmp_path / "data", train=1, test=1)
    write_colour(data / "train/sadness/more.png", "sadness", 100)
    for number in range(5):
        write_colour(data / f"test/fear/more{number}.png", "fear", 101 + number)
    result = cli_json(*run("majority", data, tmp_path / "out"))
    assert (result["correct"], result["per_class"]["sadness"]["predicted"]) == (1, 12)


def test_a_model_that_must_train_needs_a_training_split(tmp_path):
    data = write_colours(tmp_path / "data", test=1)
    assert "no training split" in refusal(*run("majority", data, tmp_path / "out"))


@pytest.mark.parametrize("penalty", [0.01, 0.3])
def test_the_logistic_fit_agrees_with_scikit_learn(penalty):
    random = np.random.default_rng(0)
    labels = random.choice(4, 300, p=[0.5, 0.2, 0.2, 0.1])
    features = random.normal(size=(300, 6)) + np.eye(4, 6)[labels]
    ours = fit_logistic(features, labels, penalty, np.zeros((7, 4)))
    theirs = LogisticRegression(C=1 / (penalty * 300), tol=1e-10).fit(features, labels)
    assert pytest.approx(theirs.coef_, abs=2e-3) == ours[:-1].T
    assert ours[-1] == pytest.approx(theirs.intercept_, abs=2e-3)


@pytest.mark.parametrize("radius", [1, 2])
def test_lbp_histograms_agree_with_a_pixel_by_pixel_count(radius):
    plane = np.random.default_rng(radius).integers(0, 6, (8, 6), dtype=np.uint8)
    ring = [(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)]
    patterns = [[code >> bit & 1 for bit in range(8)] for code in range(256)]
    uniform = [bits for bits in patterns if np.sum(np.roll(bits, 1) != bits) <= 2]
    counts = np.zeros((2, 2, BINS))
    for (y, x), centre in np.ndenumerate(plane):
        near = [(np.clip(y + radius * a, 0, 7), np.clip(x + radius * b, 0, 5)) for a, b in ring]
        bits = [int(plane[place] >= centre) for place in near]
        counts[y // 4, x // 3, uniform.index(bits) if bits in uniform else 58] += 1
    found = lbp_histograms(np.stack([plane[::-1], plane]), radius, 2)[1]
    assert found == pytest.approx(counts.ravel() / 12)


@pytest.fixture(scope="module")
def trained(drawn_faces, tmp_path_factory):
    out = tmp_path_factory.mktemp("lbp")
    result = cli_json(*run("lbp-linear", drawn_faces, out), "--split", "holdout", "--set", "grid=3")
    return result, out, next(out.glob("jobs/*/model/model.toml"))


def test_lbp_linear_learns_drawn_faces(trained):
    result, _, _ = trained
    assert result["metrics"]["accuracy"]["value"] > 3 / len(CLASSES)


def test_a_saved_model_gives_the_same_scores_from_another_place(trained, drawn_faces, tmp_path):
    _, out, saved = trained
    moved = shutil.copytree(saved.parent, tmp_path / "moved") / "model.toml"
    again = cli_json(*run(moved, drawn_faces, tmp_path / "out"), "--split", "holdout")
    assert not list(tmp_path.glob("out/jobs/fit-*"))
    assert again["samples"] == len(journal_rows(out))
    for before, now in zip(journal_rows(out), journal_rows(tmp_path / "out"), strict=True):
        assert now["scores"] == pytest.approx(before["scores"])


def test_a_saved_model_runs_on_other_data_and_leaves_out_its_own(trained, drawn_faces, tmp_path):
    saved = trained[2]
    other = write_faces(tmp_path / "other", subjects=3, takes=1, size=64)
    result = cli_json(*run(saved, other, tmp_path / "a"))
    assert result["metrics"]["accuracy"]["value"] > 3 / len(CLASSES)
    assert not result["partial"]
    own = cli_json(*run(saved, drawn_faces, tmp_path / "b"))
    assert (own["samples"], own["total_samples"]) == (28, 140)
