"""`load`, and the reading of a model's answers that it shares with `predict`."""

import subprocess
import sys

import numpy as np
import pytest
from clips import Brightness, Colour, flat
from PIL import Image
from scipy.special import expit, softmax

import affectbench
from affectbench import InputError

INCLUDED = "compact-fer2013"


def answering(answer, classes, **attributes):
    def predict(self, samples):
        return [answer] * len(samples)

    return type("Fixed", (), {"classes": classes, "predict": predict, **attributes})()


@pytest.fixture
def row_of(tmp_path):
    """A model's row in the table of `predict`."""
    Image.fromarray(flat(9)).save(tmp_path / "a.png")

    def row(model):
        done = affectbench.predict(tmp_path / "a.png", model, tmp_path / "out", annotate=False)
        return done.rows()[0]

    return row


@pytest.mark.parametrize(
    ("classes", "kinds"), [(("AU1", "AU12"), ()), (("peace", "fatigue"), ("multi-label",))]
)
@pytest.mark.parametrize("logits", [(-2.0, 3.0), (0.2, 0.8)])
def test_logits_that_stand_alone_go_through_a_sigmoid(row_of, classes, kinds, logits):
    row = row_of(answering(logits, classes, output="logits", answer_kinds=kinds))
    assert [row[name] for name in classes] == pytest.approx(expit(logits), abs=1e-6)


def test_each_kind_of_logit_is_read_in_its_own_way(row_of):
    classes = ("AU4", "anger", "fear", "valence", "arousal")
    row = row_of(answering((1.5, -1, 2, -0.5, 0.25), classes, output="logits"))
    expected = [expit(1.5), *softmax([-1, 2]), -0.5, 0.25]
    assert [row[name] for name in classes] == pytest.approx(expected, abs=1e-6)


def test_probabilities_that_are_declared_as_logits_stay_as_they_are(row_of):
    units, shares = [f"AU{n}" for n in range(1, 13)], np.linspace(0.05, 0.95, 12)
    row = row_of(answering(shares, units, output="logits"))
    assert [row[name] for name in units] == pytest.approx(shares, abs=1e-6)


def test_a_position_is_a_class_wherever_the_units_stand(row_of):
    assert row_of(answering(2, ("AU4", "anger", "fear")))["prediction"] == "fear"


@pytest.mark.parametrize("others", [(), ("anger", "fear")])
def test_a_set_of_units_is_read(row_of, others):
    classes = (*others, "AU1", "AU12")
    row = row_of(answering({12}, classes))
    assert (row["AU1"], row["AU12"], row["failure"]) == (0, 1, None)
    assert row_of(answering(set(), classes))["AU12"] == 0
    with pytest.raises(InputError, match="answered AU6"):
        row_of(answering({6, 12}, classes))


@pytest.mark.parametrize("output", [None, "logits", "probabilities", "scores"])
def test_labels_and_confidences_are_those_of_a_run(output):
    class ByPixels:
        classes = ("anger", "fear", "sadness")

        def predict(self, samples):
            rows = [sample.image[0, 0].astype(float) for sample in samples]
            return rows if output in ("logits", "scores") else [row / row.sum() for row in rows]

    ByPixels.output = output
    colours = [(1, 2, 3), (3, 3, 3), (5, 1, 2), (2, 7, 1), (9, 4, 8), (2, 1, 6)]
    images = [flat(colour) for colour in colours]
    data = {"image": images, "gold": [*ByPixels.classes] * 2, "id": [*"abcdef"]}
    scored = affectbench.run("custom/emotion", ByPixels(), data).to_frame()
    faces = [affectbench.load(ByPixels())(image)[0] for image in images]
    assert [face.label for face in faces] == scored["prediction"].to_list()
    sure = scored.get_column("confidence", default=[None] * 6)
    assert [face.confidence for face in faces] == pytest.approx(list(sure))


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_arrays_and_pil_images_are_read_alike_and_nothing_is_written(tmp_path):
    predictor, red = affectbench.load(Colour(), "none"), flat((200, 9, 9), 80, 100)
    turned = Image.fromarray(red.transpose(1, 0, 2))
    turned.getexif()[274] = 6
    for picture in (red, red.transpose(2, 0, 1), red.astype(int), Image.fromarray(red), turned):
        [face] = predictor(picture)
        assert (face.label, face.box, face.track) == ("red", (0, 0, 100, 80), 0)
    assert affectbench.load(Brightness())(flat(51)[..., 0])[0].scores["happiness"] == 0.2
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("picture", "words"),
    [
        (flat(9) / 255, "whole numbers from 0 to 255"),
        (flat(9)[None], "the shape"),
        ("a.png", "PIL.Image.open"),
        (None, "is None"),
    ],
)
def test_what_is_no_picture_is_refused(picture, words):
    with pytest.raises(InputError, match=words):
        affectbench.load(Brightness())(picture)


@pytest.mark.parametrize("picture", [flat(9), [flat(9)], Image.fromarray(flat(9))])
def test_predict_sends_pictures_in_memory_to_load(picture):
    with pytest.raises(InputError, match=r"affectbench\.load"):
        affectbench.predict(picture, Brightness())


def test_it_abstains_below_a_confidence_and_keeps_the_scores():
    predictor = affectbench.load(Brightness(), min_confidence=0.8)
    [sure], [unsure] = predictor(flat(204)), predictor(flat(153))
    assert (sure.label, sure.failure) == ("happiness", None)
    assert (unsure.label, unsure.failure, unsure.confidence) == (None, "abstained", 0.6)
    assert unsure.scores == {"happiness": 0.6, "sadness": 0.4}
    with pytest.raises(InputError, match="needs the probabilities"):
        affectbench.load(Colour(), min_confidence=0.5)(flat(9))
    with pytest.raises(InputError, match="from 0 to 1"):
        affectbench.load(Brightness(), min_confidence=80)


def test_smoothing_ends_where_the_time_goes_back():
    predictor = affectbench.load(Brightness(), smooth=1)
    frames = [(255, 0), (51, 0.5), (0, 0)]
    found = [predictor(flat(level), seconds)[0].scores["happiness"] for level, seconds in frames]
    assert found == pytest.approx([1, 0.6, 0])


def test_people_keep_their_tracks_and_get_the_rows_of_predict(london, yunet):
    one, other = (
        Image.open(london / "smiling_front" / name).resize((200, 200))
        for name in ("001_08.jpg", "004_08.jpg")
    )
    predictor, tracks = affectbench.load(INCLUDED), []
    for step in range(4):
        frame = Image.new("RGB", (640, 480), "grey")
        frame.paste(one, (400 - 10 * step, 100))
        if step > 1:
            frame.paste(other, (20, 150))
        faces = predictor(frame, step / 25)
        tracks.append([face.track for face in faces])
    assert tracks == [[0], [0], [1, 0], [1, 0]]
    frame.save("last.png")
    rows = affectbench.predict("last.png", INCLUDED, annotate=False).rows()
    for face, row in zip(faces, rows, strict=True):
        assert face.box == (row["left"], row["top"], row["right"], row["bottom"])
        assert face.scores == pytest.approx({name: row[name] for name in face.scores}, abs=1e-6)
    assert predictor(flat(0, 480, 640), 1) == []


def test_an_onnx_model_needs_no_torch():
    code = (
        f"import sys, numpy, affectbench; [face] = affectbench.load('{INCLUDED}')"
        "(numpy.eye(48, dtype='uint8')); print(len(face.scores), 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "7 False\n"
