"""`--model facial-r1` on a tiny random model, which learns to name colours."""

import json
import re
import subprocess
from collections import Counter

import psutil
import pytest
import torch
from command_line import COMMAND, cli, cli_json, codes, refusal
from mock_server import Reply, free_port, serving, stored_answers
from safetensors.torch import load_file
from slurm_cluster import wait_for
from tiny_language_model import EMOTIONS, save_tiny_smolvlm, write_speckles

from affectbench.suites.facial_r1 import method

FIT = "jobs/fit-fold01-seed0"
QUICK = {"max_tokens": 3, "supervised_rate": 0.01, "supervised_batch": 4}


@pytest.fixture
def run(tmp_path):
    data = write_speckles(tmp_path / "data")
    save_tiny_smolvlm(tmp_path / "tiny")

    def words(*flags, out="run", **settings):
        given = (f"--set={k}={v}" for k, v in {"base": tmp_path / "tiny", **settings}.items())
        places = ("--data", data, "--out", tmp_path / out)
        return "run", "custom/emotion", "--model", "facial-r1", *places, *flags, *given

    return words


@pytest.fixture
def percents(monkeypatch):
    """For each stage that was launched, how far each step had come by its trainer's log."""
    found, launch = [], method.launch

    def reading_the_log(folder, *rest):
        launch(folder, *rest)
        log = (folder / "trainer.log").read_text()
        found.append([*map(int, re.findall(r"Percent done: (\d+)", log))])

    monkeypatch.setattr(method, "launch", reading_the_log)
    return found


def teacher(request):
    """Right at the second try, but never for the number 0."""
    number, asked = request.image[0, 0, 0], request.body["messages"][0]["content"][1]["text"]
    assert f"The emotion is: {EMOTIONS[number % 3]}." in asked
    label = EMOTIONS[number % 3] if number and "was wrong" in asked else "calm"
    return f"<think> {label} </think> <answer>{label}</answer>"


def read(path):
    return json.loads(path.read_text())


def texts(folder):
    return {key: row["answer"] for key, row in stored_answers(folder).items()}


def test_all_three_stages(run, tmp_path):
    (prompt := tmp_path / "prompt.txt").write_text("<think> <answer>")
    settings = QUICK | {"stages": "synthesis,supervised,grpo", "synthesis_model": "openai:mock"}
    settings |= {"freeze": "true"}
    settings |= {"supervised_epochs": 8, "grpo_epochs": 1, "grpo_samples": 4, "grpo_generations": 2}
    with serving(teacher) as server:
        result = cli_json(*run("--prompt", prompt, "--base-url", server.url, **settings))
    asked = Counter(int(request.image[0, 0, 0]) for request in server.requests)
    assert asked == {0: 6} | dict.fromkeys(range(1, 24), 2)
    assert result["metrics"]["accuracy"]["value"] == 1
    fit = tmp_path / "run" / FIT
    assert len(read(fit / "model/synthesis.json")) == 23
    kept = {"adapter_config.json", "adapter_model.safetensors", "synthesis.json"}
    assert {file.name for file in (fit / "model").iterdir()} == {*kept, "model.toml", "model.seen"}
    assert not any(fit.glob("checkpoint*"))
    parts = {name.split(".")[3] for name in load_file(fit / "model/adapter_model.safetensors")}
    assert parts == {"connector", "text_model"}
    *supervised, grpo = read(fit / "history.json")
    scores = [row["score"] for row in supervised]
    assert [row["selected"] for row in supervised].index(True) == scores.index(max(scores))
    assert (grpo["epoch"], grpo["stage"], grpo["reward_before"]) == (9, "grpo", 0)
    other = ("--model", tmp_path / "run", "--out", tmp_path / "other")
    assert "trained with the prompt prompt.txt" in refusal(*run()[:2], *run()[4:6], *other)
    again = ("--model", tmp_path / "run", "--prompt", prompt, "--out", tmp_path / "again")
    cli(*run()[:2], *run()[4:6], *again)
    assert texts(tmp_path / "again") == texts(tmp_path / "run")
    ready = ("--model", f"hf:{tmp_path / 'tiny'}", "--set", f"adapter={fit / 'model'}")
    on_all = ("--split", "all", "--set", "max_tokens=1", "--out", tmp_path / "all")
    assert "seen-left-out" in codes(cli_json(*run()[:2], *run()[4:6], *ready, *on_all))


def test_synthesis_resumes_and_a_model_can_write_its_own_texts(run, tmp_path):
    flags = ("--prompt", "reasoning", "--select", "last")
    settings = {"stages": "synthesis", "max_tokens": 1}
    said = cli(*run(*flags, out="own", synthesis_samples=2, **settings)).stderr
    assert "kept a text for 0 of 2 samples" in said
    with serving(lambda r: Reply(404, "gone") if r.image[0, 0, 0] == 5 else teacher(r)) as server:
        words = run(*flags, "--base-url", server.url, synthesis_model="openai:mock", **settings)
        assert server.url in cli_json(*words, "--dry-run")["destination"]
        cli(*words, status=1)
        server.script = teacher
        cli(*words)
    assert len(server.requests) == 6 + 23 * 2 + 1
    assert len(read(tmp_path / "run" / FIT / "model/synthesis.json")) == 23


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"stages": "supervised", "grpo_epochs": 1}, "grpo_epochs has no effect"),
        ({"tuning": "full", "rank": 4}, "rank has no effect"),
        ({"stages": "synthesis"}, "--prompt reasoning"),
        ({"stages": "sft"}, "'supervised', 'grpo' or 'synthesis'"),
        ({"base_url": "http://me:word@127.0.0.1:1/v1"}, "--base-url"),
        ({"size": 12}, "a multiple of 8"),
        ({"base": "null"}, "--set base="),
    ],
)
def test_settings_that_cannot_work_are_refused(run, settings, said):
    assert said in refusal(*run(**settings))


@pytest.mark.slow
def test_a_killed_training_ends_its_trainer_and_resumes_to_the_same_weights(
    run, tmp_path, percents
):
    settings = QUICK | {"stages": "supervised", "supervised_epochs": 12}
    words, stage = run("--select", "last", **settings), tmp_path / "run" / FIT
    with subprocess.Popen([*COMMAND, *map(str, words)], stderr=subprocess.DEVNULL) as command:
        wait_for(lambda: any(stage.glob("*/*/latest.json")), 300)
        trainers = psutil.Process(command.pid).children()
        command.kill()
    wait_for(lambda: all(not p.is_running() or p.status() == "zombie" for p in trainers), 30)
    assert not any(stage.glob("*/*/losses.json"))
    cli(*words)
    cli(*run("--select", "last", out="whole", **settings))
    assert percents[0].count(1) == 1  # The first step was not taken again.
    resumed, whole = (tmp_path / name / FIT for name in ("run", "whole"))
    assert read(resumed / "history.json") == read(whole / "history.json")
    file = "model/adapter_model.safetensors"
    torch.testing.assert_close(load_file(resumed / file), load_file(whole / file))


@pytest.mark.slow
def test_full_tuning_and_grpo_in_two_processes_of_accelerate(run, tmp_path, monkeypatch, percents):
    """Two processes on the CPU stand in for the cards."""
    (config := tmp_path / "hf/accelerate/default_config.yaml").parent.mkdir(parents=True)
    config.write_text(
        "compute_environment: LOCAL_MACHINE\ndistributed_type: MULTI_GPU\nnum_processes: 2\n"
        f"main_process_ip: 127.0.0.1\nmain_process_port: {free_port()}\ngpu_ids: all\n"
    )
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setattr(method, "find_device", lambda name: torch.device("cpu"))
    (prompt := tmp_path / "prompt.txt").write_text("Emotion?")
    settings = QUICK | {"tuning": "full", "device": "cuda:all", "supervised_epochs": 1}
    settings |= {"grpo_epochs": 6, "grpo_rate": 0.003, "grpo_batch": 2}
    cli(*run("--prompt", prompt, **settings))
    assert percents[0] == [33, 66, 100]  # 24 samples, with 4 for each process.
    [grpo] = (row for row in read(tmp_path / "run" / FIT / "history.json") if "reward" in row)
    assert grpo["reward"] > grpo["reward_before"]
    assert (tmp_path / "run" / FIT / "model/model.safetensors").exists()
