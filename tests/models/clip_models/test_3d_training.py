import json
import math

import numpy as np
import pytest
import torch
from command_line import cli_json
from micro_clips import write_warped_clips
from tiny_torch import FIT, history

from affectbench.core import registry

pytestmark = pytest.mark.slow
SIDES = {"r3d": 224, "p3d": 160, "i3d": 224, "d3d": 224}
STEPS = {"r3d": 8, "p3d": 25, "i3d": 20, "d3d": 16}


@pytest.mark.parametrize(("name", "steps"), STEPS.items())
def test_a_network_overfits_a_tiny_batch_at_reduced_size(name, steps, sample_of):
    """The clips hold the same frames in other orders, so only time tells them apart."""
    random, classes = np.random.default_rng(0), ("anger", "fear", "sadness", "surprise")
    frames = random.integers(0, 256, (16, 32, 32, 3), np.uint8)
    samples = [sample_of(label, label, clip=random.permutation(frames)) for label in classes]
    model = registry.load("models", name)(
        size=32, optimizer="adamw", schedule="constant", learning_rate=3e-4, flip=False
    )
    torch.manual_seed(0)
    model.use(model.build(len(classes)), classes)
    # The stage's own steps: the loop would write a checkpoint of 400 MB after each.
    stage = model.stages(samples, [])[0]()
    batch = stage.load(torch.arange(len(samples)))
    model.network.train()
    losses = [float(stage.update(batch, (step + 0.5) / steps)) for step in range(steps)]
    # Not through `predict`: four values per channel give batch norm no usable running variance.
    assert losses[0] > 1
    assert np.median(losses[-5:]) < 0.3


@pytest.fixture(scope="module")
def sixteen_and_one(tmp_path_factory):
    sheet = write_warped_clips(tmp_path_factory.mktemp("clips"), None, 17, 1) / "DFME.csv"
    splits = ["split", *["train"] * 16, "test"]
    rows = zip(sheet.read_text().splitlines(), splits, strict=True)
    sheet.write_text("".join(f"{row},{split}\n" for row, split in rows))
    return sheet


@pytest.mark.parametrize(("name", "side"), SIDES.items())
def test_a_network_completes_an_epoch_at_full_size(name, side, sixteen_and_one, tmp_path):
    result = cli_json(
        *("run", "custom/micro", "--model", name, "--data", sixteen_and_one, "--out", tmp_path),
        *("--detect", "none", "--no-audit", "--select", "last"),
        *("--set", "epochs=1", "--set", "batch_size=2"),
    )
    assert result["choices"]["input"].startswith(f"{side}×{side} rgb")
    assert (result["samples"], sum(result["failures"].values())) == (1, 0)
    assert json.loads((tmp_path / FIT / "fit.json").read_text())["train"] == 16
    [epoch] = history(tmp_path)
    assert 0 < epoch["train_loss"] < math.inf
