"""`pack` and `verify`, and edits to a finished run."""

import hashlib
import io
import json
import shutil
import zipfile
from pathlib import Path

import polars as pl
import pytest
from command_line import cli, cli_json, error_code, refusal
from look_alikes import kaggle_folders
from released import replay
from report_runs import answers, csv_records, scored
from toy_models import write_model, write_subjects

import affectbench
from affectbench.store import packs, run_folder

ANSWERS = "jobs/imported/predictions.jsonl"


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def packed(tmp_path):
    cli("pack", scored(tmp_path / "mine", "mine", answers(76)), "--out", "mine.zip")
    return Path("mine.zip")


def members(file):
    with zipfile.ZipFile(file) as pack:
        return {name: pack.read(name) for name in pack.namelist()}


def rewrite(file, name, change, *, digests=False):
    """With `digests`, as someone would who knows the format."""
    held = members(file)
    held[name] = change(held[name])
    if digests:
        record = json.loads(held["run.json"])
        record["digests"][name][1] = hashlib.sha256(held[name]).hexdigest()[:32]
        held["run.json"] = json.dumps(record)
    with zipfile.ZipFile(file, "w") as pack:
        for member, content in held.items():
            pack.writestr(member, content)


def one_answer(content):
    return content.replace(b'"anger"', b'"fear"', 1)


def in_json(change):
    def changed(content):
        change(value := json.loads(content))
        return json.dumps(value)

    return changed


def test_a_pack_verifies_without_its_run_and_says_what_it_has_not_shown(packed):
    shutil.rmtree("mine")
    done = cli_json("verify", packed)
    assert done["result"]["correct"] == 76
    assert done["sha256"] == hashlib.sha256(packed.read_bytes()).hexdigest()
    assert "100 answers" in done["shown"][0]
    assert "--data checks that" in done["not_shown"][0]
    assert "Not shown  That the named model gave" in cli("verify", packed).stdout


def test_one_run_gives_one_file_and_a_word_on_terms(packed):
    assert "terms of their own" in " ".join(cli("pack", "mine", "--out", "b.zip").stdout.split())
    assert Path("b.zip").read_bytes() == packed.read_bytes()


def test_one_changed_answer_fails(packed):
    rewrite(packed, ANSWERS, one_answer)
    for verb in (["verify"], ["compare", "mine"], ["report", "--out", "a.md"]):
        assert f"{ANSWERS} has been edited" in refusal(*verb, packed)
    rewrite(packed, ANSWERS, bytes, digests=True)
    assert "metrics.accuracy.value is given as 0.76, and is 0.75" in refusal("verify", packed)


@pytest.mark.parametrize(
    "change",
    [
        lambda scores: scores["metrics"]["uf1"].update(value=0.9),
        lambda scores: scores["metrics"]["uf1"].update(value="0.9"),
        lambda scores: scores["metrics"]["accuracy"].update(interval=[0.75, 0.77]),
        lambda scores: scores["per_class"]["fear"].update(recall=1),
        lambda scores: scores.update(metrics={}),
        lambda scores: scores.update(model="another"),
    ],
)
def test_a_changed_score_fails(packed, change):
    rewrite(packed, "scores.json", in_json(change))
    assert "don't follow from its answers" in refusal("verify", packed)


def test_a_damaged_or_oversized_file_is_refused(packed, monkeypatch):
    whole = packed.read_bytes()
    for content in (whole[:-40], whole[:100] + bytes(20) + whole[120:], b""):
        packed.write_bytes(content)
        assert error_code("verify", packed) == "damaged"
    for name, change in {"scores.json": lambda _: b"[]", "run.json": lambda _: b"{}"}.items():
        packed.write_bytes(whole)
        rewrite(packed, name, change)
        assert error_code("verify", packed) == "damaged"
    packed.write_bytes(whole)
    for module, limit in ((run_folder, "SHEET_CELLS"), (packs, "TABLE_BYTES")):
        with monkeypatch.context() as patch:
            patch.setattr(module, limit, 100)
            assert error_code("verify", packed) == "over-limit"
    assert "is no pack" in refusal("verify", "mine")


ON_FER2013 = "run", "fer2013", "--model", "majority", "--data", "fer", "--out", "run"


@pytest.fixture
def on_fer2013():
    kaggle_folders(Path("fer"))
    cli(*ON_FER2013)
    return Path("run")


def test_the_protocol_is_that_of_the_installed_benchmark(on_fer2013):
    cli("pack", on_fer2013, "--out", "a.zip")
    done = cli_json("verify", "a.zip", "--data", "fer")
    assert "those of the installed standard/fer2013" in done["shown"][1]
    assert "whole test set" in " ".join(done["shown"])
    assert "these very pictures" in done["shown"][-1]
    assert "the official one 3,589" in done["not_shown"][0]
    record = json.loads((file := on_fer2013 / "run.json").read_text())
    record["protocol"]["headline"] = "uf1"
    file.write_text(json.dumps(record))
    cli("pack", on_fer2013, "--out", "a.zip")
    assert "differs from the installed standard/fer2013@1 in headline" in refusal("verify", "a.zip")


def test_the_data_shows_samples_that_were_left_out(on_fer2013):
    cli("pack", on_fer2013, "--out", "a.zip")
    picture = next(Path("fer").rglob("PrivateTest_*"))
    shutil.copy(picture, picture.with_stem("PrivateTest_99999"))
    assert "lacks 1 of the" in refusal("verify", "a.zip", "--data", "fer")


def test_the_data_shows_other_gold():
    data = write_subjects(Path("own").absolute())
    cli("run", "custom/emotion", "--model", "majority", "--data", data, "--out", "b", "--folds", 2)
    cli("pack", "b", "--out", "b.zip")
    assert "folds and groups are those" in str(cli_json("verify", "b.zip", "--data", data)["shown"])
    data.write_text(data.read_text().replace(",fear", ",anger", 1))
    assert "the gold differs for fear_" in refusal("verify", "b.zip", "--data", data)


@pytest.mark.parametrize("absolute", [True, False])
def test_it_holds_no_path_secret_or_unused_metadata(tmp_path, absolute):
    home = (tmp_path if absolute else Path()) / "Jo Private"
    data = write_subjects(home / "faces")
    table = pl.read_csv(data).with_columns(diagnosis=pl.lit("confidential"), site=pl.lit("north"))
    table.with_columns(path=f"{data.parent.absolute()}/" + pl.col("path")).write_csv(data)
    (home / "faces/fear_0.png").write_bytes(b"broken")
    (home / "w.txt").write_text("weights")
    code = "class Mine(Perfect):\n    def __init__(self, api_key, weights): pass"
    settings = "--set", "api_key=hunter2hunter2", "--set", f"weights={home}/w.txt"
    given = "--model", write_model(home, code), "--data", data, "--out", home / "run"
    result = cli_json("run", "custom/emotion", *given, *settings, "--by", "site")
    cli("pack", home / "run", "--out", "a.zip")
    held = members("a.zip")
    assert sorted(held) == [ANSWERS, "run.json", "samples.parquet", "scores.json"]
    held["samples.parquet"] = pl.read_parquet(held["samples.parquet"]).write_csv().encode()
    text = b"".join(held.values()).decode()
    words = ("Private", tmp_path.name, "hunter2", "confidential")
    assert [line for line in text.splitlines() if any(word in line for word in words)] == []
    checked = cli_json("verify", "a.zip", "--data", data)["result"]
    assert (checked["metrics"], checked["slices"]) == (result["metrics"], result["slices"])


def test_a_folder_of_packs_is_a_leaderboard(packed, tmp_path):
    cli("pack", scored(tmp_path / "other", "other", answers(90)), "--out", "packs/other.zip")
    shutil.copy(packed, "packs")
    shutil.make_archive("packs/unrelated", "zip", "mine/jobs")
    rows = [row for row in csv_records(["packs"], "a.csv") if row["metric"] == "accuracy"]
    assert [(row["model"], row["value"]) for row in rows] == [("other", "0.9"), ("mine", "0.76")]
    cli("report", "packs", "--out", "a.html")
    from_packs = cli_json("compare", packed, "packs/other.zip")["pairs"]
    assert from_packs == cli_json("compare", "mine", "other")["pairs"]
    assert cli_json("score", "custom/emotion", packed)["correct"] == 76


def test_each_kind_of_released_run_is_packed_and_verified():
    runs = sorted(replay.RELEASES[-1].glob("runs/*/scores.json"))
    assert len(runs) > 5
    for scores in runs:
        stored, file = json.loads(scores.read_text()), f"{scores.parent.name}.zip"
        affectbench.pack(scores.parent, file)
        value = stored["metrics"][stored["headline"]]["value"]
        assert affectbench.verify(file).result.value == pytest.approx(value)
        assert json.loads(members(file)["run.json"])["versions"]["affectbench"] == "0.1.0"


def test_edited_answers_are_refused_and_repeating_the_run_does_not_pass_them(on_fer2013):
    scoring = "score", "fer2013", on_fer2013
    before = cli_json(*scoring)["correct"]
    [journal] = on_fer2013.glob("jobs/*/predictions.jsonl")
    journal.write_bytes(journal.read_bytes().replace(b"\n", b"\r\n"))
    assert cli_json(*scoring)["correct"] == before
    first, *rest = journal.read_text().splitlines(keepends=True)
    edited = json.loads(first) | {"answers": {"labels": {"value": "disgust"}}}
    journal.write_text("".join([json.dumps(edited), "\n", *rest]))
    for words in (scoring, ("pack", on_fer2013, "--out", "a.zip"), ON_FER2013):
        assert "predictions.jsonl has been edited" in refusal(*words)
    journal.write_text(journal.read_text().rstrip())  # An editor may drop the last line's end.
    for words in ((*scoring, "--partial"), ON_FER2013):
        assert "predictions.jsonl has been edited" in refusal(*words)
    journal.write_text("".join(rest))
    assert cli_json(*ON_FER2013)["correct"] == before
    journal.unlink()
    assert cli_json(*ON_FER2013)["correct"] == before

    samples = on_fer2013 / "samples.parquet"
    pl.read_parquet(io.BytesIO(samples.read_bytes())).head(3).write_parquet(samples)
    assert "samples.parquet has been edited" in refusal(*scoring)
    assert cli_json(*ON_FER2013)["correct"] == before


def test_an_edited_run_without_digests_is_not_packed(packed):
    record, journal = Path("mine/run.json"), Path("mine", ANSWERS)
    record.write_text(in_json(lambda held: held.pop("digests"))(record.read_bytes()))
    journal.write_bytes(one_answer(journal.read_bytes()))
    assert "is given as 0.76, and is 0.75" in refusal("pack", "mine", "--out", packed)
