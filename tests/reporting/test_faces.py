import base64
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
from command_line import cli, cli_json, refusal
from report_runs import Page, answers, page, scored

import affectbench
from affectbench.media.images import ImageFile, decode_image
from affectbench.store.run_folder import RunFolder
from affectbench.synthetic import write_faces


def test_no_face_unless_asked(leaky, tmp_path):
    assert not page([leaky.run], tmp_path / "r.html").faces


def test_faces_are_the_surest_mistakes_and_the_leaked_pairs(leaky, tmp_path):
    found = page([leaky.run], tmp_path / "r.html", faces=True)
    run = RunFolder(Path(leaky.run)).read()
    rows = (
        run.samples.join(run.predictions.rename({"scores:labels": "scores"}), on="id")
        .drop_nulls("scores")
        .iter_rows(named=True)
    )
    wrong = {
        row["id"]: max(row["scores"])
        for row in rows
        if run.record.model.classes[np.argmax(row["scores"])] != row["gold"]
    }
    shown = [image["alt"] for image in found.faces]
    assert len(wrong) > 3
    assert shown[:-6] == [*sorted(wrong, key=wrong.get, reverse=True), "s04/sadness_0.png"]
    assert dict(zip(shown[-6::2], shown[-5::2], strict=True)) == {
        f"s05/{name}_0.png": f"s01/{name}_0.png" for name in ("anger", "fear", "neutral")
    }
    for image in (image for image in found.faces if image["alt"] != "s04/sadness_0.png"):
        pixels = decode_image(base64.b64decode(image["src"].partition(",")[2]), "").astype(int)
        assert np.abs(pixels - ImageFile(tmp_path / "faces" / image["alt"]).load()).mean() < 5


def test_beyond_the_cap_every_cell_keeps_some_faces(drawn_faces, tmp_path, monkeypatch):
    class Angry:
        classes = ("anger", "fear")

        def predict(self, samples):
            return ["anger"] * len(samples)

    result = affectbench.run("custom/emotion", Angry, drawn_faces, tmp_path / "run")
    assert len(page([result.run], tmp_path / "r.html", faces=True).faces) == 120
    monkeypatch.setattr("affectbench.reporting.faces.MOST_PICTURES", 12)
    found = page([result.run], tmp_path / "r.html", faces=True)
    assert "Angry got 120 samples wrong. This file has pictures of 12," in found.text
    gold = Counter(Path(image["alt"]).stem.partition("_")[0] for image in found.faces)
    assert list(gold.values()) == [2] * 6


def test_every_leaked_pair_is_shown_once_for_all_runs(tmp_path):
    for part in ("train", "test"):
        write_faces(tmp_path / part, subjects=2, takes=1)
    rows = (
        f"{file.relative_to(tmp_path)},{file.stem[:-2]},{file.parts[-3]}"
        for file in sorted(tmp_path.glob("*/*/*.png"))
    )
    (data := tmp_path / "all.csv").write_text("\n".join(["path,gold,split", *rows]))
    runs = [affectbench.run("custom/emotion", "majority", data, tmp_path / n) for n in "ab"]
    found = page(runs, tmp_path / "r.html", faces=True)
    assert "14 of 14 leaked images, each beside its copy in training." in found.text
    assert sum(image["alt"].startswith("train/") for image in found.faces) == 14


def test_moved_data_is_named_and_the_report_is_still_written(leaky, tmp_path):
    (tmp_path / "faces").rename(tmp_path / "elsewhere")
    said = cli("report", leaky.run, "--out", tmp_path / "r.html", "--faces").stdout
    found = Page(tmp_path / "r.html")
    assert f"its data can't be read at {tmp_path / 'faces'}" in " ".join(said.split())
    assert "its data can't be read at manifest.csv" in found.text
    assert not found.faces


def test_changed_images_are_not_shown(leaky, tmp_path):
    shutil.copy(tmp_path / "faces/s02/fear_0.png", tmp_path / "faces/s04/fear_0.png")
    found = page([leaky.run], tmp_path / "r.html", faces=True)
    assert "has changed since the run" in found.text
    assert not found.faces


def test_a_run_without_data_says_so(tmp_path):
    run = scored(tmp_path / "run", "m", answers(70))
    (warning,) = cli_json("report", run, "--out", tmp_path / "r.html", "--faces")["warnings"]
    assert warning["code"] == "faces-unavailable"
    assert "--data" in warning["message"]
    assert "Drop --faces" in refusal("report", run, "--out", tmp_path / "r.md", "--faces")


def test_each_run_filters_by_its_own_values_of_a_column(tmp_path):
    data, runs = write_faces(tmp_path / "faces", 2, 1), []
    ids = [line.split(",")[0] for line in data.read_text().splitlines()[1:]]
    for name, words in (("x", ("ok", "mid")), ("y", ("poor", "fine"))):
        rows = {"id": ids, "prediction": ["anger"] * 14, "quality": [*words] * 7}
        runs.append(affectbench.score("custom/emotion", rows, data, tmp_path / name, name=name).run)
    affectbench.report(runs, tmp_path / "r.html", faces=True)
    html = (tmp_path / "r.html").read_text()
    assert all(word in html for word in ("quality, in y", "poor", "mid"))
