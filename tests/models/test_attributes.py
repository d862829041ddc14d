"""A model's optional attributes are read when it is loaded, and few of them again."""

from collections import Counter

import numpy as np
import pytest
from PIL import Image

import affectbench


@pytest.fixture
def run(tmp_path):
    for number in range(8):
        folder = tmp_path / "faces" / ("train", "test")[number % 2] / ("happy", "sad")[number // 4]
        folder.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8), (30 * number, 0, 0)).save(folder / f"{number}.png")
    return lambda model: affectbench.run(
        "custom/emotion", model, data=tmp_path / "faces", out=tmp_path / "run"
    )


class Ready:
    classes = ("happy", "sad")

    def predict(self, samples):
        return ["happy"] * len(samples)


def test_a_costly_property_is_read_once(run):
    reads = Counter()

    def counted(name, value):
        return property(lambda self: reads.update([name]) or value)

    values = {"files": (), "version": 3, "choices": {"a": "b"}, "inputs": ["image"], "settings": {}}
    run(type("Costly", (Ready,), {name: counted(name, value) for name, value in values.items()}))
    assert reads == dict.fromkeys(values, 1)


def test_a_property_that_raises_is_named_with_its_line(run):
    class Broken(Ready):
        @property
        def version(self):
            return {}["tag"]

    with pytest.raises(affectbench.InputError, match=r"Broken\.version raised KeyError at .* line"):
        run(Broken)


def test_attributes_that_only_share_a_name_with_ours_are_passed_over(run):
    class Namesakes(Ready):
        input, settings, fit, pretrained = "a layer", "fast", 0.5, np.ones(3)

    assert run(Namesakes).metrics["accuracy"].value == 0.5


def test_classes_that_training_sets_count_in_their_own_order(run):
    class Learner:
        validation_share = 0

        @property
        def classes(self):
            return self.learned

        def fit(self, train, validation, adapt, context):
            self.learned = np.array(["sadness", "happiness"])

        def predict(self, samples):
            return [int(sample.image[0, 0, 0] < 120) for sample in samples]

    assert run(Learner).metrics["accuracy"].value == 1
