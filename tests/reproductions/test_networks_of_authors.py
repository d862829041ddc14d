"""With copied weights, each reference network answers as its authors' own code does."""

import ast
import math
from collections import OrderedDict
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

from affectbench.core import registry
from affectbench.networks.weights import load_weights
from affectbench.suites.micro.networks import with_joined_streams

pytestmark = pytest.mark.may_skip
LIBRARIES = {"torch": torch, "nn": nn, "F": nn.functional, "np": np, "math": math}
HARA = "3D-ResNets-PyTorch/models"


def definitions(*files):
    """Only classes and functions run: the scripts around them import and train."""
    names = LIBRARIES | {"partial": partial, "OrderedDict": OrderedDict}
    for file in files:
        body = ast.parse(file.read_text(encoding="utf-8")).body
        kept = [node for node in body if isinstance(node, ast.ClassDef | ast.FunctionDef)]
        exec(compile(ast.Module(kept, []), file, "exec"), names)
    return names


def built(name, classes):
    return registry.load("models", name)(device="cpu").build(classes).eval()


@torch.no_grad()
def answers(network, *inputs):
    """With batch norms that have learned these inputs, so that every layer matters."""
    for layer in network.modules():
        if isinstance(layer, nn.modules.batchnorm._BatchNorm):
            layer.momentum = 1.0
            layer.weight.uniform_(0.5, 1.5), layer.bias.normal_(0, 0.2)
    network.train()(*inputs)
    return network.eval()(*inputs)


@torch.no_grad()
def assert_same(ours, weights, inputs, expected):
    load_weights(ours, weights, "the authors' network")
    assert expected.std(dim=0).min() > 0
    torch.testing.assert_close(ours(inputs), expected, rtol=1e-3, atol=1e-3 * expected.std())


def by_position(theirs, ours):
    """Where only the names differ. Ours list a shared batch norm once for each use."""

    def layers(network):
        return [layer for layer in network.modules() if [*layer.parameters(recurse=False)]]

    for source, layer in zip(layers(theirs), layers(ours), strict=True):
        layer.load_state_dict(source.state_dict())
    return ours.state_dict()


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("name", "maker"),
    [
        ("gimefive", "GiMeFive"),
        ("gimefive-baseline", "Baseline"),
        ("gimefive-vgg", "VGG"),
        ("resnet18", "EmotionClassifierResNet18"),
        ("resnet34", "EmotionClassifierResNet34"),
    ],
)
def test_gimefives_networks(clone, name, maker):
    theirs, ours = definitions(clone("SEP-CVDL/models.py"))[maker](), built(name, 6)
    expected = answers(theirs, faces := torch.randn(4, 3, 64, 64))
    assert_same(ours, by_position(theirs, ours), faces, expected)


def test_ststnet(clone):
    theirs = definitions(clone("STSTNet/main.py"))["STSTNet"]()
    expected = answers(theirs, bgr := 255 * torch.rand(4, 3, 28, 28))
    assert_same(
        built("ststnet", 3), with_joined_streams(theirs.state_dict()), bgr.flip(1), expected
    )


@pytest.mark.parametrize(
    ("name", "file", "make", "side"),
    [
        ("r3d", f"{HARA}/resnet.py", lambda c: c["generate_model"](18, n_classes=7), 64),
        ("d3d", f"{HARA}/densenet.py", lambda c: c["generate_model"](121, num_classes=7), 64),
        ("p3d", "pseudo-3d-pytorch/p3d_model.py", lambda c: c["P3D63"](num_classes=7), 160),
        ("i3d", "pytorch-i3d/pytorch_i3d.py", lambda c: c["InceptionI3d"](7), 224),
    ],
)
def test_the_3d_networks(clone, name, file, make, side):
    theirs = make(definitions(clone(file)))
    expected = answers(theirs, clips := torch.randn(2, 3, 16, side, side)).flatten(1)
    weights = {
        key.replace("logits.conv3d", "logits"): value.squeeze() if "logits" in key else value
        for key, value in theirs.state_dict().items()
    }
    assert_same(built(name, 7), weights, clips, expected)


def test_step(clone):
    files = ("utils/graph", "utils/tgcn", "classifier")
    code = definitions(*(clone(f"STEP/classifier_hybrid/net/{file}.py") for file in files))
    theirs, ours = code["Classifier"](3, 29, 4, {"strategy": "spatial"}), built("step", 4)
    joints, features = torch.randn(4, 75, 16, 3), torch.rand(4, 29)
    expected = answers(theirs, features, joints.permute(0, 3, 1, 2)[..., None])
    gait = ours.streams["gait"]
    gait.scaling.gain.fill_(1)
    by_position(theirs.data_bn1, gait.norm), by_position(theirs.data_bn2, ours.head[0])
    for source, block in zip(theirs.st_gcn_networks, gait.blocks, strict=True):
        by_position(source, nn.ModuleList(block.children()))
    for source, layer in zip(theirs.combined_networks, ours.head[1::2], strict=True):
        layer.load_state_dict({"weight": source.weight.flatten(1), "bias": source.bias})
    stream = {"values": joints, "length": torch.full((4,), 75), "features": features}
    stream |= {"present": torch.ones(4, dtype=torch.bool), "rows": torch.arange(4)}
    assert_same(ours, ours.state_dict(), {"gait": stream}, expected)
