import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from command_line import cli
from PIL import Image
from skimage.data import astronaut

from affectbench.core.errors import InputError, SampleError
from affectbench.preprocess.detectors import MEDIAPIPE
from affectbench.preprocess.litert import find_faces
from affectbench.store import mediapipe

FIVE_POINTS = np.array(
    [(204.2, 102.3), (247.1, 104.4), (224.1, 131.2), (201.8, 139.5), (245.9, 142.2)]
)
pytestmark = pytest.mark.usefixtures("mediapipe_models")


def farthest(points, expected):
    return np.linalg.norm(points - expected, axis=1).max()


def test_the_five_points_are_where_mediapipe_puts_them():
    assert farthest(MEDIAPIPE.largest(astronaut()).points, FIVE_POINTS) < 2


def test_the_points_follow_a_turned_face_in_a_picture_that_is_not_square():
    turned = np.array(Image.fromarray(astronaut()).rotate(25, center=(224, 120)))[:300]
    cos, sin = np.cos(np.radians(25)), np.sin(np.radians(25))
    expected = (FIVE_POINTS - (224, 120)) @ [[cos, -sin], [sin, cos]] + (224, 120)
    assert farthest(MEDIAPIPE.largest(turned).points, expected) < 5


def test_of_two_faces_the_larger_comes_first():
    head = Image.fromarray(astronaut()[:240, 110:350])
    both = Image.new("RGB", (420, 240))
    both.paste(head.resize((180, 180)), (0, 0))
    both.paste(head, (180, 0))
    larger, smaller = find_faces(np.array(both))
    assert smaller.points[2, 0] < 180 < larger.points[2, 0]


@pytest.mark.parametrize("shape", [(200, 300, 3), (1, 1, 3)])
def test_a_black_image_has_no_face(shape):
    with pytest.raises(SampleError, match="no face"):
        MEDIAPIPE.largest(np.zeros(shape, np.uint8))


def test_threads_get_their_own_answers():
    images = [astronaut()[:, shift:] for shift in range(0, 80, 10)]
    with ThreadPoolExecutor(4) as pool:
        together = [face.points for face in pool.map(MEDIAPIPE.largest, images)]
    assert np.array_equal(together, [MEDIAPIPE.largest(image).points for image in images])


def test_nothing_is_fetched_unasked(tmp_path, monkeypatch):
    monkeypatch.setenv(mediapipe.VARIABLE, str(tmp_path))
    with pytest.raises(InputError, match="affectbench fetch"):
        find_faces(astronaut())
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_damaged_model_is_refused_and_fetch_mends_it(mediapipe_models, tmp_path, monkeypatch):
    folder = shutil.copytree(mediapipe_models, tmp_path / "models")
    (folder / "face_landmark.tflite").write_bytes(b"cut")
    monkeypatch.setenv(mediapipe.VARIABLE, str(folder))
    with pytest.raises(InputError, match=r"face_landmark\.tflite is damaged"):
        find_faces(astronaut())
    assert json.loads(cli("fetch", "--json").stdout)["files"] == ["face_landmark.tflite"]
    assert len(find_faces(astronaut())) == 1
