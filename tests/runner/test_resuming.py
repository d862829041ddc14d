import functools
import json
import shutil
import signal
import subprocess

import pytest
from command_line import COMMAND, cli, cli_json, refusal
from toy_models import Counting, journal_rows, write_colour, write_colours, write_model

import affectbench
from affectbench import ModelOptions
from affectbench.runner.batch_check import CHECKED_SAMPLES

# It halts in its fifth batch and says so. Short sleeps, since any thread may get the signal.
HALTS = """
import os, time
class Mine(Perfect):
    calls = 0
    def predict(self, samples):
        self.calls += 1
        if self.calls == 5 and "HALT" in os.environ:
            print("halted", flush=True)
            for _ in range(600):
                time.sleep(0.05)
        return super().predict(samples)
"""


@pytest.fixture
def data(tmp_path):
    return write_colours(tmp_path / "data", train=1, test=6)


def run(model, data, out):
    return ("run", "custom/emotion", "--model", model, "--data", data, "--out", out)


def scores(result):
    return {key: value for key, value in result.items() if key not in ("command", "run", "cost")}


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_process_stopped_half_way_resumes_to_a_clean_run(data, tmp_path, monkeypatch, stop):
    model, out = write_model(tmp_path, HALTS), tmp_path / "out"
    command = [*COMMAND, *map(str, run(model, data, out)), "--batch-size", "5"]
    pipes = {"stderr": subprocess.PIPE, "text": True}
    with monkeypatch.context() as patch:
        patch.setenv("HALT", "1")
        # A test run in the background of a shell inherits an ignored SIGINT.
        default = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        first = subprocess.Popen(command, preexec_fn=default, **pipes)
    with first:
        assert "halted\n" in first.stderr
        assert "Another process is writing" in refusal(*run(model, data, out))
        first.send_signal(stop)
        assert first.wait() == (1 if stop == signal.SIGINT else -stop)
    assert len(journal_rows(out)) == 20
    assert "22 samples" in cli("score", "custom/emotion", out, status=1).stderr
    part = cli_json("score", "custom/emotion", out, "--partial")
    assert (part["samples"], part["partial"]) == (20, True)

    resumed = cli_json(*run(model, data, out))
    assert scores(resumed) == scores(cli_json(*run(model, data, tmp_path / "clean")))
    assert journal_rows(out) == journal_rows(tmp_path / "clean")
    assert len({row["id"] for row in journal_rows(out)}) == len(journal_rows(out)) == 42


@pytest.mark.parametrize(("bytes_lost", "asked"), [(0, 0), (1, 1), (40, 1), (10**6, 42)])
def test_only_missing_samples_are_predicted_again(data, tmp_path, bytes_lost, asked):
    out = tmp_path / "out"
    clean = affectbench.run("custom/emotion", Counting(), data, out)
    rows, [journal] = journal_rows(out), out.glob("jobs/*/predictions.jsonl")
    journal.write_bytes(journal.read_bytes()[: -bytes_lost or None])
    model, options = Counting(), ModelOptions(batch_size=3, workers=3)
    resumed = affectbench.run("custom/emotion", model, data, out, model_options=options)
    assert model.asked == (asked and asked + CHECKED_SAMPLES)
    assert journal_rows(out) == rows
    assert scores(resumed.to_json()) == scores(clean.to_json())


def test_a_damaged_row_is_named_and_its_remedy_works(data, tmp_path):
    command = run(write_model(tmp_path, "Mine = Counting"), data, tmp_path / "out")
    cli(*command)
    [journal] = tmp_path.glob("out/jobs/*/predictions.jsonl")
    lines = journal.read_text().splitlines(keepends=True)
    journal.write_text("".join([*lines[:2], lines[2][:30] + "\n", *lines[3:]]))
    assert "predictions.jsonl, row 3" in refusal(*command)
    journal.write_text("".join(lines[:2] + lines[3:]))
    assert cli_json(*command)["correct"] == 42


WITH_WEIGHTS = """
WEIGHTS = Path(__file__).with_name("weights.txt")
class Mine(Perfect):
    {declared}
    def __init__(self, scale=1):
        self.bias = float(WEIGHTS.read_text())
    def predict(self, samples):
        return np.array(super().predict(samples)) + self.bias
"""


def append(file, text):
    file.write_text(file.read_text() + text)


CHANGES = {
    "weights": lambda at: append(at / "weights.txt", "1"),
    "code": lambda at: append(at / "mine.py", "\n    output = None"),
    "pixels": lambda at: write_colour(at / "data/test/fear/fear_0.png", "fear", 255),
    "label": lambda at: shutil.move(at / "data/test/fear/fear_0.png", at / "data/test/anger"),
    "removed": lambda at: (at / "data/test/fear/fear_0.png").unlink(),
    "nothing": lambda at: None,
}


@pytest.mark.parametrize(
    ("declared", "change", "flags", "words"),
    [
        ("files = [WEIGHTS]", "weights", (), "the model changed (its weights"),
        ("", "weights", (), "weights.txt"),
        ("files = ()", "code", (), "the model changed"),
        ("files = ()", "nothing", ("--set", "scale=2"), "the model changed"),
        ("", "pixels", (), "the data changed"),
        ("", "label", (), "the data changed"),
        ("", "removed", (), "the data changed"),
        ("", "nothing", ("--limit", 5), "the protocol changed"),
        ("", "nothing", ("--split", "holdout"), "the protocol changed"),
    ],
)
def test_a_change_refuses_to_resume_and_loses_nothing(
    data, tmp_path, declared, change, flags, words
):
    (tmp_path / "weights.txt").write_text("0.")
    out = tmp_path / "out"
    command = run(write_model(tmp_path, WITH_WEIGHTS.format(declared=declared)), data, out)
    cli(*command)
    before = {file: file.read_bytes() for file in out.rglob("*.*") if file.name != ".lock"}
    CHANGES[change](tmp_path)
    assert words in refusal(*command, *flags)
    assert before == {file: file.read_bytes() for file in before}


def test_a_changed_base_class_in_another_file_refuses_to_resume(data, tmp_path):
    base = tmp_path / "base_of_mine.py"
    base.write_text("class Base:\n    files = ()\n")
    model = write_model(tmp_path, "from base_of_mine import *\nclass Mine(Base, Perfect): pass")
    cli(*run(model, data, tmp_path / "out"))
    append(base, "    flips = True\n")
    assert "the model changed" in refusal(*run(model, data, tmp_path / "out"))


def test_moved_data_and_other_scoring_rules_repeat_no_inference(data, tmp_path):
    first = affectbench.run("custom/emotion", Counting(), data, tmp_path / "out")
    model, moved = Counting(), shutil.move(data, tmp_path / "moved")
    scoring = affectbench.ScoringOptions(absent_classes="zero")
    again = affectbench.run("custom/emotion", model, moved, tmp_path / "out", scoring=scoring)
    assert model.asked == 0
    assert again.fingerprints["inference"] == first.fingerprints["inference"]
    assert again.fingerprints["scoring"] != first.fingerprints["scoring"]


def test_a_run_is_scored_again_without_model_or_data(data, tmp_path):
    out = tmp_path / "out"
    result = cli_json(*run(write_model(tmp_path, "Mine = Perfect"), data, out))
    shutil.rmtree(data)
    (tmp_path / "mine.py").unlink()
    assert cli_json("score", "custom/emotion", out) == result
    assert json.loads((out / "scores.json").read_text()) == result


def test_other_peoples_files_are_never_a_run_folder(data):
    assert "not a run folder" in refusal(*run("majority", data, data))
    assert sorted(entry.name for entry in data.iterdir()) == ["test", "train"]


@pytest.mark.parametrize(
    "answer",
    [
        {"answers": {"labels": {"scores": [1.0]}}},
        {"answers": {"lables": {"value": "anger"}}},
        {"scores": [0.1] * 9},
        {},
    ],
)
def test_a_line_that_does_not_fit_the_model_is_damaged(tmp_path, answer):
    rows = "".join(f"{n},{'fear' if n % 2 else 'anger'},0.4,0.6\n" for n in range(6))
    (tmp_path / "p.csv").write_text("id,gold,p_anger,p_fear\n" + rows)
    cli("score", "custom/emotion", tmp_path / "p.csv", "--out", tmp_path / "out")
    [journal] = tmp_path.glob("out/jobs/*/predictions.jsonl")
    lines = journal.read_text().splitlines()
    lines[3] = json.dumps({"id": "3", "seed": 0} | answer)
    journal.write_text("\n".join(lines) + "\n")
    assert "row 4: damaged" in refusal("score", "custom/emotion", tmp_path / "out")
