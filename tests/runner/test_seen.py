"""What a model has seen goes by its training pictures' pixels, and never by a name."""

import shutil

import pytest
from command_line import cli, cli_json, codes, refusal
from PIL import Image
from toy_models import write_colours, write_model

import affectbench

SAVES = """
class Mine(Perfect):
    def fit(self, train, validation, adapt, context): ...
    def save(self, folder): ...
    def load(self, folder): ...
"""


def trained(data, out, model, *more):
    cli("run", "custom/emotion", "--data", data, "--model", model, "--out", out, *more)
    return out / "jobs/fit-fold01-seed0/model/model.toml"


def scoring(saved, data):
    return "run", "custom/emotion", "--data", data, "--model", saved, "--out", f"{data}-run"


@pytest.fixture
def saved(tmp_path):
    data = write_colours(tmp_path / "data", train=3, test=2)
    return trained(data, tmp_path / "first", write_model(tmp_path, SAVES))


def renamed(source, target):
    for number, file in enumerate(sorted(source.glob("*/*.png"))):
        (target / file.parent.name).mkdir(parents=True, exist_ok=True)
        Image.open(file).save(target / file.parent.name / f"{source.name}{number}.bmp")
    return target


def test_a_renamed_copy_of_the_training_set_is_refused_or_left_out(saved, tmp_path):
    copy = renamed(tmp_path / "data/train", tmp_path / "copy")
    assert "was trained on every test picture" in refusal(*scoring(saved, copy))
    result = cli_json(*scoring(saved, renamed(tmp_path / "data/test", copy)))
    assert (result["samples"], result["total_samples"], result["partial"]) == (14, 35, True)
    assert "seen-left-out" in codes(result)


def test_an_unrelated_manifest_in_the_same_folder_is_unseen(tmp_path):
    data = write_colours(tmp_path / "data", a=4, b=4)
    for name in "ab":
        files = sorted(data.glob(f"{name}/*/*.png"))
        rows = (f"{f.relative_to(data)},{f.parent.name},{name}{f.stem[-1]}\n" for f in files)
        (data / f"{name}.csv").write_text("path,gold,subject\n" + "".join(rows))
    saved = trained(data / "a.csv", tmp_path / "first", write_model(tmp_path, SAVES))
    result = cli_json(*scoring(saved, data / "b.csv"))
    assert (result["samples"], result["partial"]) == (28, False)
    assert not codes(result) & {"trained-on-test", "may-have-seen-test", "trained-on-dataset"}


def test_further_training_adds_to_what_was_seen(saved, tmp_path):
    more = write_colours(tmp_path / "more", unused=5, train=2, test=1)
    shutil.rmtree(more / "unused")
    tuned = trained(more, tmp_path / "second", saved, "--train")
    for data in ("data", "more"):
        assert "every test picture" in refusal(
            *scoring(tuned, renamed(tmp_path / data / "train", tmp_path / f"{data}2"))
        )


def test_a_converted_model_keeps_what_it_has_seen(trained_cnn, drawn_faces, tmp_path):
    [saved] = trained_cnn.glob("jobs/*/model/model.toml")
    converted = affectbench.convert(saved, tmp_path / "net.onnx")
    result = affectbench.run("custom/emotion", converted, drawn_faces, False)
    own = cli_json("score", "custom/emotion", trained_cnn)
    assert (result.samples, result.partial) == (own["samples"], True)


def test_a_protocol_keeps_its_test_set_and_shows_the_score_without_copies(saved, tmp_path):
    for file in [*tmp_path.glob("data/test/*/*.png"), *tmp_path.glob("data/train/fear/*.png")]:
        name = {"anger": "angry", "happiness": "happy", "sadness": "sad"}.get(
            file.parent.name, file.parent.name
        )
        (folder := tmp_path / "fer2013/test" / name).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder / f"PrivateTest_{file.parts[-3]}{file.stem}.png")
    result = affectbench.run("standard/fer2013", saved, tmp_path / "fer2013", False)
    assert (result.samples, result.without_leaks.samples) == (17, 14)


def test_the_included_model_knows_its_training_pictures(fer2013, tmp_path):
    for part in ("train/*/Training", "test/*/PublicTest"):
        for number, file in enumerate(sorted(fer2013.glob(f"{part}_100*"))):
            (tmp_path / "mine" / file.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, tmp_path / "mine" / file.parent.name / f"{part[1]}{number}.jpg")
    assert "every test picture" in refusal(*scoring("compact-fer2013", tmp_path / "mine"))
