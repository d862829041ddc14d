"""No verb replaces a file that affectbench did not write, or that was changed since."""

from pathlib import Path

import micro_look_alikes
import pytest
from command_line import cli, refusal
from toy_models import write_model, write_subjects

import affectbench
from affectbench.cli import app

MINE = b"My own work.\n"
DATA = "custom/emotion --data data/manifest.csv"
MODEL = "--model mine.py:Perfect"
PREDICT = f"predict data/fear_0.png {MODEL} --detect none --out p"
# Each verb, and the files that it would write. True where --overwrite lets it.
WRITES = [
    *((f"report run --out a.{end}", f"a.{end}", True) for end in ("html", "md", "csv", "pdf")),
    *(("report run --out a.tex", name, True) for name in ("a.tex", "a-methods.tex")),
    ("report run --per-sample --out a.xlsx", "a.xlsx", True),
    (f"crops {DATA} --count 2 --out a.png", "a.png", True),
    *((PREDICT, f"p/{name}", True) for name in ("predictions.csv", "fear_0.annotated.png")),
    ("study study.toml", "README.md", True),
    ("study study.toml --out s", "s/study.json", False),
    ("demo --out d", "d/report.html", None),
    ("demo --out d", "d/faces/manifest.csv", False),
    *(("convert NETWORK --out a.onnx", f"a.{end}", None) for end in ("onnx", "toml", "seen")),
    ("pack run --out a.zip", "a.zip", True),
    ("submit challenge --out a.zip", "a.zip", True),
    (f"export {DATA} --test-only --out e", "e/test.csv", False),
    *((f"run {DATA} {MODEL} --out r", f"r/{name}", False) for name in ("run.json", "scores.json")),
    ("score custom/emotion run --out r", "r/run.json", False),
    ("fetch --from data --out f", "f/pose_detection.tflite", False),
    ("fetch yunet --from data --out f", "f/YUNET", False),
]
ONLY_READ = {"audit", "compare", "list", "show", "status", "verify"}


def contents():
    return {
        file: file.read_bytes()
        for file in Path().rglob("*")
        if file.is_file() and file.name != ".lock"
    }


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_subjects(tmp_path / "data")
    write_model(tmp_path, "")
    cli(*f"run {DATA} {MODEL} --out run".split())


def test_every_verb_is_tried():
    verbs = {command.name or command.callback.__name__ for command in app.registered_commands}
    assert verbs - ONLY_READ == {line.split()[0] for line, *_ in WRITES}


@pytest.mark.parametrize(("line", "name", "gives_way"), WRITES)
def test_a_users_file_is_refused_and_stays(line, name, gives_way, request):
    from affectbench.preprocess.yunet import WEIGHTS

    study = 'data = "data/manifest.csv"\nbenchmarks = ["custom/emotion"]\n'
    Path("study.toml").write_text(
        f'{study}report = "../../README.md"\nmodels = ["mine.py:Perfect"]'
    )
    if "NETWORK" in line:
        [saved] = request.getfixturevalue("trained_cnn").glob("jobs/*/model/model.toml")
        line = line.replace("NETWORK", str(saved))
    if "challenge" in line:
        micro_look_alikes.write_challenge(Path("clips"))
        cli(
            *[
                "run",
                "dfme/test-a",
                "--data",
                "clips",
                "--detect",
                "none",
                "--model",
                "majority",
                "--out",
                "challenge",
            ]
        )
    (file := Path(name.replace("YUNET", WEIGHTS.file_name))).parent.mkdir(
        parents=True, exist_ok=True
    )
    file.write_bytes(mine := b'{"mine": 1}' if name.endswith(".json") else MINE)
    before = contents()
    message = refusal(*line.split())
    assert any(why in message for why in ("exists", "not affectbench's", "not an empty folder"))
    assert ("--overwrite" in message) == (gives_way is not False)
    assert contents() == before
    if gives_way:
        cli(*line.split(), "--overwrite")
        assert file.read_bytes() != mine
        cli(*line.split())


def test_an_edited_file_beside_a_table_holds_back_all_of_them():
    cli("report", "run", "--out", "a.tex")
    cli("report", "run", "--out", "a.tex", "--spread", "interval")
    with Path("a-methods.tex").open("a") as file:
        file.write("My sentence.")
    before = contents()
    assert "a-methods.tex" in refusal("report", "run", "--out", "a.tex")
    assert contents() == before


@pytest.mark.parametrize(
    "name",
    ["data/manifest.csv", "answers.csv", "link.csv", "run/samples.parquet", "run/jobs/a.csv"],
)
def test_inputs_and_a_runs_files_are_never_replaced(name, tmp_path, monkeypatch):
    rows = Path("data/manifest.csv").read_text().splitlines()[1:]
    Path("answers.csv").write_text(
        "\n".join(["id,prediction", *(f"{r.split(',')[0]},fear" for r in rows)])
    )
    Path("link.csv").symlink_to("data/manifest.csv")
    cli(*f"score {DATA} answers.csv --out scored".split())
    before = contents()
    with monkeypatch.context() as patch:
        patch.chdir("data")
        words = "report", "../run", "../scored", "--per-sample", "--out", tmp_path / name
        assert "--overwrite" not in refusal(*words, "--overwrite")
    assert contents() == before
    cli("report", "run", "--out", "run/report.md")


def test_a_contact_sheet_replaces_no_picture_of_the_data():
    assert "is an input" in refusal(*f"crops {DATA} --out data/fear_0.png --overwrite".split())


def test_predict_keeps_earlier_tables_and_changes_nothing_for_a_broken_file():
    first = affectbench.predict("data/fear_0.png", "mine.py:Perfect", "p", detect="none")
    Path("fear_0.png").write_bytes(b"broken")
    before = contents()
    refusal(*PREDICT.replace("data/", "").split())
    assert contents() == before
    for name in ("anger_0", "anger_0", "sadness_0"):
        cli(*PREDICT.replace("fear_0", name).split())
    tables = {
        file.name: file.read_text().split("\n")[1].split(",")[0] for file in Path("p").glob("*.csv")
    }
    assert tables == {
        "predictions-1.csv": "data/fear_0.png",
        "predictions-2.csv": "data/anger_0.png",
        "predictions.csv": "data/sadness_0.png",
    }
    assert [row["prediction"] for row in first.rows()] == ["fear"]
