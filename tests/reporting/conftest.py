import shutil
import subprocess

import numpy as np
import pytest
from report_runs import hostile_runs

import affectbench
from affectbench import ModelOptions, ScoringOptions
from affectbench.synthetic import EXPRESSIONS, write_faces

HISTORY = [
    {"epoch": 1, "stage": "main", "train_loss": 1.2, "score": 0.41, "$_lr$": 1, "selected": False},
    {"epoch": 2, "stage": "main", "train_loss": 0.9, "score": 0.63, "$_lr$": 2, "selected": True},
    {"epoch": 3, "stage": "main", "train_loss": float("nan"), "score": None, "selected": False},
]


class Guesser:
    """Seeded probabilities, and the history that a trained network would leave."""

    classes = tuple(EXPRESSIONS)

    def fit(self, train, validation, adapt, context):
        context.record_history(HISTORY)

    def predict(self, samples):
        return [np.random.default_rng(s.seed).dirichlet(np.ones(7)) for s in samples]


def _leaky_faces(folder):
    """Three test images copy training images, and one is broken."""
    manifest = write_faces(folder, subjects=5, takes=1)
    header, *rows = manifest.read_text().splitlines()
    split = [f"{row},{'test' if row[:3] in ('s04', 's05') else 'train'}" for row in rows]
    manifest.write_text("\n".join([f"{header},split", *split]))
    for emotion in ("anger", "fear", "neutral"):
        shutil.copy(folder / f"s01/{emotion}_0.png", folder / f"s05/{emotion}_0.png")
    (folder / "s04/sadness_0.png").write_bytes(b"not an image")
    return manifest


@pytest.fixture
def leaky(tmp_path):
    manifest = _leaky_faces(tmp_path / "faces")
    return affectbench.run("custom/emotion", Guesser, manifest, tmp_path / "leaky")


@pytest.fixture(scope="session")
def trained(drawn_faces, tmp_path_factory):
    """Folds, two seeds, slices, probabilities and oracle selection."""
    return affectbench.run(
        "custom/emotion",
        Guesser,
        drawn_faces,
        tmp_path_factory.mktemp("trained") / "run",
        data_options=affectbench.DataOptions(folds=2),
        model_options=ModelOptions(seeds=(0, 1), select="oracle"),
        scoring=ScoringOptions(by=("glasses",)),
    )


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    return hostile_runs(tmp_path_factory.mktemp("hostile"))


@pytest.fixture
def pdf_text():
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not installed")

    def read(path):
        command = ["pdftotext", "-raw", path, "-"]
        return " ".join(subprocess.check_output(command, encoding="utf-8").split())

    return read
