import numpy as np
import onnx
import pytest
import torch
from captum.attr import LayerGradCam
from PIL import Image
from torch import nn
from torchvision import transforms

from affectbench.core import registry
from affectbench.core.errors import InputError
from affectbench.core.image_spec import ImageSpec
from affectbench.models.torch.onnx_export import to_onnx
from affectbench.networks.compact import compact
from affectbench.networks.dropout import Dropout
from affectbench.networks.grad_cam import deepest_map, grad_cam, last_convolution
from affectbench.networks.inference import Probabilities, with_folded_batch_norm
from affectbench.networks.weights import replace_head
from affectbench.preprocess.images import normalised, resized_batch
from affectbench.preprocess.onnx_sessions import open_session
from affectbench.suites.gimefive.networks import gimefive
from affectbench.synthetic import draw_face
from affectbench.training.image_feed import standardised, to_unit_range

PARAMETERS = {
    "gimefive": 10_478_086,
    "gimefive-no-dropout": 10_478_086,
    "gimefive-se": 10_478_598,
    "gimefive-baseline": 2_606_086,
    "gimefive-vgg": 72_460_742,
    "resnet18": 11_179_590,
    "resnet34": 21_287_750,
}


@pytest.mark.parametrize(("name", "count"), PARAMETERS.items())
def test_networks_have_the_papers_size_and_recipe(name, count):
    model = registry.load("models", name)(device="cpu")
    network = model.build(6).eval()
    assert sum(weight.numel() for weight in network.parameters()) == count
    assert network(torch.zeros(1, 3, 64, 64)).shape == (1, 6)
    paper = {"optimizer": "sgd", "learning_rate": 0.001, "momentum": 0.9, "weight_decay": 1e-4}
    paper |= {"batch_size": 16, "epochs": 80, "patience": 15, "flip": True}
    assert model.settings.items() >= paper.items()


def test_the_papers_resnet_has_no_max_pool_after_its_stem():
    network = registry.load("models", "resnet18")(device="cpu").build(6)
    features = nn.Sequential(*list(network.children())[:-2])
    assert features(torch.zeros(2, 3, 64, 64)).shape == (2, 512, 4, 4)


def test_gimefive_drops_out_after_its_first_four_blocks_and_first_dense_layer():
    rates = [layer.p for layer in gimefive(6) if isinstance(layer, nn.Dropout)]
    assert rates == [0.2, 0.2, 0.2, 0.2, 0.5]


def test_the_papers_input_equals_torchvisions_transforms():
    spec, face = registry.load("models", "gimefive").input, draw_face("fear", "s1", 0, size=100)
    steps = [transforms.Grayscale(3), transforms.Resize((64, 64)), transforms.ToTensor()]
    steps.append(transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]))
    expected = transforms.Compose(steps)(Image.fromarray(face))
    batch = resized_batch([face], spec)
    ours = standardised(to_unit_range(torch.from_numpy(batch), torch.device("cpu")), spec)
    torch.testing.assert_close(ours[0], expected)
    np.testing.assert_allclose(normalised(batch, spec)[0], expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(100, 100), (90, 141), (141, 90)])
def test_a_centre_crop_equals_torchvisions(shape):
    face = draw_face("fear", "s1", 0, size=141)[: shape[0], : shape[1]]
    steps = transforms.Compose([transforms.Resize(64), transforms.CenterCrop(56)])
    ours = resized_batch([face], ImageSpec((56, 56), center_crop=0.875))[0]
    np.testing.assert_array_equal(ours, steps(Image.fromarray(face)))


class SharedAndBranching(nn.Module):
    """One norm after two convolutions, a convolution used twice, and one with two readers."""

    def __init__(self):
        super().__init__()
        self.a, self.b, self.c, self.d = (nn.Conv2d(3, 3, 3, padding=1) for _ in range(4))
        self.norm = nn.BatchNorm2d(3)

    def forward(self, images):
        features = self.norm(self.b(self.norm(self.a(images)).relu()))
        features = self.c(self.norm(self.c(features)))
        branch = self.d(features)
        return (self.norm(branch) + branch).mean(dim=(2, 3))


def with_learned_statistics(network, images):
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
            nn.init.normal_(layer.weight)
            nn.init.normal_(layer.bias)
    network(images)
    return network.eval()


@pytest.mark.parametrize(
    ("build", "channels", "norms_left"),
    [(lambda: gimefive(6, blocks=2), 3, 0), (lambda: compact(6), 1, 3), (SharedAndBranching, 3, 2)],
)
def test_folding_changes_no_output(build, channels, norms_left):
    torch.manual_seed(0)
    images = torch.randn(4, channels, 32, 32)
    network = with_learned_statistics(build(), images)
    before = network(images)
    folded = with_folded_batch_norm(network)
    torch.testing.assert_close(folded(images), before, atol=1e-4, rtol=1e-4)
    assert network(images).equal(before)
    called = [folded.get_submodule(n.target) for n in folded.graph.nodes if n.op == "call_module"]
    assert sum(isinstance(layer, nn.BatchNorm2d) for layer in called) == norms_left


@pytest.mark.parametrize("views", [2, 4])
def test_averaged_views_give_a_face_and_its_mirror_the_same_probabilities(views):
    torch.manual_seed(0)
    images = torch.randn(3, 1, 48, 48)
    network = with_learned_statistics(compact(6), images)
    averaged, plain = (Probabilities(network, n, torch.nn.Softmax(dim=1)) for n in (views, 1))
    torch.testing.assert_close(averaged(images), averaged(images.flip(3)))
    assert not plain(images).allclose(plain(images.flip(3)), atol=1e-3)


def test_grad_cam_at_the_fifth_convolution_agrees_with_captum():
    torch.manual_seed(0)
    images, classes = torch.randn(3, 3, 64, 64), [0, 3, 5]
    network = with_learned_statistics(gimefive(6), images)
    fifth = [layer for layer in network if isinstance(layer, nn.Conv2d)][4]
    assert last_convolution(network) is fifth
    expected = LayerGradCam(network, fifth).attribute(images, classes, relu_attributions=True)[:, 0]
    ours = grad_cam(network, fifth, images, classes)
    assert ours.max() > 0
    torch.testing.assert_close(ours / ours.max(), expected / ours.max())


def test_grad_cam_before_the_pooling_agrees_with_captum_and_counts_the_norms_offsets():
    torch.manual_seed(0)
    images, classes = torch.randn(2, 1, 48, 48), [0, 0]
    network = compact(6).eval()
    with torch.no_grad():  # All of the evidence for class 0 is in the last norm's offset.
        network[-6].weight.zero_()
        network[-5].bias.fill_(1)
        network[-1].weight[0] = 1
    assert not grad_cam(network, last_convolution(network), images, classes).any()
    oracle = LayerGradCam(network, deepest_map(network))
    expected = oracle.attribute(images, classes, attribute_to_layer_input=True)[:, 0]
    ours = grad_cam(network, deepest_map(network), images, classes)
    assert ours.min() > 0
    torch.testing.assert_close(ours, expected)


def test_grad_cam_refuses_a_network_without_convolutional_depth():
    with pytest.raises(InputError, match="convolutional"):
        last_convolution(nn.Sequential(nn.Conv2d(3, 8, 16, 16), nn.Flatten(), nn.Linear(8, 2)))


def test_a_new_head_keeps_the_weights_of_known_classes_by_name():
    network, inputs = nn.Sequential(nn.Linear(4, 3), nn.Linear(3, 3)), torch.randn(2, 4)
    before = network(inputs)
    replace_head(network, ["anger", "fear", "neutral"], ["fear", "contempt", "anger", "sadness"])
    torch.testing.assert_close(network(inputs)[:, [2, 0]], before[:, :2])
    assert not network(inputs)[:, [1, 3]].any()


def test_int8_keeps_pooling_between_quantised_convolutions_and_stays_close():
    torch.manual_seed(0)
    images, spec = torch.randn(16, 3, 16, 16), ImageSpec((16, 16))
    network = with_learned_statistics(gimefive(6, blocks=2), images)[:-8]
    graph = to_onnx(with_folded_batch_norm(network), spec, images)
    kinds = [node.op_type for node in onnx.load_from_string(graph).graph.node]
    assert (kinds.count("MaxPool"), kinds.count("Relu")) == (2, 0)
    [ours], expected = open_session(graph).run(None, {"images": images.numpy()}), network(images)
    assert np.abs(ours - expected.detach().numpy()).mean() < 0.05 * expected.abs().mean()


@pytest.mark.parametrize("share", [0.2, 0.5])
def test_dropout_drops_its_share_independently_and_keeps_the_layout(share):
    torch.manual_seed(0)
    ones = torch.ones(31, 7, 33, 33).contiguous(memory_format=torch.channels_last)
    found = Dropout(share)(ones)
    assert found.unique().tolist() == pytest.approx([0, 1 / (1 - share)])
    dropped = (found == 0).float()
    assert dropped.mean((0, 2, 3)).tolist() == pytest.approx([share] * 7, abs=0.01)
    assert float((dropped[:, 0] * dropped[:, 1]).mean()) == pytest.approx(share**2, abs=0.01)
    assert found.stride() == ones.stride()
    assert Dropout(share).eval()(ones).equal(ones)
