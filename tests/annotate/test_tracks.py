"""Tracks, smoothing, skipped frames, panels, and heat maps by occlusion."""

from itertools import combinations

import numpy as np
import pytest
from clips import BRIGHTNESS, COLOUR, flat, write_clip
from command_line import cli, cli_json, refusal
from PIL import Image
from skimage.data import astronaut
from tiny_torch import model_file, stored_scores
from two_domains import adapting

from affectbench.annotate.tracking import Sighting, Tracker
from affectbench.media import drawing
from affectbench.synthetic import write_faces


def predicted(source, model, folder, *more):
    return cli_json("predict", source, "--model", model, "--out", folder / "out", *more)


@pytest.mark.parametrize(
    ("front", "back", "every"), [("001", "004", 1), ("005", "002", 1), ("003", "006", 3)]
)
def test_two_faces_that_slide_past_each_other_keep_their_tracks(
    front, back, every, london, yunet, tmp_path
):
    heads = [
        Image.open(london / "neutral_front" / f"{name}_03.jpg").crop((115, 70, 335, 370))
        for name in (back, front)
    ]
    frames = []
    for step in range(45):
        frame = Image.new("RGB", (420, 150), "white")
        for head, left in zip(heads, (310 - 7 * step, 7 * step), strict=True):
            frame.paste(head.resize((110, 150)), (left, 0))
        frames.append(np.asarray(frame))
    clip = write_clip(tmp_path / "a.mov", frames)
    rows = predicted(clip, BRIGHTNESS, tmp_path, "--detect", "yunet", "--every", every)["rows"]
    assert {row["track"] for row in rows} == {0, 1}
    for row in rows:
        left = 310 - 7 * row["frame"] if row["track"] else 7 * row["frame"]
        assert (row["left"] + row["right"]) / 2 == pytest.approx(left + 55, abs=35)
    assert [row["track"] for row in rows[-2:]] == [1, 0]
    assert len(rows) < 2 * len(frames[::every])  # One was hidden for a while.


@pytest.mark.parametrize("backgrounds", [("white", "white"), ("white", "navy")])
def test_a_track_ends_at_a_cut(backgrounds, london, yunet, tmp_path):
    frames = []
    for name, colour in zip(("001", "002"), backgrounds, strict=True):
        frame = Image.new("RGB", (240, 200), colour)
        frame.paste(Image.open(london / "neutral_front" / f"{name}_03.jpg").resize((200, 200)))
        frames += [np.roll(frame, step, 1) for step in (0, 0, 1, 1, 2, 2)]
    rows = predicted(write_clip(tmp_path / "a.mov", frames), BRIGHTNESS, tmp_path)["rows"]
    assert [row["track"] for row in rows] == [0] * 6 + [1] * 6


def test_a_cut_ends_every_track_and_a_newcomer_ends_none():
    tracker, room = Tracker(), flat(100)
    entered = np.concatenate([room[:, :24], flat(255, 32, 8)], axis=1)
    scenes = [room, room, room, *[entered] * 7, flat(30), flat(30)]
    tracks = [tracker.follow(at / 25, [seen(0)], scene) for at, scene in enumerate(scenes)]
    assert tracks == [[0]] * 10 + [[1]] * 2


def seen(across, shade=0.5):
    return Sighting(np.array([across, 0.0]), 50.0, np.full((2, 2, 3), shade))


def test_twins_are_told_apart_by_their_speed():
    tracker = Tracker()
    for step in range(40):
        first, second = seen(10 * step), seen(400 - 10 * step)
        faces = [first] if abs(step - 20) < 3 else [first, second]
        assert tracker.follow(step / 25, faces) == [0, 1][: len(faces)]


def test_someone_else_in_the_same_place_and_a_long_absence_begin_new_tracks():
    tracker = Tracker()
    frames = [[seen(0)], [], [seen(0)], [seen(0, 0.9)], [], [], [], [seen(0, 0.9)]]
    tracks = [tracker.follow(second, faces) for second, faces in enumerate(frames)]
    assert [found for found in tracks if found] == [[0], [0], [1], [2]]


def test_smoothing_is_the_mean_of_the_last_seconds_and_is_named(tmp_path):
    levels = [250, 250, 250, 0, 250, 0, 0, 0]
    clip = write_clip(tmp_path / "a.mov", [flat(level) for level in levels])
    done = predicted(clip, BRIGHTNESS, tmp_path, "--smooth", 0.11)
    means = [np.mean(levels[max(0, end - 3) : end]) / 255 for end in range(1, 9)]
    assert [row["happiness"] for row in done["rows"]] == pytest.approx(means, abs=1e-4)
    assert [row["prediction"] == "happiness" for row in done["rows"]] == [m > 0.5 for m in means]
    assert {(row["track"], row["smoothed_seconds"]) for row in done["rows"]} == {(0, 0.11)}
    assert "0.11 s" in done["choices"]["smoothing"]


def test_names_are_smoothed_by_a_vote(tmp_path):
    colours = [(9, 0, 0), (9, 0, 0), (0, 9, 0), (0, 9, 0)]
    clip = write_clip(tmp_path / "a.mov", [flat(colour) for colour in colours])
    rows = predicted(clip, COLOUR, tmp_path, "--smooth", 1)["rows"]
    assert [row["prediction"] for row in rows] == ["red", "red", "red", "green"]


def test_every_third_frame_keeps_its_number_and_time(tmp_path):
    clip = write_clip(tmp_path / "a.mov", [flat(30 * step) for step in range(8)])
    rows = predicted(clip, BRIGHTNESS, tmp_path, "--every", 3)["rows"]
    assert [(row["frame"], row["seconds"]) for row in rows] == [(0, 0), (3, 0.12), (6, 0.24)]
    assert rows[1]["happiness"] == pytest.approx(90 / 255, abs=1e-4)
    assert "--every takes" in refusal("predict", clip, "--model", BRIGHTNESS, "--every", 0)


@pytest.mark.parametrize("seed", range(20))
def test_no_text_covers_another_or_leaves_the_picture(seed, monkeypatch):
    chance, areas = np.random.default_rng(seed), []
    monkeypatch.setattr(drawing.Canvas, "_write", lambda self, area, *_: areas.append(area))
    width, height = chance.integers(240, 1200, 2).tolist()
    corners = chance.integers(0, (width - 60, height - 60), (1 + seed, 2)).tolist()
    scores = dict.fromkeys(("happiness", "sadness", "surprise", "neutral"), 0.25)
    faces = [drawing.Labelled((x, y, x + 60, y + 60), "sadness", scores, None) for x, y in corners]
    drawing.Canvas(flat(0, height, width)).faces(faces)
    placed = np.array([area for area in areas if area])
    assert len(placed) >= len(faces)
    assert placed.min() >= 0
    assert (placed[:, 2:] <= (width, height)).all()
    for one, other in combinations(placed, 2):
        assert (np.minimum(one[2:], other[2:]) <= np.maximum(one[:2], other[:2])).any()


class Corner:
    """It looks at the top right sixteenth alone."""

    classes = ("happy", "sad")

    def predict(self, samples):
        return [(level := sample.image[:16, 48:].mean() / 255, 1 - level) for sample in samples]


def test_occlusion_finds_what_a_black_box_looks_at(tmp_path):
    pixels = flat(0, 64, 64)
    pixels[:16, 48:] = 255
    Image.fromarray(pixels).save(tmp_path / "a.png")
    done = predicted(tmp_path / "a.png", f"{__file__}:Corner", tmp_path, "--explain")
    assert done["choices"]["heat maps"] == "occlusion"
    drawn = np.asarray(Image.open(tmp_path / "out" / "a.annotated.png"), int)
    redness = drawn[..., 0] - drawn[..., 2]
    assert redness[10, 245] > 60
    assert max(redness[10, 10], redness[200, 245], redness[200, 10]) < -50


def test_an_adaptation_method_gets_landmarks_or_a_warning(yunet, tmp_path):
    domains = write_faces(tmp_path / "lab", 4, 1), write_faces(tmp_path / "field", 2, 1)
    cli(*adapting("agra", domains, tmp_path / "run"))
    Image.fromarray(astronaut()).save(photo := tmp_path / "a.png")
    model = model_file(tmp_path / "run")
    found = predicted(photo, model, tmp_path, "--detect", "yunet", "--explain")
    assert (found["warnings"], found["choices"]["heat maps"]) == ([], "occlusion")
    assert found["rows"][0]["prediction"] in found["classes"]
    assert "mean positions" in predicted(photo, model, tmp_path, "--detect", "none")["warnings"][0]
    # A whole picture with mean landmarks is what the run saw.
    first = min(line.split(",")[0] for line in domains[1].read_text().splitlines()[1:])
    [row] = predicted(domains[1].parent / first, model, tmp_path, "--detect", "none")["rows"]
    scores = [row[name] for name in found["classes"]]
    assert scores == pytest.approx(stored_scores(tmp_path / "run")[0], abs=1e-4)
