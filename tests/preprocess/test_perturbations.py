"""What each perturbation does to a picture."""

import numpy as np
import pytest
from PIL import Image

from affectbench.core.perturbing import SEVERITIES, Perturbation, perturbations_in
from affectbench.core.records import Record, Target
from affectbench.preprocess.perturbations import perturbed

NAMES = [
    "blur",
    "crop-shift",
    "dark",
    "jpeg",
    "low-resolution",
    "mask",
    "noise",
    "roll",
    "sunglasses",
]
EACH = pytest.mark.parametrize("name", NAMES)


class Held:
    def __init__(self, pixels):
        self.pixels = pixels

    def load(self):
        return self.pixels

    def digest(self):
        return "held"


def picture(side):
    """The same smooth pattern at any size."""
    coarse = np.random.default_rng(0).integers(60, 200, (12, 12, 3), np.uint8)
    return np.array(Image.fromarray(coarse).resize((side, side), Image.Resampling.BICUBIC))


def changed(pixels, name, severity, sample="a", margin=0):
    record = Record(id=sample, inputs={"image": Held(pixels)}, target=Target())
    return perturbed(record, Perturbation(name, severity), margin).inputs["image"].load()


def damage(pixels, name, severity):
    return np.abs(changed(pixels, name, severity) - pixels.astype(float)).mean()


def test_all_names_the_nine_at_five_severities():
    assert [*map(str, perturbations_in("all"))] == [f"{n}:{s}" for n in NAMES for s in SEVERITIES]
    assert [*map(str, perturbations_in(["blur:2-3, mask:1", "blur:3"]))] == [
        *("blur:2", "blur:3", "mask:1")
    ]


@EACH
def test_more_severity_does_more_damage_and_the_source_stays(name):
    pixels = picture(96)
    found = [damage(pixels, name, severity) for severity in (1, 3, 5)]
    assert 0 < found[0] < found[2]
    assert found[0] < found[1]
    assert np.array_equal(pixels, picture(96))


@EACH
def test_a_severity_means_the_same_at_any_resolution(name):
    assert damage(picture(384), name, 3) == pytest.approx(damage(picture(96), name, 3), rel=0.15)


@EACH
@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 70, 3), (70, 3, 3)])
def test_odd_shapes_keep_their_size(name, shape):
    assert changed(np.full(shape, 99, np.uint8), name, 5).shape == shape


@pytest.mark.parametrize("name", ["noise", "crop-shift"])
def test_chance_depends_on_the_sample_alone(name):
    first, again, other = (changed(picture(48), name, 3, sample) for sample in "aab")
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("margin", [0, 0.5])
def test_the_mask_and_the_glasses_keep_to_their_half_of_the_face(margin):
    pixels, side = picture(200), 200 / (1 + 2 * margin)
    for name, top, bottom in (("mask", 0.55, 1.01), ("sunglasses", 0.25, 0.51)):
        rows = np.flatnonzero((changed(pixels, name, 3, margin=margin) != pixels).any((1, 2)))
        first, last = (rows[[0, -1]] - (200 - side) / 2) / side
        assert top <= first < top + 0.05
        assert bottom - 0.05 < last <= bottom


def test_a_clips_frames_share_their_angle_but_not_their_noise():
    clip = np.stack([picture(48)] * 2)
    assert np.array_equal(*changed(clip, "roll", 3))
    clip[1, 0, 0] += 1
    first, second = changed(clip, "noise", 3)
    assert (first != second).mean() > 0.9
