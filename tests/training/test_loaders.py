"""Batches are prepared on several threads, and the results are those of one."""

import threading
from dataclasses import replace

import numpy as np
import pytest
import torch
from command_line import cli, refusal
from PIL import Image
from tiny_torch import same_weights, stored_scores, training
from toy_models import write_colours, write_model
from two_domains import sample

from affectbench import InputError
from affectbench.core.image_spec import GRAY_48
from affectbench.core.parallel import loading_on
from affectbench.extend_torch import Feed, ImageFeed, Recipe, SampleCache, Supervised
from affectbench.models.torch.classifier import Compact
from affectbench.synthetic import write_faces


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Large enough to be worth several threads, and of two sizes."""
    manifest = write_faces(tmp_path_factory.mktemp("photos") / "faces", subjects=6, takes=1)
    for number, file in enumerate(sorted(manifest.parent.rglob("*.png"))):
        Image.open(file).resize((120 + 100 * (number % 2),) * 2).save(file)
    return manifest


def test_weights_and_scores_are_the_same_for_any_number_of_loaders(photos, tmp_path, monkeypatch):
    stacked, threads = ImageFeed.stacked, []

    def noting(feed, samples):
        threads.append((threading.current_thread(), len(samples)))
        return stacked(feed, samples)

    monkeypatch.setattr(ImageFeed, "stacked", noting)
    monkeypatch.setattr(ImageFeed, "thread_safe", True)

    def run(name, workers):
        settings = {"epochs": 2, "batch_size": 4, "warp": 1, "erase": 0.5}
        cli(*training(photos, tmp_path / name, "--workers", workers, "--batch-size", 3, **settings))
        return tmp_path / name

    in_memory = run("kept", 3)
    monkeypatch.setattr(Feed, "bytes_kept", 0)
    one, five = run("one", 1), run("five", 5)
    for other in (one, five):
        assert same_weights(in_memory, other)
        assert stored_scores(in_memory) == stored_scores(other)
    # Training, validation and the test set are all prepared while the network works.
    # Only probes are not: of one sample's size, and once a run of two and three for the cost.
    unloaded = [size for thread, size in threads if thread is threading.main_thread()]
    assert [size for size in unloaded if size > 1] == [2, 3] * 3


def test_loaders_work_side_by_side_unless_a_user_wrote_their_code():
    samples = [sample(np.full((8, 8, 3), n, np.uint8), "fear") for n in range(6)]
    together = threading.Barrier(3, timeout=60)

    class Own(ImageFeed):
        bytes_kept = 0

        def stacked(self, samples):
            if len(samples) > 1:
                together.wait()
            return super().stacked(samples)

    class Declared(Own):
        thread_safe = True

    class OwnLoad(Supervised):
        def load(self, planned):
            return super().load(planned)

    arguments = Compact("cpu").build(2), samples, ["fear", "anger"]
    with loading_on(3):
        parts = SampleCache(samples, Declared(GRAY_48)).in_parts(2)
        assert [part["image"][:, 0, 0, 0].tolist() for part in parts] == [[0, 1], [2, 3], [4, 5]]
        assert Supervised(*arguments, Declared(GRAY_48), Recipe()).loaders == 3
        assert Supervised(*arguments, Own(GRAY_48), Recipe()).loaders == 1
        assert OwnLoad(*arguments, Declared(GRAY_48), Recipe()).loaders == 1


def test_a_batch_that_one_model_prepared_is_prepared_anew_by_another():
    noise = np.random.default_rng(0).integers(0, 256, (2, 48, 48, 3), np.uint8)
    samples, first, second = [*map(sample, noise)], Compact("cpu"), Compact("cpu")
    first.input, second.input = replace(GRAY_48, center_crop=0.5), GRAY_48
    second.use(second.build(2), ["fear", "anger"])
    assert np.array_equal(second.predict(first.prepare_ahead(samples)), second.predict(samples))


CARELESS = """
class Mine(Perfect):
    def prepare_ahead(self, samples):
        samples.reverse()
        return samples
"""


def test_a_batch_that_comes_back_in_another_order_is_refused(tmp_path):
    model, data = write_model(tmp_path, CARELESS), write_colours(tmp_path / "data", test=1)
    command = "run", "custom/emotion", "--model", model, "--data", data, "--out", tmp_path / "run"
    assert "in the same order" in refusal(*command)


@pytest.mark.parametrize("arrays", [torch.ones(1), {"a": np.ones(1)}, {"a": torch.ones(1)}])
def test_a_feed_must_give_a_tensor_row_per_sample(arrays):
    class Careless(ImageFeed):
        def stacked(self, samples):
            return arrays

    with pytest.raises(InputError, match=r"Careless\.stacked must"):
        SampleCache([sample(None)] * 3, Careless(GRAY_48))
