import json
import shlex

import pytest
from command_line import cli, cli_json, refusal
from study_files import fits, predictions, write_learner, write_study
from toy_models import CLASSES

import affectbench

pytestmark = pytest.mark.usefixtures("subjects")


def states(status):
    return {run["model"]: run["state"] for run in status["runs"]}


def test_a_study_runs_models_by_variants_by_seeds_into_one_report(tmp_path):
    runs = [{"variants": [{"shift": 0}, {"shift": 1}]}, {"models": ["majority"]}]
    done = cli_json("study", write_study(tmp_path, seeds=[0, 1], runs=runs, report="all.md"))
    accuracy = {r["model"]: r["metrics"]["accuracy"]["value"] for r in done["results"]}
    expected = {"Mine (shift=0)": 1, "Mine (shift=1)": 0, "majority": 1 / 7}
    assert accuracy == pytest.approx(expected)
    assert len(fits(tmp_path)) == 2 * 2 * 2
    assert done["report"] == str(tmp_path / "runs/study/all.md")
    assert "Mine (shift=1)" in (tmp_path / "runs/study/all.md").read_text().replace("\\", "")
    assert cli_json("status", tmp_path / "runs/study")["complete"]


def test_a_failed_job_stops_no_other_and_only_it_is_done_again(tmp_path):
    study = write_study(tmp_path, models=["missing.py:Gone", "mine.py:Mine", "majority"])
    (tmp_path / "raise-fit-fold01-seed0").touch()
    first = json.loads(cli("study", study, "--json", status=1).stdout)
    assert states(first["status"]) == {"Gone": "failed", "Mine": "failed", "majority": "done"}
    jobs = [job["state"] for job in first["status"]["runs"][1]["jobs"]]
    assert jobs == ["failed", "done", "waiting", "done"]
    shown = cli("status", tmp_path / "runs/study").stdout
    assert "fit-fold01-seed0: Training Mine raised MemoryError" in shown
    assert "missing.py does not exist" in shown
    page = (tmp_path / "runs/study/report.html").read_text()
    assert "Mine on custom/emotion@2" in page

    (tmp_path / "raise-fit-fold01-seed0").unlink()
    study = write_study(tmp_path, models=["mine.py:Mine", "majority"])
    [mine, majority] = cli_json("study", study, "--dry-run")
    assert mine["jobs"] == ["fit-fold01-seed0", "predict-fold01-seed0-shard1"]
    assert not majority["jobs"]
    assert cli_json("study", study)["status"]["complete"]
    assert fits(tmp_path) == ["fit-fold01-seed0", "fit-fold02-seed0", "fit-fold01-seed0"]


def test_a_dry_run_names_every_problem_and_writes_nothing(tmp_path):
    runs = [{"models": ["missing.py:Gone"]}, {"data": "nowhere"}, {"models": ["majority"]}]
    message = refusal("study", write_study(tmp_path, runs=runs), "--dry-run")
    assert "missing.py does not exist" in message
    assert "nowhere does not exist" in message
    assert "4 jobs to do" in cli("study", write_study(tmp_path), "--dry-run").stdout
    assert not (tmp_path / "runs").exists()
    assert not fits(tmp_path)


def test_the_command_of_a_result_repeats_that_run(tmp_path, monkeypatch):
    [result] = cli_json("study", write_study(tmp_path, tune={"shift": [1, 0]}, name="x"))["results"]
    monkeypatch.chdir(tmp_path)
    again = cli_json(*shlex.split(result["command"])[1:])
    assert again | {"run": str(tmp_path / again["run"])} == result
    assert len(fits(tmp_path)) == 4


def test_its_results_can_be_compared_from_another_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path / "data")
    study = write_study(tmp_path, models=["mine.py:Mine", "majority"])
    results = affectbench.study(study).results
    [pair] = affectbench.compare(results).pairs
    assert pair.metrics["accuracy"].difference == pytest.approx(6 / 7)
    assert results[0].to_frame().height == results[0].samples


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"seed": 1}, "Did you mean 'seeds'?"),
        ({"runs": [{"processes": 2}]}, "'processes' is no key at that place"),
        ({"models": "majority"}, "'models'"),
        ({"models": []}, "names no run"),
        ({"runs": [{}, {"folds": 3}]}, "Give each its own 'name'"),
        ({"benchmarks": ["custom/emotions"]}, "not a benchmark"),
        ({"tune": {"shift": [1]}}, "two values or more"),
        ({"report": "report.doc"}, ".html"),
        ({"judge": 3}, "'judge'"),
    ],
)
def test_a_wrong_study_file_is_refused(tmp_path, keys, said):
    assert said in refusal("study", write_study(tmp_path, **keys))
    assert not fits(tmp_path)


def test_a_study_file_from_windows_reads_the_same(tmp_path):
    study = write_study(tmp_path)
    clean = cli_json("study", study, "--dry-run")
    study.write_bytes(study.read_text().replace("\n", "\r\n").encode("utf-16"))
    assert cli_json("study", study, "--dry-run") == clean


@pytest.mark.parametrize("name", ["Mine", "Forgetful"])
def test_tuning_chooses_on_validation_data_in_each_fold(tmp_path, subjects, name):
    model = write_learner(tmp_path, name)
    run = ("run", "custom/emotion", "--model", model, "--data", subjects, "--folds", 2)
    result = cli_json(*run, "--tune", "shift=2,0,1", "--out", tmp_path / "out")
    assert result["metrics"]["accuracy"]["value"] == 1
    assert "Tuning chose shift=0 in 2 fits." in [note["message"] for note in result["notes"]]
    assert len(predictions(tmp_path / "out")) == 2
    assert "model changed" in refusal(*run, "--tune", "shift=2,0", "--out", tmp_path / "out")


def test_tuning_never_looks_at_the_test_set(tmp_path, subjects):
    """The test subject's labels are shifted by one, so that only they would favour shift=1."""
    rows = ["path,gold,split"]
    for subject, split in enumerate(("train", "validation", "test")):
        for index, label in enumerate(CLASSES):
            gold = CLASSES[(index + (split == "test")) % 7]
            rows.append(f"{label}_{subject}.png,{gold},{split}")
    subjects.write_text("\n".join(rows))
    run = ("run", "custom/emotion", "--model", write_learner(tmp_path), "--data", subjects)
    honest = cli_json(*run, "--tune", "shift=1,0", "--out", tmp_path / "a")
    oracle = cli_json(*run, "--tune", "shift=1,0", "--out", tmp_path / "b", "--select", "oracle")
    assert (honest["correct"], oracle["correct"], oracle["oracle"]) == (0, 7, True)
