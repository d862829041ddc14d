"""Weights keep the network that they were trained in, though a new model gets its authors'."""

import json
from dataclasses import asdict

import pytest
import torch
from safetensors.torch import save_file
from torchvision.models import resnet18

from affectbench.core import registry
from affectbench.suites.emersk.baselines import StepNetwork
from affectbench.suites.micro.networks import ststnet

CLASSES = ("anger", "fear", "sadness")
FIRST_RELEASE = {
    "resnet18": lambda: resnet18(num_classes=3),
    "ststnet": lambda: ststnet(3, padding=1),
    "step": lambda: StepNetwork(3, head_relu=True),
}


def loaded(name, folder):
    model = registry.load("models", name)(device="cpu")
    model.load(folder)
    return model


@pytest.mark.parametrize("name", FIRST_RELEASE)
def test_a_model_of_the_first_release_keeps_its_layers_when_it_is_saved_again(name, tmp_path):
    old, blank = FIRST_RELEASE[name](), registry.load("models", name)(device="cpu")
    assert repr(blank.build(3)) != repr(old)
    save_file(old.state_dict(), tmp_path / "weights.safetensors")
    own = {"streams": ["gait"]} if name == "step" else {"input": asdict(blank.input)}
    (tmp_path / "network.json").write_text(json.dumps({"classes": CLASSES, **own}))
    loaded(name, tmp_path).save(tmp_path)
    network = loaded(name, tmp_path).network
    assert repr(network) == repr(old)
    torch.testing.assert_close(network.state_dict(), old.state_dict())


@pytest.mark.parametrize("name", FIRST_RELEASE)
def test_a_new_model_keeps_its_authors_layers(name, tmp_path):
    model = registry.load("models", name)(device="cpu")
    model.use(model.build(3), CLASSES)
    model.save(tmp_path)
    assert repr(loaded(name, tmp_path).network) == repr(model.network)
