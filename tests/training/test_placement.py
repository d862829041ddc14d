"""Every torch model on a pretend GPU: no mixed devices, no float64, and few blocking copies."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from affectbench.core import registry
from affectbench.extend_torch import TorchClassifier

pytestmark = pytest.mark.skipif(
    not hasattr(torch.utils.backend_registration, "_setup_privateuseone_for_python_backend"),
    reason="this PyTorch is too old to pretend a GPU",
)
SCRIPT = Path(__file__).parents[1] / "placement.py"
BUILT_IN = [
    name
    for name in registry.names("models")
    if issubclass(registry.load("models", name), TorchClassifier)
]
FAULTS = """
import torch
from torch import nn
from affectbench.extend_torch import TorchClassifier

def faulty(change):
    class Network(nn.Linear):
        def forward(self, images):
            return change(super().forward(images.flatten(1)))

    class Model(TorchClassifier):
        def build(self, classes):
            return Network(48 * 48, classes)

        def explain(self, samples, classes):
            return samples

    return Model

Mixed = faulty(lambda logits: logits + torch.zeros(2))
Double = faulty(lambda logits: logits.double())
Waits = faulty(lambda logits: logits + torch.zeros(2).to(logits.device) + logits[logits > 0].sum())
"""


def outcomes(*models):
    done = subprocess.run([sys.executable, SCRIPT, *models], capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def lives():
    return outcomes(*BUILT_IN)


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_model_fits_resumes_predicts_saves_and_loads(lives, name):
    assert "error" not in lives[name], lives[name]["error"]
    # ECAN takes each class's faces apart, and only the device knows how many there are.
    assert name == "ecan" or sum(lives[name]["blocking"].values()) <= 2, lives[name]


def test_planted_faults_are_found(tmp_path):
    (tmp_path / "faults.py").write_text(FAULTS)
    names = (f"{tmp_path / 'faults.py'}:{name}" for name in ("Mixed", "Double", "Waits"))
    mixed, double, waits = outcomes(*names).values()
    assert "on the same device" in mixed["error"]
    assert "no float64" in double["error"]
    assert sum(waits["blocking"].values()) >= 3
