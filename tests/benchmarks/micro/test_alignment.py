import numpy as np
import pytest
from command_line import cli_json, refusal
from hypothesis import given
from hypothesis import strategies as st
from micro_clips import still_face
from micro_look_alikes import READS_THE_MARK, records_of, write_frames
from PIL import Image
from skimage.transform import SimilarityTransform

from affectbench.core.errors import SampleError
from affectbench.preprocess.alignment import TEMPLATE, Square, aligned, fitted_square
from affectbench.preprocess.detectors import MEDIAPIPE


@given(st.floats(40, 900), st.floats(-3, 3), st.integers(0, 1000))
def test_the_fit_is_scikit_images_similarity(side, angle, seed):
    rng = np.random.default_rng(seed)
    placed = SimilarityTransform(scale=side, rotation=angle, translation=rng.uniform(0, 500, 2))
    points = placed(TEMPLATE) + rng.normal(0, side / 50, (5, 2))
    oracle = SimilarityTransform.from_estimate(224 * TEMPLATE, points)
    assert fitted_square(points).matrix(224) == pytest.approx(oracle.params[:2], abs=1e-6)


def test_a_large_face_is_averaged_down():
    noise = np.random.default_rng(0).integers(0, 256, (700, 700, 3), np.uint8)
    small = aligned(noise, Square(np.array([350.0, 350.0]), 672), 224)
    assert small.std() == pytest.approx(noise.std() / 3, rel=0.05)


def one_clip(folder, pictures):
    (folder / "a").mkdir()
    for number, picture in enumerate(pictures):
        picture.save(folder / "a" / f"{number}.bmp")
    (folder / "sheet.csv").write_text("subject,filename,emotion,apex\ns1,a,fear,1\n")
    return records_of("custom/micro", folder, detect=None)["a"]


def test_the_onset_frame_alone_decides_the_crop(tmp_path, london, mediapipe_models):
    upright = Image.fromarray(still_face(london, 0, 300)[0])
    tilted, shifted = (
        upright.rotate(20, Image.Resampling.BICUBIC, translate=(x, 0)) for x in (0, 12)
    )
    clip = (
        one_clip(tmp_path, [tilted, shifted, Image.new("RGB", tilted.size)]).inputs["clip"].load()
    )
    onset, apex = (MEDIAPIPE.largest(clip[place]).points for place in (0, 8))
    assert onset == pytest.approx(224 * TEMPLATE, abs=8)
    assert abs(onset[0, 1] - onset[1, 1]) < 4
    assert np.linalg.norm((apex - onset).mean(axis=0)) == pytest.approx(14, abs=3)
    assert not clip[-1].any()


def test_frames_of_another_size_than_the_onset_are_refused(tmp_path, london, mediapipe_models):
    face = Image.fromarray(still_face(london, 0, 200)[0])
    with pytest.raises(SampleError, match="several sizes"):
        one_clip(tmp_path, [face, face, face.resize((100, 100))]).inputs["clip"].load()


def test_a_clip_without_a_face_counts_wrong_and_is_marked(tmp_path, mediapipe_models):
    data = write_frames(tmp_path / "data/a", range(3)).parent
    (data / "sheet.csv").write_text("subject,filename,emotion\ns1,a,anger\n")
    words = ("custom/micro", "--data", data, "--out")
    result = cli_json("run", *words, tmp_path / "run", "--model", READS_THE_MARK)
    assert (result["samples"], result["correct"], result["failures"]["no_face"]) == (1, 0, 1)
    assert cli_json("crops", *words, tmp_path / "sheet.png")["shown"][0]["failure"] == "no_face"
    assert "yunet, none" in refusal("crops", *words, tmp_path / "x.png", "--detect=viola-jones")


def test_crema_d_passes_through_alignment_and_sampling(tmp_path, real_data, mediapipe_models):
    data, file = real_data / "crema-d", tmp_path / "sheet.png"
    shown = cli_json("crops", "custom/micro", "--data", data, "--out", file)["shown"]
    assert [clip["frames"][-1] + 1 for clip in shown] == [67, 70, 65, 56, 61, 60]
    assert all(len(set(clip["frames"])) == 16 and clip["apex"] in clip["frames"] for clip in shown)
    assert all(clip["fallbacks"] == ["apex_missing"] for clip in shown)
    assert Image.open(file).width > 16 * 100
    for record in records_of("custom/micro", data, detect=None).values():
        points = MEDIAPIPE.largest(record.inputs["onset"].load()).points
        assert points == pytest.approx(224 * TEMPLATE, abs=12)
