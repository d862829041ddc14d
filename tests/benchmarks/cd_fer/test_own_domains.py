"""custom/cross-domain: splits, ids, and the two inputs."""

import shutil

import cd_fer_look_alikes as sets
import numpy as np
import polars as pl
import pytest
from command_line import cli, cli_json, refusal
from hypothesis import given
from hypothesis import strategies as st
from look_alikes import write_lines
from PIL import Image

import affectbench
from affectbench.benchmarks.task import load_task
from affectbench.core.options import DataOptions
from affectbench.core.records import Dataset, Record, Target
from affectbench.media.crops import Cropped, FivePoints
from affectbench.media.images import ImageBytes, encode_png
from affectbench.preprocess import face_regions
from affectbench.preprocess.alignment import Face
from affectbench.preprocess.detectors import MEDIAPIPE, FaceDetector
from affectbench.preprocess.face_regions import MEAN_LANDMARKS, with_face_regions
from affectbench.suites.cd_fer.own_data import CUSTOM

METHOD = ("--model", f"{sets.__file__}:Method")
THREE = ("anger", "fear", "sadness")


def folders(root, *splits, count=4):
    for split in splits or ("",):
        for label in THREE:
            for number in range(count):
                sets.crop(root / split / label / f"{number}.png", label)
    return root


def data_flags(root):
    return "--data", f"source={root / 'source'}", "--data", f"target={root / 'target'}"


class Spy(sets.ReadsTheMiddle):
    def fit(self, train, validation, adapt, context):
        Spy.seen = [[(s.key, s.label) for s in part] for part in (train, validation, adapt)]
        Spy.given_landmarks = train[0].landmarks is not None


@pytest.mark.parametrize(
    ("source", "target", "sizes", "adapts_on_scored"),
    [
        (("train", "val", "test"), ("train", "test"), (12, 12, 12), False),
        (("train", "test"), ("train", "val"), (12, 12, 12), False),
        ((), (), (9, 3, 12), True),
        ((), ("test",), (9, 3, 12), True),
    ],
)
def test_labels_come_from_the_source_alone(tmp_path, source, target, sizes, adapts_on_scored):
    data = {"source": folders(tmp_path / "s", *source), "target": folders(tmp_path / "t", *target)}
    result = affectbench.run(CUSTOM, Spy, data, tmp_path / "run")
    train, validation, adapt = Spy.seen
    assert tuple(map(len, Spy.seen)) == sizes
    assert {label for _, label in adapt} == {None}
    assert not Spy.given_landmarks
    affectbench.export(CUSTOM, data, tmp_path / "export", test_only=True)
    scored = set(pl.read_csv(tmp_path / "export" / "test.csv")["id"])
    assert scored.isdisjoint(key for key, _ in train + validation)
    assert len(scored & {key for key, _ in adapt}) == 12 * adapts_on_scored
    assert (result.correct, result.samples) == (12, 12)


def test_a_file_scores_by_the_targets_own_ids_and_needs_no_source(tmp_path):
    folders(tmp_path / "target", "train", "test")
    rows = [f"/x/target/test/{label}/{n}.png,anger,test" for label in THREE for n in range(4)]
    file = write_lines(tmp_path / "p.csv", "id,prediction,fold", *rows)
    result = cli_json("score", CUSTOM.id, file, "--data", f"target={tmp_path / 'target'}")
    assert (result["correct"], result["samples"]) == (4, 12)


def test_runs_on_another_source_are_not_compared(tmp_path):
    folders(tmp_path / "source"), folders(tmp_path / "target")

    def run(name):
        where = (*data_flags(tmp_path), "--out", tmp_path / name)
        cli("run", CUSTOM.id, *METHOD, "--detect", "none", *where)
        return tmp_path / name

    first, same = run("first"), run("same")
    sets.crop(tmp_path / "source" / "anger" / "0.png", "fear")
    assert cli_json("compare", first, same)["pairs"]
    assert "differ in source" in refusal("compare", first, run("other"))


def test_wrong_use_is_refused(tmp_path):
    folders(tmp_path / "source"), folders(tmp_path / "target")
    run = ("run", CUSTOM.id, *METHOD, "--out", tmp_path / "run")
    assert "both the source and the target" in refusal(*run, "--data", tmp_path / "source")
    assert "--data source=PATH" in refusal(*run, *data_flags(tmp_path)[2:])
    assert "Drop --split" in refusal(*run, *data_flags(tmp_path), "--folds", 2)
    assert "yunet, none" in refusal(*run, *data_flags(tmp_path), "--detect", "viola-jones")
    shutil.rmtree(tmp_path / "target")
    sets.crop(tmp_path / "target" / "neutral" / "0.png", "neutral")
    assert "share no class" in refusal(*run, *data_flags(tmp_path))


def manifest_with(root, *cells):
    sets.photo(root / "a.png", ("anger", sets.BOX))
    rows = (f'{number},a.png,anger,60 30 100 60,"{cell}"' for number, cell in enumerate(cells))
    return write_lines(root / "manifest.csv", "id,path,gold,box,landmarks", *rows)


def inputs_of(target, **options):
    task = load_task(CUSTOM, {"target": target}, DataOptions(**options), trains=False)
    return [record.inputs for record in task.test], task.packaging


def test_a_manifests_landmarks_become_fractions_image_left_first(tmp_path):
    mirrored = [sets.POINTS[index] for index in (1, 0, 2, 4, 3)]
    file = manifest_with(tmp_path, sets.POINTS, mirrored, "5 5 9 5 7 7 5 9 9 9")
    (plain, swapped, beside), _ = inputs_of(file)
    for inputs in (plain, swapped):
        assert inputs["landmarks"].load().dtype == np.float32
        np.testing.assert_allclose(inputs["landmarks"].load(), sets.FRACTIONS)
        assert not inputs["landmarks"].fallbacks()
    assert [fallback.kind for fallback in beside["landmarks"].fallbacks()] == ["mean_landmarks"]
    (plain, *_), packaging = inputs_of(file, detect="none")
    np.testing.assert_array_equal(plain["landmarks"].load(), MEAN_LANDMARKS)
    assert "given boxes, mean landmarks" in packaging


@pytest.mark.parametrize("cell", ["1 2 3", "0.3 " * 10, "nan " + "5 " * 9, "eyes"])
def test_bad_landmarks_name_their_row(tmp_path, cell):
    file = manifest_with(tmp_path, sets.POINTS, cell)
    message = refusal("audit", CUSTOM.id, "--data", f"target={file}")
    assert "row 3: 'landmarks' is not ten numbers in pixels" in message


@given(st.integers(-9, 30), st.integers(-9, 20), st.integers(14, 50), st.integers(14, 50))
def test_a_landmark_points_at_the_same_pixel_in_the_crop(left, top, width, height):
    x, y = left + 12, top + 12
    pixels = np.zeros((40, 50, 3), np.uint8)
    pixels[y, x] = 255
    image = Cropped(ImageBytes(encode_png(pixels), ""), (left, top, left + width, top + height))
    record = Record(
        "a", Target(), {"image": image, "landmarks": FivePoints((x + 0.5, y + 0.5) * 5)}
    )
    [record] = with_face_regions(Dataset("", "", "", [record]), DataOptions()).records
    crop, points = record.inputs["image"].load(), record.inputs["landmarks"].load()
    across, down = (int(0.5 * int(0.2 * side)) for side in (width, height))
    assert crop.shape[1] == min(50, left + width + across) - max(0, left - across)
    assert crop.shape[0] == min(40, top + height + down) - max(0, top - down)
    column, row = (points[2] * crop.shape[1::-1]).astype(int)
    assert crop[row, column, 0] == 255


@pytest.fixture
def detected(monkeypatch, tmp_path):
    """The calls of a detector that finds the look-alikes' box, unless the face is sad.

    It finds a happy face only within a border.
    """
    calls = []

    def find(pixels):
        calls.append(pixels.shape)
        edge = (len(pixels) - 80) // 2
        missed = ("sadness",) if edge else ("sadness", "happiness")
        if pixels[45 + edge, 80 + edge, 0] in map(sets.grey, missed):
            return []
        return [Face(tuple(np.add(sets.BOX, edge)), np.add(sets.POINTS, edge), 1.0)]

    monkeypatch.setattr(face_regions, "point_detector", lambda _: FaceDetector("a", "a", find))
    monkeypatch.setenv("AFFECTBENCH_CACHE", str(tmp_path / "cache"))
    return calls


def test_the_detector_runs_once_per_content_and_a_miss_is_tallied(tmp_path, detected):
    for role in ("source", "target"):
        for label in THREE:
            sets.photo(tmp_path / role / label / f"{role}.png", (label, sets.BOX))
    write_lines(tmp_path / "target" / "fear" / "broken.png", "no image")
    run = ("run", CUSTOM.id, *METHOD, *data_flags(tmp_path), "--detect", "mediapipe", "--out")
    result = cli_json(*run, tmp_path / "first")
    assert result["fallbacks"] == {"whole_picture": 1, "mean_landmarks": 1}
    assert (result["samples"], result["failures"]["unreadable"], len(detected)) == (4, 1, 8)
    assert cli_json(*run, tmp_path / "second")["fallbacks"] == result["fallbacks"]
    assert len(detected) == 8
    (anger, _, _, sad), _ = inputs_of(tmp_path / "target", detect="mediapipe")
    np.testing.assert_allclose(anger["landmarks"].load(), sets.FRACTIONS)
    np.testing.assert_array_equal(sad["landmarks"].load(), MEAN_LANDMARKS)
    assert (anger["image"].load().shape, sad["image"].load().shape) == ((36, 48, 3), (80, 120, 3))
    sets.photo(tmp_path / "target" / "sadness" / "target.png", ("fear", sets.BOX))
    assert not cli_json(*run, tmp_path / "third")["fallbacks"]


def test_a_missed_face_is_sought_again_within_a_border(tmp_path, detected):
    for label in ("anger", "happiness"):
        sets.photo(tmp_path / "target" / label / "a.png", (label, sets.BOX))
    (_, happy), _ = inputs_of(tmp_path / "target", detect="mediapipe")
    np.testing.assert_allclose(happy["landmarks"].load(), sets.FRACTIONS)
    assert (happy["image"].load()[3:-3, 4:-4] == sets.grey("happiness")).all()


def test_on_real_faces_the_points_agree_however_the_crop_was_made(
    london, mediapipe_models, tmp_path
):
    """Found in a whole photo, in a given box, or in a crop made beforehand."""
    photo = sorted((london / "neutral_front").iterdir())[0]
    (tmp_path / "whole" / "neutral").mkdir(parents=True)
    shutil.copy(photo, tmp_path / "whole" / "neutral")
    [whole], _ = inputs_of(tmp_path / "whole", detect="mediapipe")
    (tmp_path / "crop" / "neutral").mkdir(parents=True)
    Image.fromarray(whole["image"].load()).save(tmp_path / "crop" / "neutral" / "a.png")
    box = " ".join(map(str, MEDIAPIPE.largest(np.array(Image.open(photo))).box))
    boxed = write_lines(tmp_path / "boxed.csv", "path,gold,box", f"{photo},neutral,{box}")
    for other in (tmp_path / "crop", boxed):
        [inputs], _ = inputs_of(other)
        assert not inputs["landmarks"].fallbacks()
        np.testing.assert_allclose(inputs["landmarks"].load(), whole["landmarks"].load(), atol=0.03)
