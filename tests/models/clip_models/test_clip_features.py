import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from affectbench.core.image_spec import IMAGENET_MEAN, IMAGENET_STD, ImageSpec
from affectbench.preprocess.images import normalised, resized
from affectbench.preprocess.lbp import BINS, lbp_top_histograms
from affectbench.suites.micro import flow, lbp_top
from affectbench.suites.micro.networks import FlowFeed
from affectbench.training.image_feed import ClipFeed
from affectbench.training.recipe import Recipe

CPU = torch.device("cpu")
Y, X = np.mgrid[:224, :224] - 111.5
INNER = (..., slice(3, -3), slice(3, -3))


def texture(right=0.0, down=0.0):
    """Smooth noise, whose content has moved by this many pixels."""
    plane = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(224, 224)), 3)
    moved = ndimage.map_coordinates(plane, (Y + 111.5 - down, X + 111.5 - right), mode="reflect")
    grey = (128 + 30 * moved / plane.std()).clip(0, 255).round().astype(np.uint8)
    return np.repeat(grey[..., None], 3, axis=2)


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("AFFECTBENCH_CACHE", str(tmp_path))


def counting(monkeypatch, module, name):
    calls, original = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: calls.append(1) or original(*given))
    return calls


def test_a_shift_is_found_in_pixels_of_half_the_size_and_has_no_strain():
    u, v, strain = flow.motion(texture(), texture(right=1.6, down=-0.8), 28)[INNER]
    assert u == pytest.approx(0.8, abs=0.05)
    assert v == pytest.approx(-0.4, abs=0.05)
    assert strain.mean() < 0.005


def test_a_stretch_gives_its_strain():
    u, v, strain = flow.motion(texture(), texture(right=0.03 * X), 28)[INNER]
    assert u[:, -1].mean() == pytest.approx(0.03 * 42, rel=0.1)
    assert np.abs(v).mean() < 0.03
    assert strain.mean() == pytest.approx(0.03, rel=0.15)


@given(st.lists(st.floats(-1, 1), min_size=4, max_size=4))
def test_strain_is_the_norm_of_the_gradients_symmetric_part(entries):
    gradient = np.reshape(entries, (2, 2))
    field = np.einsum("ij,jyx->iyx", gradient, np.stack([X, Y])[:, :4, :5])
    assert flow.strain(field) == pytest.approx(np.linalg.norm(gradient + gradient.T) / 2, abs=1e-5)


@pytest.mark.parametrize("frame", [texture(), np.zeros((224, 224, 3), np.uint8)])
def test_an_apex_equal_to_the_onset_is_fed_as_zeros(frame, sample_of):
    feed = FlowFeed(28)
    batch = feed.stacked([sample_of("a", onset=frame, image=frame)])
    assert feed.network_input(batch, CPU, None).abs().max() < 1e-3


def test_a_flipped_flow_is_the_flow_of_the_mirrored_frames(sample_of):
    bump = 3 * np.exp(-((X - 40) ** 2 + Y**2) / 1500)
    onset, apex, feed = texture(), texture(right=bump, down=bump / 2), FlowFeed(28)
    pair = [sample_of("a", onset=onset, image=apex)]
    pair.append(sample_of("b", onset=onset[:, ::-1], image=apex[:, ::-1]))
    plain, mirrored = feed.network_input(feed.stacked(pair), CPU, None)
    torch.manual_seed(0)
    drawn = feed.network_input(feed.stacked(pair[:1] * 12), CPU, Recipe(flip=True))
    flipped = [fields for fields in drawn if not fields.allclose(plain)]
    assert 0 < len(flipped) < 12
    # The solver itself is not symmetric at the border.
    assert (flipped[0] - mirrored)[INNER][:2].abs().mean() < 0.05 * mirrored[INNER][0].mean().abs()


def test_flow_is_computed_once_for_the_same_frames_in_the_same_order(monkeypatch):
    calls, onset, apex = counting(monkeypatch, flow, "optical_flow"), texture(), texture(right=1)
    first = flow.motion(onset, apex, 28)
    assert np.array_equal(flow.motion(onset.copy(), apex.copy(), 28), first)
    assert len(calls) == 1
    assert flow.motion(apex, onset, 28)[0].mean() < 0 < first[0].mean()
    assert flow.motion(onset, apex, 14).shape == (3, 14, 14)


@pytest.mark.parametrize(("radius", "time_radius"), [(1, 2), (2, 1)])
def test_lbp_top_agrees_with_a_voxel_by_voxel_count(radius, time_radius):
    frames = np.random.default_rng(radius).integers(0, 6, (5, 8, 6), dtype=np.uint8)
    ring = [(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)]
    patterns = [[code >> bit & 1 for bit in range(8)] for code in range(256)]
    uniform = [bits for bits in patterns if np.sum(np.roll(bits, 1) != bits) <= 2]
    t, y, x = np.diag([time_radius, radius, radius])
    counts = np.zeros((3, 2, 2, BINS))
    for place, centre in np.ndenumerate(frames):
        for plane, (first, second) in enumerate([(y, x), (t, x), (t, y)]):
            near = [np.clip(place + a * first + b * second, 0, (4, 7, 5)) for a, b in ring]
            bits = [int(frames[tuple(voxel)] >= centre) for voxel in near]
            slot = uniform.index(bits) if bits in uniform else 58
            counts[plane, place[1] // 4, place[2] // 3, slot] += 1
    assert lbp_top_histograms(frames, radius, time_radius, 2) == pytest.approx(counts.ravel() / 60)


def test_lbp_top_features_are_cached_by_content_and_settings(monkeypatch, sample_of):
    calls = counting(monkeypatch, lbp_top, "lbp_top_histograms")
    clip = np.stack([texture(right=step)[:64, :64] for step in (0, 1)] * 8)

    def features(name, frames, **settings):
        return lbp_top.LbpTop(**settings)._features([sample_of(name, clip=frames)])

    first = features("a", clip)
    assert first.shape == (1, 11_328)
    assert np.array_equal(features("b", clip), first)
    assert len(calls) == 1
    assert not np.array_equal(features("a", clip[::-1]), first)
    assert not np.array_equal(features("a", clip, time_radius=2), first)


@pytest.mark.parametrize(
    "spec",
    [
        ImageSpec((20, 24), mean=IMAGENET_MEAN, std=IMAGENET_STD),
        ImageSpec((20, 24), "gray3", mean=IMAGENET_MEAN, std=IMAGENET_STD),
        ImageSpec((20, 24), "gray"),
    ],
)
def test_each_frame_of_a_clip_is_prepared_as_an_image_would_be(spec, sample_of):
    clips = np.random.default_rng(0).integers(0, 256, (2, 16, 40, 40, 3), np.uint8)
    feed = ClipFeed(spec)
    fed = feed.network_input(feed.stacked([sample_of("a", clip=c) for c in clips]), CPU, None)
    for clip, found in zip(clips, fed, strict=True):
        expected = normalised(np.stack([resized(frame, spec) for frame in clip]), spec)
        np.testing.assert_allclose(found.transpose(0, 1), expected, atol=1e-5)


@pytest.mark.parametrize("change", [{"flip": True}, {"warp": 1}, {"light": 1}, {"erase": 0.5}])
def test_augmentation_differs_between_clips_and_adds_no_motion(change):
    frame = torch.randint(0, 256, (16, 16, 3), generator=torch.manual_seed(0), dtype=torch.uint8)
    batch, recipe = {"clip": frame.expand(8, 16, -1, -1, -1)}, Recipe(flip=False).changed(change)
    fed = ClipFeed(ImageSpec((16, 16))).network_input(batch, CPU, recipe)
    assert (fed == fed[:, :, :1]).all()
    assert not (fed == fed[:1]).all()
