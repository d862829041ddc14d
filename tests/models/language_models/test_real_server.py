"""Real small models, directly and behind `transformers serve`."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from command_line import cli_json, codes
from mock_server import free_port, stored_answers

pytestmark = [pytest.mark.slow, pytest.mark.may_skip]

SEEING, JUDGING = "HuggingFaceTB/SmolVLM-256M-Instruct", "HuggingFaceTB/SmolLM2-135M-Instruct"
NO_SPLITTING = {"chat_template_kwargs": {"processor_kwargs": {"do_image_splitting": False}}}
OFFLINE = ("HF_HUB_OFFLINE", "HF_HUB_DISABLE_UPDATE_CHECK", "HF_HUB_DISABLE_TELEMETRY")


def downloaded(name):
    from huggingface_hub import snapshot_download

    try:
        return snapshot_download(name, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    except Exception as error:
        pytest.skip(f"{name} can't be downloaded: {error}")


@contextmanager
def transformers_serve(model, log):
    port = free_port()
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", model]
    command += ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu"]
    with log.open("w") as stream:
        environment = os.environ | dict.fromkeys(OFFLINE, "1")
        server = subprocess.Popen(command, env=environment, stdout=stream, stderr=stream)
    try:
        deadline = time.monotonic() + 300
        while not listens(port):
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.5)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.terminate()
        try:
            server.wait(30)
        finally:
            server.kill()


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_smolvlm_answers_alike_directly_and_served(fer2013, tmp_path):
    model = downloaded(SEEING)
    run = ("run", "facial-r1/fer2013", "--data", fer2013, "--limit", 3, "--no-audit")
    # Given a list of emotions, it names the first for every face, which would agree for no reason.
    (tmp_path / "prompt.txt").write_text("Describe this face.")
    run += ("--prompt", tmp_path / "prompt.txt", "--set", "max_tokens=16")
    local = ("--model", f"hf:{model}", "--set", "image_splitting=false", "--set", "device=cpu")
    direct = cli_json(*run, *local, "--out", tmp_path / "direct")
    with transformers_serve(model, tmp_path / "server.log") as url:
        remote = ("--model", f"openai:{model}", "--base-url", url, "--workers", 1)
        remote += ("--extra-body", json.dumps(NO_SPLITTING))
        served = cli_json(*run, *remote, "--out", tmp_path / "served")
    ours, theirs = (
        {key: row["answer"] for key, row in stored_answers(tmp_path / name).items()}
        for name in ("direct", "served")
    )
    assert ours == theirs
    assert len(set(ours.values())) > 1
    assert direct["usage"] == served["usage"]
    assert direct["usage"]["prompt_tokens"] < 500, "a face that is split takes over 1,000 tokens"


def test_smolvlm_answers_alike_alone_and_in_batches(fer2013, tmp_path):
    (tmp_path / "prompt.txt").write_text("Describe this face.")
    run = ("run", "facial-r1/fer2013", "--data", fer2013, "--limit", 4, "--no-audit")
    run += ("--model", f"hf:{downloaded(SEEING)}", "--prompt", tmp_path / "prompt.txt")
    run += ("--set", "max_tokens=16", "--set", "image_splitting=false", "--set", "precision=fp32")
    for size in (1, 4):
        cli_json(*run, "--set", f"batch_size={size}", "--out", tmp_path / str(size))
    alone = stored_answers(tmp_path / "1")
    assert stored_answers(tmp_path / "4") == alone
    assert len({row["answer"] for row in alone.values()}) > 1


def test_a_tiny_judge_gives_verdicts_and_is_found_unfit(tmp_path):
    model, file = downloaded(JUDGING), tmp_path / "answers.csv"
    file.write_text(
        "id,reference,answer\n"
        "a,A wide smile shows joy.,The person smiles and is happy.\n"
        "b,Lowered brows show anger.,The eyes are wide with fear.\n"
    )
    with transformers_serve(model, tmp_path / "server.log") as url:
        judge = ("--judge", f"openai:{model}", "--judge-base-url", url)
        result = cli_json("score", "custom/reasoning", file, *judge)
    assert result["judge"]["verdicts"] >= 1
    assert "SmolLM2" in result["judge"]["served_by"][0]
    assert "judge-cannot-tell" in codes(result)
