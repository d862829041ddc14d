import numpy as np
import pytest
from command_line import cli_json, refusal
from micro_look_alikes import write_frames
from PIL import Image


def colours_in(file):
    return {colour for _, colour in Image.open(file).getcolors(2**24)}


def test_a_row_shows_the_sampled_frames_and_marks_a_fallback(tmp_path):
    write_frames(tmp_path / "good", range(31), mark=77)
    write_frames(tmp_path / "slash", range(31), mark=99)
    rows = "subject,filename,emotion,onset,apex,offset\n1,good,fear,0,4,30\n2,slash,fear,0,/,30"
    (tmp_path / "sheet.csv").write_text(rows)
    words = ("crops", "custom/micro", "--data", tmp_path, "--detect=none", "--out")

    def has_orange(file):
        pixels = np.asarray(Image.open(file)).astype(int)
        return bool((pixels[..., 0] - pixels[..., 2] > 100).any())

    [good] = cli_json(*words, tmp_path / "good.png", "--id", "good")["shown"]
    drawn = {
        red for red, green, blue in colours_in(tmp_path / "good.png") if (green, blue) == (0, 77)
    }
    assert sorted(drawn) == good["frames"] == list(range(0, 31, 2))
    both = cli_json(*words, tmp_path / "both.png")["shown"]
    assert [(clip["apex"], clip["fallbacks"]) for clip in both] == [(4, []), (15, ["apex_missing"])]
    assert has_orange(tmp_path / "both.png")
    assert not has_orange(tmp_path / "good.png")


def test_stills_are_a_seeded_sample(drawn_faces, tmp_path):
    def drawn(name, *more):
        words = ("crops", "custom/emotion", "--data", drawn_faces, "--count", 11)
        done = cli_json(*words, "--out", tmp_path / name, *more)
        assert (done["samples"], len(done["shown"])) == (140, 11)
        return (tmp_path / name).read_bytes()

    assert drawn("a.png") == drawn("b.png") != drawn("c.png", "--seed", 1)


@pytest.mark.parametrize(
    ("more", "words"),
    [(["x.jpg"], ".png"), (["x.png", "--count=0"], "--count"), (["x.png", "--id=no"], "no sample")],
)
def test_wrong_use_is_refused(drawn_faces, tmp_path, monkeypatch, more, words):
    monkeypatch.chdir(tmp_path)
    assert words in refusal("crops", "custom/emotion", "--data", drawn_faces, "--out", *more)
