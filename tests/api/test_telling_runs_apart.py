"""`list --runs`, `status` on nested runs, and what differs in `compare`."""

import os
from pathlib import Path

import pytest
from command_line import cli, cli_json, refusal
from report_runs import answers, csv_records, scored
from toy_models import write_model, write_subjects


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def runs():
    for day, (folder, right) in enumerate({"a": 60, "a/inner": 50, "b/c/d/e": 90}.items(), 1):
        run = scored(Path("runs", folder), f"right{right}", answers(right))
        os.utime(run / "run.json", (86_400 * day,) * 2)
    return Path("runs")


def test_runs_at_any_depth_are_listed_filtered_and_sorted(runs):
    def models(*words):
        return [row["model"] for row in cli_json("list", "--runs", runs, *words)]

    assert models() == ["right60", "right50", "right90"]
    assert models("--sort", "score") == ["right90", "right60", "right50"]
    assert models("--sort", "date") == ["right90", "right50", "right60"]
    assert models("CUSTOM inner") == ["right50"]
    row = cli("list", "--runs", runs).stdout.splitlines()[3].split()
    assert row[:2] + row[3:5] == ["runs/b/c/d/e", "right90", "Accuracy", "90.0"]
    assert "goes with --runs" in refusal("list", "--sort", "date")
    assert "is no folder" in refusal("list", "--runs", "absent")


def test_packs_and_unfinished_and_broken_runs_are_listed_too(runs):
    data = write_subjects(Path("faces").absolute())
    limited = "--model", write_model(Path(), "Mine = Perfect"), "--limit", 9
    cli("run", "custom/emotion", "--data", data, "--out", runs / "few", *limited)
    cli("pack", runs / "few", "--out", runs / "few.zip")
    (runs / "a/scores.json").unlink()
    (runs / "a/inner/run.json").write_text("{")
    (runs / "loop").symlink_to(runs.absolute())
    rows = {row["folder"]: row for row in cli_json("list", "--runs", runs)}
    assert {folder: row["marks"] for folder, row in rows.items()} == {
        "runs/a": ["unfinished"],
        "runs/a/inner": ["unreadable"],
        "runs/b/c/d/e": [],
        "runs/few": ["partial"],
        "runs/few.zip": ["partial"],
    }
    assert rows["runs/few"]["data"] == rows["runs/few.zip"]["data"] == "faces"


def test_status_and_report_leave_out_no_nested_run(runs):
    found = {run["folder"]: run["score"] for run in cli_json("status", runs)["runs"]}
    assert found == {
        "runs/a": "Accuracy 60.0",
        "runs/a/inner": "Accuracy 50.0",
        "runs/b/c/d/e": "Accuracy 90.0",
    }
    assert len({row["model"] for row in csv_records([runs], "a.csv")}) == 3


LEARNER = """
class Mine:
    classes = CLASSES
    validation_share = 0

    def __init__(self, rate=1):
        self.rate = rate

    def fit(self, train, validation, adapt, context):
        pass

    def predict(self, samples):
        return [CLASSES[0]] * len(samples)
"""


def test_compare_names_settings_code_training_labels_and_pictures():
    data, model = write_subjects(Path("faces").absolute()), write_model(Path(), LEARNER)
    header, *rows = data.read_text().splitlines()
    rows = [f"{row},{'test' if 'person0' in row else 'train'}" for row in rows]
    trained = next(row for row in rows if row.endswith("train") and ",fear" in row)

    def differences(out, rows, rate=1):
        data.write_text("\n".join([f"{header},split", *rows]))
        given = "--data", data, "--model", model, "--set", f"rate={rate}"
        cli("run", "custom/emotion", *given, "--out", out)
        return cli_json("compare", "first", out)["pairs"][0]["differences"]

    assert differences("first", rows) == {}
    assert differences("rate", rows, rate=2) == {"--set rate": ["1", "2"]}
    assert "--set rate    1 | 2" in cli("compare", "first", "rate").stdout
    relabelled = [row.replace(",fear", ",anger") if row == trained else row for row in rows]
    assert [*differences("labels", relabelled)] == ["training labels"]
    assert [*differences("fewer", [row for row in rows if row != trained])] == ["training pictures"]
    write_model(Path(), LEARNER + "# Edited.")
    assert [*differences("code", rows)] == ["the model's code"]


def test_two_prompts_are_told_apart_by_name():
    code = "class Mine:\n    output = 'text'\n    predict = lambda _, batch: ['fear'] * len(batch)"
    given = "--data", write_subjects(Path("faces").absolute()), "--model", write_model(Path(), code)
    for out, file in enumerate(["short.txt", "kind.txt", "kind.txt"]):
        Path(file).write_text(f"Prompt {out}: {{options}}")
        cli("run", "custom/emotion", *given, "--prompt", file, "--out", out)
    [pair] = cli_json("compare", 0, 1)["pairs"]
    names = ["Mine, prompt short.txt", "Mine, prompt kind.txt"]
    assert [pair["first"], pair["second"]] == names
    assert [*pair["differences"]] == ["prompt"]
    assert {row["model"] for row in csv_records(["0", "1"], "a.csv")} == {*names}
    assert cli_json("compare", 1, 2)["pairs"][0]["first"].startswith("Mine, prompt kind.txt (hash ")
