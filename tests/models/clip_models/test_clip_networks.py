"""The oracle: with 2D kernels in their middle frame, 3D networks see a still clip as a picture."""

import re

import pytest
import torch
from torch import nn
from torch.nn import functional
from torchvision import models

from affectbench.core.errors import InputError
from affectbench.networks.weights import load_all_but_head
from affectbench.suites.dfme.networks import Bottleneck, d3d, i3d, p3d, r3d
from affectbench.suites.micro.networks import OffApexNetwork, ststnet

INCEPTION_PARTS = {
    r"^conv1\.": "Conv3d_1a_7x7.",
    r"^conv2\.": "Conv3d_2b_1x1.",
    r"^conv3\.": "Conv3d_2c_3x3.",
    r"^inception(\d)(\w)": lambda found: f"Mixed_{found[1]}{chr(ord(found[2]) + 1)}",
    r"branch1": "b0",
    r"branch(\d)\.(\d)": lambda found: f"b{int(found[1]) - 1}{'ab'[int(found[2])]}",
    r"\.conv\.": ".conv3d.",
    r"^fc\.": "logits.",
}
DENSE_PARTS = {r"^features\.(conv|norm)0": r"features.\g<1>1"}


def with_learned_norms(network, inputs):
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d | nn.BatchNorm3d):
            layer.momentum = 1.0
            nn.init.normal_(layer.weight, 1, 0.1)
            nn.init.normal_(layer.bias, 0, 0.1)
    network(inputs)
    return network.eval()


def inflate(flat, network, renamings):
    wanted, weights = network.state_dict(), {}
    for name, tensor in flat.state_dict().items():
        for pattern, replacement in renamings.items():
            name = re.sub(pattern, replacement, name)
        margin = wanted[name].shape[2] // 2 if tensor.ndim == 4 else None
        if margin is not None:
            tensor = functional.pad(tensor[:, :, None], (0, 0, 0, 0, margin, margin))
        weights[name] = tensor
    network.load_state_dict(weights)
    return network.eval()


def googlenet(num_classes):
    return models.googlenet(num_classes=num_classes, aux_logits=False, init_weights=False)


@pytest.mark.parametrize(
    ("build", "flat", "renamings"),
    [
        (r3d, models.resnet18, {}),
        (d3d, models.densenet121, DENSE_PARTS),
        (i3d, googlenet, INCEPTION_PARTS),
    ],
)
@torch.no_grad()
def test_on_a_still_clip_a_network_equals_torchvisions_2d_one(build, flat, renamings):
    torch.manual_seed(0)
    images = functional.pad(torch.randn(8, 3, 62, 62), (1, 1, 1, 1))
    flat = with_learned_norms(flat(num_classes=7), images)
    # TensorFlow's padding centres I3D's first kernel one pixel further on.
    seen = images.roll((1, 1), (2, 3)) if build is i3d else images
    clip = seen[:1, :, None].expand(-1, -1, 16, -1, -1)
    ours = inflate(flat, build(7), renamings)(clip)
    torch.testing.assert_close(ours, flat(images[:1]), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(
    ("build", "side", "last", "shape", "parameters"),
    [
        (r3d, 224, "layer4", (512, 1, 7, 7), 33_207_495),
        (lambda classes: r3d(classes, 34), 224, "layer4", (512, 1, 7, 7), 63_517_127),
        (d3d, 224, "features.norm5", (1024, 1, 7, 7), 11_293_703),
        (i3d, 224, "Mixed_5c", (1024, 2, 7, 7), 12_294_439),
        (p3d, 160, "layer3", (1024, 2, 10, 10), 24_939_975),
        (lambda classes: p3d(classes, 199), 160, "layer4", (2048, 5, 5), 65_686_983),
    ],
)
def test_shapes_and_sizes_at_full_input(build, side, last, shape, parameters):
    with torch.device("meta"):
        network, seen = build(7).eval(), []
        network.get_submodule(last).register_forward_hook(lambda *call: seen.append(call[2].shape))
        assert network(torch.zeros(2, 3, 16, side, side)).shape == (2, 7)
    assert seen == [(2, *shape)]
    assert sum(weight.numel() for weight in network.parameters()) == parameters


def test_p3ds_kinds_cycle_across_stages_and_its_weights_have_the_public_names():
    with torch.device("meta"):
        network = p3d(7)
    kinds = [block.kind for block in network.modules() if isinstance(block, Bottleneck)]
    assert kinds == [*"ABCABCABCABCA", "flat", "flat", "flat"]
    shapes = {name: tuple(tensor.shape) for name, tensor in network.state_dict().items()}
    assert (
        shapes.items()
        >= {
            "conv1_custom.weight": (64, 3, 1, 7, 7),
            "layer1.0.downsample.0.weight": (256, 64, 1, 1, 1),
            "layer2.3.conv2.weight": (128, 128, 1, 3, 3),
            "layer3.5.conv3.weight": (256, 256, 3, 1, 1),
            "layer4.0.conv_normal.weight": (512, 512, 3, 3),
            "layer4.2.bn4.running_var": (2048,),
        }.items()
    )


@pytest.mark.parametrize("kind", "ABC")
@torch.no_grad()
def test_p3ds_blocks_follow_their_formulas(kind):
    torch.manual_seed(0)
    clips = torch.randn(2, 8, 4, 5, 5)
    block = with_learned_norms(Bottleneck(8, 2, 1, kind), clips)
    x, s, t = (
        nn.Sequential(block.get_submodule(f"conv{n}"), block.get_submodule(f"bn{n}"), nn.ReLU())
        for n in (1, 2, 3)
    )
    x = x(clips)
    middle = {"A": t(s(x)), "B": s(x) + t(x), "C": s(x) + t(s(x))}[kind]
    torch.testing.assert_close(block(clips), (block.bn4(block.conv4(middle)) + clips).relu())


@torch.no_grad()
def test_ststnet_equals_three_separate_streams():
    torch.manual_seed(0)
    motion = torch.randn(4, 3, 28, 28)
    network = with_learned_norms(ststnet(3), motion)
    convolution, norm, streams = network[0], network[2], []
    for part in (slice(0, 3), slice(3, 8), slice(8, 16)):
        found = functional.conv2d(motion, convolution.weight[part], convolution.bias[part], 1, 2)
        statistics = (norm.running_mean, norm.running_var, norm.weight, norm.bias)
        found = functional.batch_norm(found.relu(), *(values[part] for values in statistics))
        streams.append(functional.max_pool2d(found, 3, 3, 1))
    joined = torch.cat(streams, dim=1)
    assert joined.shape == (4, 16, 10, 10)
    expected = network[-1](functional.avg_pool2d(joined, 2).flatten(1))
    torch.testing.assert_close(network(motion), expected)


@pytest.mark.parametrize("side", [14, 28])
def test_off_apexnet_reads_u_and_v_but_not_the_strain(side):
    motion = torch.randn(2, 3, side, side, requires_grad=True)
    network = OffApexNetwork(3)
    network(motion).sum().backward()
    assert motion.grad.any(dim=(0, 2, 3)).tolist() == [True, True, False]
    assert sum(weight.numel() for weight in network.parameters()) == 2_664_475


@pytest.mark.parametrize("wrapper", ["", "module."])
def test_i3d_starts_from_a_checkpoint_whose_head_is_a_convolution(wrapper):
    weights = {name: w for name, w in i3d(7).state_dict().items() if "logits" not in name}
    head = {
        "logits.conv3d.weight": torch.ones(400, 1024, 1, 1, 1),
        "logits.conv3d.bias": torch.ones(400),
    }
    network = i3d(7)
    own = network.logits.weight.clone()
    load_all_but_head(network, 7, {wrapper + n: w for n, w in (weights | head).items()}, "file")
    assert all(network.state_dict()[name].equal(tensor) for name, tensor in weights.items())
    assert network.logits.weight.equal(own)


def test_a_layer_whose_name_only_ends_like_the_heads_is_loaded_and_checked():
    def build(width=4):
        return nn.Sequential(nn.Sequential(nn.ReLU(), nn.Linear(width, 4)), nn.Linear(4, 3))

    network, weights = build(), build().state_dict()
    load_all_but_head(network, 3, weights, "file")
    assert network[0][1].weight.equal(weights["0.1.weight"])
    assert not network[1].weight.equal(weights["1.weight"])
    with pytest.raises(InputError, match=r"0\.1\.weight is \[4, 4\] instead of \[4, 5\]"):
        load_all_but_head(build(5), 3, weights, "file")
