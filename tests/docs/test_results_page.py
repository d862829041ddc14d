"""`make results`: the study, the script that publishes it, and the two peers' networks."""

import io
import json
import runpy
import shutil

import look_alikes
import numpy as np
import polars as pl
import pytest
from doc_pages import DOCS, ROOT
from PIL import Image
from report_runs import answers, scored

import affectbench
from affectbench import InputError
from affectbench.runner.study_file import read_study

RESULTS = ROOT / "results"
SMALL_STUDY = """
data = "fer2013"
benchmarks = ["standard/fer2013", "gimefive/fer2013"]
[[runs]]
models = ["compact-fer2013", "lbp-linear"]
"""


@pytest.fixture
def script():
    return runpy.run_path(str(RESULTS / "publish.py"))


@pytest.fixture
def project(tmp_path):
    (tmp_path / "docs").mkdir()
    shutil.copy(DOCS / "results.md", tmp_path / "docs")
    (tmp_path / "study.toml").write_text(SMALL_STUDY)
    look_alikes.kaggle_folders(tmp_path / "fer2013")
    return tmp_path / "study.toml", tmp_path / "docs"


def test_the_page_has_a_row_for_each_run_of_the_study(script):
    block = script["BLOCK"].search((DOCS / "results.md").read_text(encoding="utf-8"))[0]
    sections = dict(zip(script["TITLES"], block.split("### ")[1:], strict=True))
    runs = read_study(RESULTS / "study.toml", None).runs
    for run, model in runs.items():
        name, _ = script["MODELS"][model]
        assert f"\n| {name} " in sections[run.benchmark.partition("@")[0]]
    assert sum(section.count("\n| ") - 2 for section in sections.values()) == len(runs)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"fer2013"', '"absent"', "absent does not exist"),
        ("lbp-linear", "majority", "Add majority"),
        ("standard/", "facial-r1/", "Add facial-r1/fer2013"),
        ("", "", "the official one 3,589"),
    ],
)
def test_what_cannot_be_published_leaves_the_manual_alone(script, project, old, new, said):
    project[0].write_text(SMALL_STUDY.replace(old, new))
    with pytest.raises(InputError, match=said):
        script["publish"](*project)
    assert (project[1] / "results.md").read_bytes() == (DOCS / "results.md").read_bytes()


@pytest.mark.slow
def test_publishing_replaces_only_its_block(script, project):
    script["REFUSED"].clear()  # The look-alike has other counts.
    script["publish"](*project)
    old, new = ((docs / "results.md").read_text(encoding="utf-8") for docs in (DOCS, project[1]))
    assert script["BLOCK"].sub("", new) == script["BLOCK"].sub("", old)
    _, seven, six = script["BLOCK"].search(new)[0].split("### ")
    for result in affectbench.study(project[0]).results:
        section = seven if result.benchmark.startswith("standard") else six
        [row] = (r for r in section.splitlines() if r.startswith(f"| {script['name'](result)} "))
        assert row.split(" | ")[1].startswith(f"{100 * result.value:.1f} [")
        assert ("†" in row) == (result.model == "compact-fer2013" and section is six)
    assert "On the 7 faces of PrivateTest alone" in six


@pytest.mark.slow
def test_the_pictures_are_drawn_by_the_product(tmp_path, yunet):
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on PATH")
    pictures = runpy.run_path(str(RESULTS / "pictures.py"))
    run = scored(tmp_path / "run", "FaceApi", answers(70))
    for picture in (pictures["predict"](tmp_path), pictures["report"]([run], tmp_path)):
        assert np.asarray(Image.open(io.BytesIO(picture))).std() > 5
    said = pl.read_csv(tmp_path / "out/predictions.csv")["prediction"]
    assert said.to_list() == list(pictures["GROUP"])


def test_the_curve_is_drawn_over_the_authors_as_far_as_the_run_has_come(tmp_path):
    draw, picture = runpy.run_path(str(RESULTS / "gimefive_curve.py"))["draw"], tmp_path / "c.png"
    (job := tmp_path / "jobs/fit-fold01-seed0").mkdir(parents=True)
    rows = [{"epoch": n, "train_loss": 1 / n, "score": 0.8 - abs(n - 7) / 50} for n in range(1, 11)]
    (job / "history.json").write_text(json.dumps(rows))
    record = {"protocol": {"benchmark": "gimefive/raf-db@1"}, "model": {"selection": "validation"}}
    (tmp_path / "run.json").write_text(json.dumps(record))
    with pytest.raises(SystemExit, match="--select oracle"):
        draw(tmp_path, picture)
    (tmp_path / "run.json").write_text(json.dumps(record).replace("validation", "oracle"))
    ours, so_far, theirs = draw(tmp_path, picture)
    assert ours == "Ours, best of 10 epochs: 80.00 at epoch 7"
    assert "best of 10 epochs: 79.7" in so_far
    assert theirs == "Theirs, best of 80 epochs: 86.51 at epoch 78"
    assert np.asarray(Image.open(picture)).std() > 5


@pytest.mark.parametrize("peer", ["MiniXception", "FaceApi"])
def test_a_peer_refuses_other_weights(peer, tmp_path):
    file = shutil.copy(RESULTS / "peers.py", tmp_path)
    peers = runpy.run_path(file)
    (tmp_path / "data").mkdir()
    for name in peers["SHA256"]:
        (tmp_path / "data" / name).write_text("<html>a download page</html>")
    with pytest.raises(InputError, match="is another file"):
        peers[peer]()


@pytest.mark.may_skip
@pytest.mark.parametrize(
    ("peer", "graph"), [("MiniXception", "mini_xception"), ("FaceApi", "face_api_expression")]
)
def test_a_peer_answers_as_its_onnx_conversion_does(peer, graph, real_data, fer2013):
    peers = runpy.run_path(str(RESULTS / "peers.py"))
    if not all((peers["DATA"] / name).is_file() for name in peers["SHA256"]):
        pytest.skip("The peers' weights are not in results/data")
    ours, theirs = (
        affectbench.run("standard/fer2013", model, fer2013, limit=200, audit=False).to_frame()
        for model in (peers[peer](), real_data / "models" / f"{graph}.toml")
    )
    assert ours["prediction"].equals(theirs["prediction"])
