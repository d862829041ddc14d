"""Slurm is stood in for: its commands are scripts, and its jobs run in this process."""

import os
import sys

import pytest
from command_line import cli, cli_json, refusal
from study_files import write_study

from affectbench.runner import slurm
from affectbench.runner.run import Run

pytestmark = pytest.mark.usefixtures("subjects")


@pytest.fixture
def commands(tmp_path, monkeypatch):
    def write(**scripts):
        for name, script in scripts.items():
            (folder / name).write_text(f"#!/bin/sh\n{script}\n")
            (folder / name).chmod(0o755)

    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(slurm, "_SECONDS_BETWEEN_LOOKS", (0.01, 0.01))
    idle = dict.fromkeys(("squeue", "srun", "sacct", "scontrol"), "")
    write(**idle, sbatch="echo Submitted batch job 7", scancel=f"touch {tmp_path}/cancelled")
    return write


@pytest.fixture
def arrays(commands, monkeypatch):
    """Jobs are done in this process as they are submitted. The list holds each array's size."""
    sizes = []

    def submit(executor, array, logs):
        sizes.append(len(array))
        for job in array:
            job()
        executor._queued = [str(number) for number in range(len(array))]
        return executor._queued

    monkeypatch.setattr(slurm.SlurmExecutor, "_submit", submit)
    return sizes


def test_a_lasting_squeue_failure_ends_the_wait_and_cancels_nothing(
    tmp_path, commands, monkeypatch
):
    commands(squeue="echo Unable to contact slurm controller >&2; exit 1")
    monkeypatch.setattr(slurm, "SECONDS_WITHOUT_SQUEUE", 0.1)
    message = cli("study", write_study(tmp_path), "--executor", "slurm", status=1).stderr
    assert message.count("Unable to contact") == 2
    assert "The jobs go on" in message
    assert not (tmp_path / "cancelled").exists()


@pytest.mark.usefixtures("arrays")
def test_jobs_that_reply_need_no_squeue(tmp_path, commands):
    commands(squeue="exit 1")
    assert cli_json("study", write_study(tmp_path), "--executor", "slurm")["status"]["complete"]


def test_no_array_is_larger_than_asked(tmp_path, arrays):
    study = write_study(tmp_path, seeds=[0, 1])
    assert cli_json("study", study, "--slurm", "array_size=3")["status"]["complete"]
    assert arrays == [1, 3, 1, 3, 1]
    assert "whole number from 1" in refusal("study", study, "--slurm", "array_size=0")


@pytest.mark.usefixtures("commands")
def test_a_job_that_always_vanishes_is_given_up(tmp_path):
    shown = cli("study", write_study(tmp_path), "--executor", "slurm", status=1).stdout
    assert "Slurm ended it early 3 times" in shown


def test_interruptions_that_are_not_requeued_count_as_no_attempts(tmp_path, arrays, monkeypatch):
    do = slurm._Job.__call__

    def interrupted_five_times(job):
        if job.interruptions == 5:
            return do(job)
        job.reply.parent.mkdir(parents=True, exist_ok=True)
        with pytest.raises(SystemExit):
            job.checkpoint()
        return None

    monkeypatch.setenv("SUBMITIT_EXECUTOR", "slurm")
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setattr(os, "_exit", sys.exit)
    monkeypatch.setattr(slurm._Job, "__call__", interrupted_five_times)
    assert cli_json("study", write_study(tmp_path), "--executor", "slurm")["status"]["complete"]
    assert len(arrays) == 3 * 6


def test_a_run_is_finished_although_its_last_job_brought_no_findings(tmp_path, arrays, monkeypatch):
    """Two last jobs may each see the other as unfinished."""
    note = Run._note_if_finished

    def do(run, jobs, loader):
        monkeypatch.setattr(Run, "_note_if_finished", (lambda run: None) if jobs else note)
        return whole(run, jobs, loader)

    whole = Run.do
    monkeypatch.setattr(Run, "do", do)
    assert cli_json("study", write_study(tmp_path), "--executor", "slurm")["status"]["complete"]
    assert arrays == [1, 2, 2, 1]
