import numpy as np
import pytest
from clips import COLOUR, flat, write_clip
from command_line import cli, cli_json, refusal
from PIL import Image
from skimage.data import astronaut
from stream_toys import COLOURS, model_file, people, run, sample, streams

from affectbench.media.video import read_frames
from affectbench.models.loading import load_model


def predicted(source, model, out, *more):
    return cli_json("predict", source, "--model", model, "--out", out, *more)


def test_a_face_crop_is_explained_with_the_place_and_time_given(fused, tmp_path):
    Image.fromarray(flat(90, 48, 48)).save(tmp_path / "a.png")
    words = ("--explain", "--place", "Cellar", "--time", "23:00")
    done = predicted(tmp_path / "a.png", model_file(fused[0]), tmp_path / "out", *words)
    [row], [found] = done["rows"], done["explanations"]
    assert (row["prediction"], row["explanation"]) == (found["label"], found["sentence"])
    assert row["fear"] == pytest.approx(found["scores"]["fear"], abs=1e-6)
    assert found["left_out"] == {"posture": "missing", "gait": "missing", "context": "untrained"}
    assert found["usual"]["counts"] == {"anger": 2, "fear": 6}
    again = ("predict", tmp_path / "a.png", "--model", model_file(fused[0]), *words)
    assert found["sentence"] in " ".join(cli(*again, "--out", tmp_path / "out").stdout.split())


def test_a_long_video_gets_an_answer_per_ten_seconds_and_keeps_its_frames(joined, tmp_path):
    times = [0, 4000, 9990, 10_000, 15_000, 31_000]
    clip = write_clip(tmp_path / "a.mov", [flat(40 * k) for k in range(6)], times)
    done = predicted(clip, joined, tmp_path / "out")
    assert [(r["frame"], r["frames"]) for r in done["rows"]] == [(0, 3), (3, 2), (5, 1)]
    assert not done["explanations"]
    assert len(list(read_frames(tmp_path / "out" / "a.annotated.mp4"))) == 6


def test_broken_files_keep_their_rows(joined, tmp_path):
    clip = write_clip(tmp_path / "a.mov", [flat(10 * k) for k in range(12)])
    before, signature, after = clip.read_bytes().rpartition(b"\x89PNG")
    clip.write_bytes(before + bytes(len(signature)) + after)
    (tmp_path / "b.mp4").write_bytes(b"no video")
    done = predicted(tmp_path, joined, tmp_path / "out", "--explain")
    assert [row["failure"] or row["frames"] for row in done["rows"]] == [11, *["unreadable"] * 2]
    assert [file.name for file in (tmp_path / "out").glob("*.mp4")] == ["a.annotated.mp4"]


def test_a_picture_of_nobody_gets_no_guess(joined, mediapipe_models, tmp_path):
    Image.fromarray(flat(90, 200, 200)).save(tmp_path / "a.png")
    [row] = predicted(tmp_path / "a.png", joined, tmp_path / "out", "--explain")["rows"]
    assert (row["prediction"], row["failure"], row["explanation"]) == (None, "no_stream", None)


def test_a_real_clip_is_explained_with_its_caveats(joined, real_data, mediapipe_models, tmp_path):
    clip, log = real_data / "crema-d" / "VideoFlash" / "1001_DFA_HAP_XX.flv", tmp_path / "log"
    naming = ("--set", f"place_model={COLOURS}", "--set", f'place_settings={{"log": "{log}"}}')
    done = predicted(
        clip, joined, tmp_path, "--explain", "--no-annotate", "--seconds", 0.5, *naming
    )
    [found] = done["explanations"]
    assert (list(found["streams"]), found["frames"]) == (["face"], 15)
    assert found["scene"]["place"] == "green field"
    assert log.with_suffix(".txt").read_text() == "asked\n"
    assert found["left_out"] == {"posture": "untrained", "gait": "missing", "context": "untrained"}
    assert "The face was read in 8 frames." in found["sentence"]
    assert "the feet are out of sight, so the gait stream is missing" in found["sentence"]


def test_the_person_who_was_read_is_marked(joined, mediapipe_models, tmp_path):
    pixels = np.hstack([flat(90, 512, 400), astronaut()])
    Image.fromarray(pixels).save(tmp_path / "a.png")
    [row] = predicted(tmp_path / "a.png", joined, tmp_path / "out")["rows"]
    assert 400 <= row["left"] < 624 < row["right"]
    [drawn] = (np.array(Image.open(file)) for file in (tmp_path / "out").glob("a.annotated.*"))
    changed = np.abs(drawn[300, :, :3].astype(int) - pixels[300]).max(axis=1) > 60
    assert changed[row["left"] - 3 : row["left"] + 4].any()
    assert not changed[:390].any()


def test_a_clips_faces_are_averaged_whatever_their_company(fused):
    model = load_model(model_file(fused[0]), {"streams": "face"}, None).instance
    a, b = streams("anger", "a")["face"], flat(255, 48, 48)

    def scores(*clips):
        samples = [sample(face=faces[0], faces=np.stack(faces)) for faces in clips]
        return [list(found.scores.values()) for found in model.predict(samples)]

    [alone], (first, thrice, mixed, turned) = scores([a]), scores([a], [a, a, a], [a, b], [b, a])
    np.testing.assert_allclose([first, thrice, mixed], [alone, alone, turned], atol=1e-6)
    assert np.abs(np.subtract(mixed, alone)).max() > 1e-5


def test_mediapipe_finds_faces_for_a_model_of_images(london, mediapipe_models, tmp_path):
    portrait = np.asarray(Image.open(london / "smiling_front" / "001_08.jpg").resize((225, 225)))
    Image.fromarray(np.hstack([portrait, portrait])).save(tmp_path / "two.png")
    left, right = predicted(tmp_path / "two.png", COLOUR, tmp_path, "--detect", "mediapipe")["rows"]
    assert left["right"] < 225 < right["left"]


def test_wrong_use_is_refused(joined, tmp_path):
    Image.fromarray(flat(90)).save(tmp_path / "a.png")
    run(tmp_path, people("train", 8) + people("test", 8), "step", gait_frames=4)
    (tmp_path / "explanations.jsonl").write_text("mine")
    for words, message in [
        (("emersk",), "is not trained"),
        ((model_file(tmp_path), "--explain"), "gives no explanations"),
        ((joined, "--detect", "viola-jones"), "from MediaPipe"),
        ((joined, "--set", "streams=context"), "has only face, gait"),
        ((COLOUR, "--place", "park"), "--place and --time are for"),
        ((joined, "--explain"), "--overwrite"),
    ]:
        assert message in refusal(
            "predict", tmp_path / "a.png", "--out", tmp_path, "--model", *words
        )
    assert (tmp_path / "explanations.jsonl").read_text() == "mine"
