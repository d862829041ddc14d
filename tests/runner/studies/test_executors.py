import json
import os
import signal
import subprocess
from contextlib import contextmanager
from functools import partial

import pytest
from command_line import COMMAND, cli, cli_json, refusal
from slurm_cluster import ask, wait_for
from study_files import fits, predictions, write_learner, write_study
from toy_models import Counting, Perfect, write_model

import affectbench
from affectbench.runner import plan
from affectbench.runner.run import Run

pytestmark = pytest.mark.usefixtures("subjects")


@contextmanager
def started(*words):
    # A test run in the background of a shell inherits an ignored SIGINT.
    default = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, *map(str, words)], preexec_fn=default, **pipes) as command:
        try:
            yield command
        finally:
            command.kill()


def job_states(folder):
    return [job["state"] for run in cli_json("status", folder)["runs"] for job in run["jobs"]]


def test_local_processes_give_the_same_predictions_each_on_its_device(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,3,4,5")
    study = write_study(tmp_path, models=["mine.py:Mine", "mine.py:Forgetful"], seeds=[0, 1])
    shown = cli("study", study, "--out", tmp_path / "local", "--devices", "1,cuda:3").stderr
    assert "runs on a device that the model does not name (CUDA_VISIBLE_DEVICES=5)" in shown
    assert set((tmp_path / "fits.log").read_text().split()[1::2]) == {"3", "5"}
    assert len(fits(tmp_path)) == 8
    cli("study", study, "--out", tmp_path / "here")
    assert predictions(tmp_path / "local") == predictions(tmp_path / "here")


def test_the_shards_of_a_test_set_are_jobs_that_share_one_fit(tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "SHARD_SIZE", 5)
    [run] = cli_json("study", write_study(tmp_path))["status"]["runs"]
    assert len(run["jobs"]) == 2 + 2 * 3
    assert len(fits(tmp_path)) == 2


def test_a_process_that_dies_costs_only_its_job(tmp_path, subjects):
    (tmp_path / "die-fit-fold01-seed0").touch()
    run = ("run", "custom/emotion", "--model", write_learner(tmp_path), "--data", subjects)
    run += ("--folds", 2, "--out", tmp_path / "out")
    assert "lack of memory" in cli(*run, "--processes", 1, status=1).stderr
    assert job_states(tmp_path / "out") == ["failed", "done", "waiting", "done"]
    assert json.loads((tmp_path / "out/run.json").read_text())["status"] == "incomplete"
    (tmp_path / "die-fit-fold01-seed0").unlink()
    assert cli_json(*run)["correct"] == 28


def test_a_process_that_dies_is_noticed_although_its_model_forked(tmp_path, subjects):
    source = """
    import os, time
    class Mine(Perfect):
        def predict(self, samples):
            if os.fork():
                os.kill(os.getpid(), 9)
            time.sleep(60)
            Path(__file__).with_name("outlived").touch()
            os._exit(0)
    """
    run = ("run", "custom/emotion", "--model", write_model(tmp_path, source), "--data", subjects)
    assert "lack of memory" in cli(*run, "--out", tmp_path / "o", "--processes", 1, status=1).stderr
    assert not (tmp_path / "outlived").exists()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopping_a_study_stops_its_processes(tmp_path, stop):
    study, out = write_study(tmp_path, processes=1), tmp_path / "runs/study"
    (tmp_path / "hold").touch()
    with started("study", study) as first:
        wait_for(lambda: fits(tmp_path))
        assert job_states(out) == ["running", "waiting", "waiting", "waiting"]
        assert "Another process is writing" in refusal("study", study)
        first.send_signal(stop)
        message = first.communicate()[1]
    assert "Traceback" not in message
    assert ("Interrupted" in message) == (stop == signal.SIGINT)
    assert job_states(out) == ["waiting"] * 4
    (tmp_path / "hold").unlink()
    assert cli_json("study", study, "--executor", "in-process")["status"]["complete"]


def test_a_job_refuses_a_model_that_was_edited_while_it_waited(tmp_path):
    study = write_study(tmp_path, processes=1, models=["mine.py:Mine", "mine.py:Forgetful"])
    (tmp_path / "hold").touch()
    with started("study", study) as running:
        wait_for(lambda: fits(tmp_path))
        with (tmp_path / "mine.py").open("a") as file:
            file.write("# edited\n")
        (tmp_path / "hold").unlink()
        assert "the model changed" in running.communicate()[0]
    assert running.returncode == 1


def test_only_the_processes_that_do_the_jobs_build_the_model(tmp_path, subjects):
    source = """
    import os
    class Mine(Perfect):
        def __init__(self):
            with Path(__file__).with_name("built.log").open("a") as log:
                print(os.getpid(), file=log)
        def predict(self, samples):
            return np.roll(super().predict(samples), int(os.environ.get("SHIFT", 0)), axis=1)
    """
    run = ("run", "custom/emotion", "--model", write_model(tmp_path, source), "--data", subjects)
    run += ("--out", tmp_path / "out", "--processes", 1)
    assert cli_json(*run)["correct"] == 28
    [builder] = (tmp_path / "built.log").read_text().split()
    assert int(builder) != os.getpid()

    record = (tmp_path / "out/run.json").read_bytes()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHIFT", "1")
        assert "answers differently" in refusal(*run)
    assert (tmp_path / "out/run.json").read_bytes() == record
    assert str(os.getpid()) not in (tmp_path / "built.log").read_text().split()


def test_a_run_that_another_command_began_after_the_checks_is_refused(tmp_path, monkeypatch):
    data, out, prepare = tmp_path / "data", tmp_path / "out", Run.prepare

    def overtaken(run, loader):
        prepared = prepare(run, loader)
        monkeypatch.undo()
        affectbench.run("custom/emotion", Counting(), data, out)
        return prepared

    monkeypatch.setattr(Run, "prepare", overtaken)
    with pytest.raises(affectbench.InputError, match="Another process has written"):
        affectbench.run("custom/emotion", Perfect(), data, out)


def test_wrong_executor_options_are_refused(tmp_path, subjects):
    study = write_study(tmp_path)
    assert "local only" in refusal("study", study, "--executor", "slurm", "--devices", "0")
    assert "1 or more" in refusal("study", study, "--processes", 0)
    local = affectbench.ExecutorOptions(processes=2)
    with pytest.raises(affectbench.InputError, match=r"FILE\.py:Class"):
        affectbench.run("custom/emotion", Perfect(), subjects, tmp_path / "out", executor=local)


def running_jobs():
    return ask("squeue", "--array", "--noheader", "--states=running", "--format=%i")


@pytest.mark.slow
@pytest.mark.usefixtures("slurm")
def test_on_slurm_a_cancelled_job_is_redone_and_a_preempted_one_requeued(tmp_path):
    study = write_study(tmp_path, executor="slurm", threads=1)
    (tmp_path / "hold").touch()
    with started("study", study, "--out", tmp_path / "slurm") as running:
        wait_for(lambda: len(fits(tmp_path)) == 2)
        cancelled, preempted = running_jobs()
        ask("scancel", cancelled)
        ask("scancel", "--signal=USR2", preempted)
        wait_for(lambda: ask("squeue", "-rh", "--format=%i %T") == [preempted, "PENDING"])
        (tmp_path / "hold").unlink()
        # Slurm holds a requeued job back for two minutes.
        ask("scontrol", "update", f"jobid={preempted}", "starttime=now")
        message = running.communicate()[1]
    assert running.returncode == 0, message
    assert "Slurm ended 1 of the jobs early" in message
    assert len(fits(tmp_path)) == 4
    assert not list((tmp_path / "slurm").rglob("*.pkl"))
    cli("study", study, "--out", tmp_path / "here", "--executor", "in-process")
    assert predictions(tmp_path / "slurm") == predictions(tmp_path / "here")


@pytest.mark.slow
@pytest.mark.usefixtures("slurm")
def test_on_slurm_without_requeueing_an_interrupted_job_is_submitted_again(tmp_path):
    slurm = {"array_size": 1, "additional_parameters": {"no-requeue": True}}
    study = write_study(tmp_path, slurm=slurm, threads=1, limit=1)
    (tmp_path / "hold").touch()
    with started("study", study) as running:
        wait_for(lambda: fits(tmp_path))
        ask("scancel", "--signal=USR2", *running_jobs())
        wait_for(lambda: len(fits(tmp_path)) == 2 or running.poll() is not None)
        (tmp_path / "hold").unlink()
        message = running.communicate()[1]
    assert running.returncode == 0, message
    assert any("disabled" in log.read_text() for log in tmp_path.rglob("*.out"))


@pytest.mark.slow
@pytest.mark.usefixtures("slurm")
def test_slurm_mistakes_are_explained_and_ctrl_c_cancels_the_jobs(tmp_path):
    study = write_study(tmp_path)
    assert "partition" in refusal("study", study, "--slurm", "queue=main")
    assert "Slurm refused" in cli("study", study, "--slurm", "partition=none", status=1).stderr
    (tmp_path / "hold").touch()
    with started("study", study, "--executor", "slurm") as running:
        wait_for(lambda: fits(tmp_path))
        running.send_signal(signal.SIGINT)
        assert running.wait() == 1
    assert wait_for(lambda: not running_jobs(), 30)
