"""Memory does not grow with the number of large photos."""

import shutil
import tracemalloc

import pytest
from command_line import cli_json
from PIL import Image
from toy_models import write_colour, write_model

pytestmark = pytest.mark.slow
SIZE, GIB = (6000, 4000), 2**30
WHOLE = "--detect", "none", "--no-audit"
GREEDY = """
class Mine(Perfect):
    def __init__(self, thread_safe=False):
        self.thread_safe = thread_safe

    def predict(self, samples):
        return [scores_for(image) for image in [sample.image for sample in samples]]
"""


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """16 training and 16 test photos, each 72 MB when decoded."""
    folder = tmp_path_factory.mktemp("photos")
    for label in ("anger", "fear"):
        write_colour(folder / f"{label}.png", label, 0)
        Image.open(folder / f"{label}.png").resize(SIZE).save(folder / "photo.jpg", quality=100)
        for split in ("train", "test"):
            (place := folder / "data" / split / label).mkdir(parents=True)
            for number in range(8):
                shutil.copy(folder / "photo.jpg", place / f"{number}.jpg")
    return folder / "data"


def result_and_peak(*command):
    tracemalloc.start()
    try:
        return cli_json(*command), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("flags", [(), ("--set", "thread_safe=true", "--workers", 32)])
def test_a_batch_is_bounded_by_its_bytes(photos, tmp_path, flags):
    model = write_model(tmp_path, GREEDY)
    command = ["run", "custom/emotion", "--model", model, "--data", photos, *WHOLE, *flags]
    result, peak = result_and_peak(*command, "--out", tmp_path / "run")
    assert result["samples"] == 16
    assert not any(result["failures"].values())
    assert peak < 1.75 * GIB


def test_training_resizes_photos_as_it_reads_them(photos, tmp_path):
    command = ["run", "custom/emotion", "--model", "lbp-linear", "--data", photos, *WHOLE]
    result, peak = result_and_peak(*command, "--limit", 1, "--out", tmp_path / "run")
    assert result["samples"] == 1
    assert peak < 1.75 * GIB
