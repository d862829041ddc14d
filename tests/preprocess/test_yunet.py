"""YuNet against OpenCV's, and its faces in every kind of benchmark."""

import tomllib

import cv2
import numpy as np
import pytest
import tomli_w
from clips import BRIGHTNESS, write_clip
from command_line import cli, cli_json
from PIL import Image
from prediction_files import notice
from skimage.data import astronaut

from affectbench.benchmarks.catalog import find_benchmark
from affectbench.benchmarks.task import load_task
from affectbench.core.image_spec import FaceCrop
from affectbench.core.options import DataOptions
from affectbench.preprocess.detectors import YUNET
from affectbench.preprocess.faces import with_face_crop
from affectbench.preprocess.yunet import FER2013_POINTS, find_faces

pytestmark = pytest.mark.usefixtures("yunet")


def test_boxes_and_points_agree_with_opencvs(london, real_data):
    graph = real_data / "models" / "yunet" / "face_detection_yunet_2023mar.onnx"
    theirs = cv2.FaceDetectorYN.create(str(graph), "", (450, 450), 0.6, 0.3)
    photos = sorted(london.glob("*_front/*.jpg"))
    assert len(photos) == 204
    for photo in photos:
        pixels = np.asarray(Image.open(photo))
        [face], [row] = find_faces(pixels), theirs.detect(pixels[..., ::-1].copy())[1]
        np.testing.assert_allclose(face.box, [*row[:2], *row[:2] + row[2:4]], atol=0.51)
        np.testing.assert_allclose([*face.points.ravel(), face.score], row[4:], atol=0.01)


@pytest.mark.parametrize(("size", "width"), [((1920, 1080), 80), ((6000, 4000), 90)])
def test_a_small_face_is_found_in_a_large_picture(size, width):
    picture, side = Image.new("RGB", size, "grey"), round(512 * width / 90)
    picture.paste(Image.fromarray(astronaut()).resize((side, side)), (700, 300))
    [face] = find_faces(np.asarray(picture))
    nose = np.array([220.4, 124.5]) * width / 90 + (700, 300)
    np.testing.assert_allclose(face.points[2], nose, atol=0.15 * width)


@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (33, 31)])
def test_an_odd_picture_has_no_face(shape):
    assert find_faces(np.zeros((*shape, 3), np.uint8)) == []


def test_the_points_land_where_the_model_wants_them():
    low = tuple((x, y + 0.1) for x, y in FER2013_POINTS)
    for points in (FER2013_POINTS, low):
        cut = YUNET.largest_cut(astronaut(), FaceCrop(points=points, margin=0.5))
        found = YUNET.largest(cut).points / len(cut) * 2 - 0.5
        np.testing.assert_allclose(found.mean(axis=0), np.mean(points, axis=0), atol=0.03)


def manifest(folder, suffix, pixels):
    for name in ("a", "b"):
        file = folder / f"{name}.{suffix}"
        Image.fromarray(pixels).save(file) if suffix == "png" else write_clip(file, [pixels] * 3)
    (folder / "index.csv").write_text(f"path,gold\na.{suffix},happy\nb.{suffix},sad\n")
    return folder / "index.csv"


@pytest.mark.parametrize("suffix", ["png", "mov"])
def test_a_tilted_face_is_missed_with_a_hint_and_then_found(suffix, tmp_path):
    data = manifest(
        tmp_path, suffix, np.asarray(Image.fromarray(astronaut()[:300, 80:380]).rotate(40))
    )
    run = "run", "custom/emotion", "--model", BRIGHTNESS, "--data", data, "--detect"
    missed = cli_json(*run, "viola-jones", "--out", tmp_path / "missed")
    assert "--detect yunet" in notice(missed, "no-face")
    found = cli_json(*run, "yunet", "--out", tmp_path / "found")
    assert not any(found["failures"].values())
    assert "YuNet" in found["choices"]["packaging"]


@pytest.mark.parametrize("suffix", ["png", "mov"])
def test_a_models_own_crop_is_cut_from_the_same_face(suffix, tmp_path):
    data, options = manifest(tmp_path, suffix, astronaut()), DataOptions(detect="yunet")
    record = load_task(find_benchmark("custom/emotion"), data, options, trains=False).test[0]
    boxed = with_face_crop(record, FaceCrop(crop="box")).inputs["image"].load()
    assert np.array_equal(boxed, astronaut()[63:176, 178:268])
    assert record.inputs["image"].load().shape[0] == record.inputs["image"].load().shape[1]


def test_models_with_different_crops_are_compared(london, real_data, mini_xception, tmp_path):
    square = tomllib.loads(mini_xception.read_text()) | {"face": {"crop": "square"}}
    square["path"] = str(mini_xception.with_name(square["path"]))
    (tmp_path / "square.toml").write_text(tomli_w.dumps(square))
    run = "run", "custom/emotion", "--data", london / "index.csv", "--detect", "yunet", "--no-audit"
    run += "--extra-classes", "wrong"
    result = cli_json(*run, "--model", tmp_path / "square.toml", "--out", tmp_path / "square")
    assert result["correct"] == pytest.approx(138, abs=4)  # As with OpenCV's boxes, squared.
    assert result["choices"]["face crop"] == "square"
    cli(*run, "--model", mini_xception, "--out", tmp_path / "aligned")
    assert len(cli_json("compare", tmp_path / "square", tmp_path / "aligned")["pairs"]) == 1


def test_clips_and_landmarks_need_no_mediapipe(tmp_path):
    options = DataOptions(detect="yunet")
    photos = manifest(tmp_path, "png", astronaut())
    task = load_task(
        find_benchmark("custom/cross-domain"), {"target": photos}, options, trains=False
    )
    assert "YuNet" in task.packaging
    eyes = task.test[0].inputs["landmarks"].load()[:2]
    np.testing.assert_allclose(eyes, [(0.31, 0.36), (0.70, 0.36)], atol=0.03)
    write_clip(tmp_path / "c.mov", [astronaut()] * 3)
    (tmp_path / "clips.csv").write_text("subject,filename,emotion\n1,c.mov,happy\n2,d.mov,sad\n")
    write_clip(tmp_path / "d.mov", [astronaut()] * 3)
    task = load_task(find_benchmark("custom/micro"), tmp_path / "clips.csv", options, trains=False)
    assert "YuNet" in task.packaging
    assert task.test[0].inputs["onset"].load().shape == (224, 224, 3)


def test_streams_take_their_face_from_it(mediapipe_models, tmp_path):
    benchmark, data = (
        find_benchmark("custom/emotion:streams"),
        manifest(tmp_path, "png", astronaut()),
    )
    usual, ours = (
        load_task(benchmark, data, DataOptions(detect=name), trains=False).test[0].inputs["face"]
        for name in ("mediapipe", "yunet")
    )
    assert 0 < np.abs(usual.load().astype(int) - ours.load()).mean() < 40


def test_a_trained_model_gets_the_faces_that_it_was_trained_on(tmp_path):
    data = manifest(tmp_path, "png", astronaut())
    Image.fromarray(astronaut()).save(tmp_path / "c.png")
    data.write_text("path,gold,split\na.png,happy,train\nb.png,sad,train\nc.png,sad,test\n")
    run = "run", "custom/emotion", "--model", "majority", "--data", data, "--detect", "yunet"
    cli(*run, "--out", tmp_path / "run")
    [model] = tmp_path.glob("run/jobs/*/model/model.toml")
    done = cli_json("predict", tmp_path / "c.png", "--model", model, "--out", tmp_path / "out")
    assert done["choices"]["faces"] == f"{YUNET.description}; aligned"
