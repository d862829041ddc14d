"""The feed, the landmarks' windows and the backbones."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from two_domains import first_batch, model_of, sample, stage_of

from affectbench.core.errors import InputError
from affectbench.core.image_spec import ImageSpec
from affectbench.suites.cd_fer.backbones import make_backbone
from affectbench.suites.cd_fer.feed import EyeAlignedFeed, FaceFeed, moved, stretches
from affectbench.suites.cd_fer.heads import windows
from affectbench.suites.cd_fer.stages import AdaptationRecipe

CPU = torch.device("cpu")
TILTED = np.array([[20, 22], [42, 28], [31, 34], [22, 42], [38, 45]])


def dotted(feed, recipe):
    """Faces that are dots: red at the first eye, green at the nose, blue at the first corner."""
    image = np.zeros((64, 64, 3), np.uint8)
    for channel, (x, y) in enumerate(TILTED[[0, 2, 3]]):
        image[y - 2 : y + 2, x - 2 : x + 2, channel] = 255
    faces = feed(ImageSpec((64, 64)))
    return faces.network_input(faces.stacked([sample(image, points=TILTED / 64)] * 8), CPU, recipe)


@pytest.mark.parametrize("feed", [FaceFeed, EyeAlignedFeed])
@settings(max_examples=10)
@given(seed=st.integers(0, 1000), trains=st.booleans())
def test_landmarks_follow_the_image_and_swap_sides_in_a_mirror(feed, seed, trains):
    torch.manual_seed(seed)
    faces, middles = dotted(feed, AdaptationRecipe() if trains else None), torch.arange(64) + 0.5
    for image, points in zip(faces.images, faces.landmarks * 64, strict=True):
        dots = torch.stack([image.sum(1) @ middles, image.sum(2) @ middles], 1)
        dots /= image.sum((1, 2))[:, None]
        mirrored = dots[0, 0] > dots[1, 0]
        assert dots.allclose(points[[1, 2, 4] if mirrored else [0, 2, 3]], atol=0.3)
        assert points[0, 0] < points[1, 0]
        assert points[0, 1] < points[3, 1]
        assert bool(abs(points[0, 1] - points[1, 1]) < 1e-3) == (feed is EyeAlignedFeed)


def test_half_of_the_faces_are_mirrored_and_each_axis_zooms_by_up_to_a_sixth():
    torch.manual_seed(0)
    moves = FaceFeed(ImageSpec((8, 8))).moves(torch.zeros(2000, 5, 2), AdaptationRecipe())
    for axis in (0, 1):
        shown = 1 / moves[:, axis, axis].abs()
        assert (shown.min(), shown.max()) == pytest.approx((5 / 6, 7 / 6), abs=0.002)
    assert 900 < (moves[:, 0, 0] < 0).sum() < 1100


def test_a_stretch_lengthens_one_side_and_keeps_its_opposite():
    corners = torch.tensor([[-1.0, -1], [1, -1], [1, 1], [-1, 1]])
    right, bottom = moved(corners, stretches(torch.tensor([0.1, 0.1]), torch.tensor([0, 1])))
    np.testing.assert_allclose(right, [[-1, -1], [1, -1.1], [1, 1.1], [-1, 1]], atol=1e-6)
    np.testing.assert_allclose(bottom, [[-1, -1], [1, -1], [1.1, 1], [-1.1, 1]], atol=1e-6)


@settings(max_examples=20)
@given(st.lists(st.floats(-0.25, 1.25, width=16), min_size=20, max_size=20))
def test_a_window_is_seven_cells_around_the_landmark_and_stays_inside(shares):
    maps = torch.arange(2 * 3 * 28 * 28.0).view(2, 3, 28, 28)
    landmarks = torch.tensor(shares).view(2, 5, 2)
    found = windows(maps, landmarks)
    for face, point in np.ndindex(2, 5):
        x, y = (min(max(int(share * 28), 3), 24) for share in landmarks[face, point].tolist())
        assert found[point, face].equal(maps[face, :, y - 3 : y + 4, x - 3 : x + 4])


def test_a_landmark_moves_only_its_own_feature():
    model, points = model_of("source-only"), TILTED / 64
    image = np.random.default_rng(0).integers(0, 256, (48, 48, 3), np.uint8)
    other = points.copy()
    other[3] = 0.9
    batch = model.feed.stacked([sample(image, points=points), sample(image, points=other)])
    first, second = model.network.features(model.feed.network_input(batch, CPU, None)).view(
        2, 6, 64
    )
    assert ((first - second).abs().amax(1) > 1e-6).tolist() == [0, 0, 0, 0, 1, 0]


def test_ftdnn_takes_grey_faces_and_the_papers_recipes_follow_the_backbone():
    from affectbench.suites.cd_fer.adversarial import Agra
    from affectbench.suites.cd_fer.kernel_methods import Detn, Dfa
    from affectbench.suites.cd_fer.methods import Ftdnn

    assert Ftdnn(backbone="ir-50").input == ImageSpec((112, 112), "gray3", mean=[0.5], std=[0.5])
    for method, backbone, wanted in (
        (Agra, "ir-50", (60, 1e-4, 2e-4, 60, 1e-4, 1e-3, 40, 32)),
        (Agra, "mobilenet-v2", (60, 1e-3, 2e-4, 60, 1e-4, 1e-3, 40, 32)),
        (Detn, "ir-18", (60, 1e-4, 2e-4, 60, 1e-3, 1e-3, 20, 28)),
        (Dfa, "mobilenet-v2", (0, 1e-3, 2e-4, 60, 1e-3, 1e-3, 20, 28)),
    ):
        stage, found = (
            ("epochs", "learning_rate", "weight_decay"),
            method(backbone=backbone).settings,
        )
        keys = (*(f"source_{key}" for key in stage), *stage, "step_epochs", "batch_size")
        assert tuple(found[key] for key in keys) == wanted


@pytest.mark.slow
@pytest.mark.parametrize(("backbone", "units"), [("ir-18", 8), ("ir-50", 24), ("mobilenet-v2", 17)])
def test_the_papers_backbones_take_a_training_step_at_112(backbone, units):
    stage = stage_of("source-only", backbone=backbone, batch_size=2)
    network, shapes = stage.network, []
    network.features.backbone.register_forward_hook(
        lambda _, fed, maps: shapes.extend(tuple(found.shape[1:]) for found in (*fed, *maps))
    )
    assert stage.update(first_batch(stage), 0).isfinite()
    assert shapes == [(3, 112, 112), (128, 28, 28), (512, 7, 7)]
    assert len(network.features.backbone.body) == units
    assert all(weight.grad.any() for weight in network.parameters() if weight.ndim > 1)
    first = [next(own.parameters()) for own in network.features.locals]
    assert not first[0].equal(first[1])


@pytest.mark.slow
def test_face_recognition_weights_load_in_both_namings_and_a_gap_is_named(tmp_path):
    weights, file = make_backbone("ir-18").state_dict(), tmp_path / "faces.pth"
    assert {
        "input_layer.2.weight",
        "body.2.shortcut_layer.1.bias",
        "body.7.res_layer.3.weight",
    } < set(weights)

    def loaded(stored):
        torch.save(stored, file)
        backbone = make_backbone("ir-18")
        backbone.load(file)
        return backbone.state_dict()

    def by_stage(name):
        part, unit, rest = name.split(".", 2)
        return f"layer{int(unit) // 2 + 1}.{int(unit) % 2}.{rest}" if part == "body" else name

    head = {"output_layer.3.weight": torch.zeros(2)}
    for rename in (str, by_stage, "module.{}".format):
        found = loaded({rename(name): weight for name, weight in (weights | head).items()})
        assert all(found[name].equal(weight) for name, weight in weights.items())
    with pytest.raises(InputError, match=r"not in the network: body\.8\.res_layer"):
        loaded(weights | {"body.8.res_layer.0.bias": torch.zeros(2)})
