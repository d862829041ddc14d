"""Choosing, printing and recording devices. Every card here is simulated."""

import json
import os
from functools import cache
from pathlib import Path

import onnxruntime
import pytest
import torch
from command_line import cli, cli_json, codes, refusal
from toy_models import write_colours, write_model, write_onnx

from affectbench import InputError
from affectbench.core.devices import visible_names
from affectbench.models.torch import classifier
from affectbench.runner import fingerprints
from affectbench.training import devices

PREDICT = "predict-fold01-seed0-shard1"
NETWORK = """
import torch
from affectbench import ImageSpec
from affectbench.extend_torch import TorchClassifier
class Mine(TorchClassifier):
    input = ImageSpec((4, 4))
    recipe = TorchClassifier.recipe.changed({"epochs": 1})
    def build(self, classes):
        torch.manual_seed(0)
        return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(48, classes))
class Ready(Mine):
    pretrained = True
    def __init__(self, **settings):
        super().__init__(**settings)
        self.use(self.build(7), CLASSES)
"""
TOLD = """
class Mine(Perfect):
    files, batch_size = (), 7
    def __init__(self, device="auto"):
        self.device = "cpu" if device == "auto" else device
    def predict(self, samples):
        self.calls = getattr(self, "calls", 0) + 1
        assert self.device != "cuda:1" or self.calls == 1
        return super().predict(samples)
"""


@pytest.fixture(autouse=True)
def _no_real_card(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", cache(lambda: 0))
    monkeypatch.setattr(torch.backends.mps, "is_available", cache(lambda: False))
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    for probe in ("_cuda_failure", "_lacks_cuda"):  # Without their memory of other tests.
        monkeypatch.setattr(devices, probe, getattr(devices, probe).__wrapped__)


@pytest.fixture
def cards(tmp_path, monkeypatch):
    def install(count):
        lines = "".join(f"echo 'GPU {n}: Toy (UUID: GPU-{n})'\n" for n in range(count))
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{lines}")
        (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    install(0)
    return install


@pytest.fixture
def run(tmp_path, cards):
    data = write_colours(tmp_path / "data", train=2, test=2)
    words = ("run", "custom/emotion", "--data", data, "--out", tmp_path / "out", "--no-audit")
    return lambda model, *more: (*words, "--model", model, *more)


def placements(result):
    return {
        job: [(one["device"], one["precision"]) for one in each]
        for job, each in result["devices"].items()
    }


def settling_on(monkeypatch, precision):
    monkeypatch.setattr(classifier, "fastest_training_precision", lambda *_, **__: precision)


def test_each_jobs_device_and_precision_is_printed_and_recorded(run, tmp_path):
    words = run(write_model(tmp_path, NETWORK), "--set", "training_precision=bf16")
    first = cli(*words, "--verbose")
    assert "fit-fold01-seed0 runs on cpu in bf16" in first.stderr
    assert f"{PREDICT} runs on cpu in fp32" in first.stderr
    assert "cpu in bf16 (1 job); cpu in fp32 (1 job)" in first.stdout
    expected = {"fit-fold01-seed0": [("cpu", "bf16")], PREDICT: [("cpu", "fp32")]}
    assert placements(cli_json(*words)) == expected
    assert placements(cli_json("score", "custom/emotion", tmp_path / "out")) == expected


def test_a_built_in_without_a_network_runs_on_the_cpu(run):
    assert placements(cli_json(*run("majority")))[PREDICT] == [("cpu", None)]


def test_a_job_that_moves_lists_each_device_that_did_work_and_keeps_its_fingerprints(run, tmp_path):
    model = write_model(tmp_path, TOLD)
    cli(*run(model, "--set", "device=cuda:1"), status=1)
    before = json.loads((tmp_path / "out/run.json").read_text())["fingerprints"]
    result = cli_json(*run(model, "--set", "device=mps"))
    assert placements(result) == {PREDICT: [("cuda:1", None), ("mps", None)]}
    assert before.items() < result["fingerprints"].items()


def test_a_device_property_that_raises_stops_no_run(run, tmp_path):
    source = "class Mine(Perfect):\n    device = property(lambda self: next(iter(())))"
    assert placements(cli_json(*run(write_model(tmp_path, source)))) == {PREDICT: [(None, None)]}


@pytest.fixture
def _old_driver(monkeypatch):
    ones = torch.ones

    def on_no_card(*shape, device=None, **options):
        if str(device).startswith("cuda"):
            raise RuntimeError("The NVIDIA driver on your system is too old.\nMore words.")
        return ones(*shape, device=device, **options)

    monkeypatch.setattr(torch.cuda, "device_count", cache(lambda: 1))
    monkeypatch.setattr(torch, "ones", on_no_card)


@pytest.mark.usefixtures("_old_driver")
def test_auto_passes_over_an_unusable_card_aloud_and_a_named_one_is_refused(run, tmp_path):
    model = write_model(tmp_path, NETWORK, "Ready")
    assert "driver on your system is too old" in refusal(*run(model, "--set", "device=cuda"))
    done = cli(*run(model), "--json")
    assert "The GPU is not used: PyTorch can't use cuda (The NVIDIA driver" in done.stderr
    result = json.loads(done.stdout)
    assert "gpu-unused" in codes(result)
    assert "too old" in result["devices"][PREDICT][0]["fallback"]


def test_a_torch_without_cuda_beside_a_card_is_named(run, tmp_path, cards, monkeypatch):
    cards(1)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    assert "built without CUDA" in cli(*run(write_model(tmp_path, NETWORK, "Ready"))).stderr


@pytest.mark.parametrize(
    ("inherited", "given", "expected"),
    [
        (None, ["cuda:0", "1", "GPU-1"], ["0", "1", "GPU-1"]),
        ("4, 6", ["1", "0"], ["6", "4"]),
        ("GPU-a,MIG-b", ["1", "GPU-a"], ["MIG-b", "GPU-a"]),
        (None, ["2"], "nvidia-smi lists 2 cards"),
        ("4,6", ["4"], "CUDA_VISIBLE_DEVICES=4,6 leaves 2 cards"),
        ("4,6", ["GPU-0"], "leaves 2 cards"),
        ("", ["0"], "leaves 0 cards"),
        ("-1", ["0"], "leaves 0 cards"),
        (None, ["mps"], "--set device=NAME"),
    ],
)
def test_devices_count_within_the_visible_cards(cards, monkeypatch, inherited, given, expected):
    cards(2)
    if inherited is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", inherited)
    if isinstance(expected, list):
        assert visible_names(given) == expected
    else:
        with pytest.raises(InputError, match=expected):
            visible_names(given)


def test_a_model_that_misses_its_card_is_refused_unless_it_was_told_to(run, tmp_path, cards):
    cards(1)
    words = run(write_model(tmp_path, TOLD), "--devices", "cuda:0")
    assert "gave Mine the card 0, and it would run on cpu" in refusal(*words)
    assert f"{PREDICT} runs on cpu" in cli(*words, "--set", "device=cpu").stderr


def test_a_model_that_only_predicts_moves_between_cards(run, tmp_path, monkeypatch):
    words, results = run(write_model(tmp_path, NETWORK, "Ready")), []
    for precision in ("bf16", "fp16"):
        settling_on(monkeypatch, precision)
        results.append(cli_json(*words))
    assert results[0]["fingerprints"] == results[1]["fingerprints"]
    assert "the model changed" in refusal(*words, "--set", "views=2")


def test_a_released_run_with_its_cards_precision_in_the_fingerprint_resumes(
    run, tmp_path, monkeypatch
):
    words = run(write_model(tmp_path, NETWORK, "Ready"))
    with monkeypatch.context() as released:
        settling_on(released, "fp16")
        released.setattr(fingerprints, "_on_any_card", lambda plan, accounts: accounts)
        first = cli_json(*words)
    file = Path(first["run"], "run.json")
    file.write_text(file.read_text().replace('"watched": true', '"watched": false'))
    settling_on(monkeypatch, "bf16")
    again = cli_json(*words)
    assert again["fingerprints"]["model"] != first["fingerprints"]["model"]
    assert again["metrics"] == first["metrics"]


def test_a_training_keeps_its_precision_and_says_how_to_go_on(run, tmp_path, monkeypatch):
    words = run(write_model(tmp_path, NETWORK))
    settling_on(monkeypatch, "fp32")
    cli(*words)
    settling_on(monkeypatch, "bf16")
    assert "add --set training_precision=fp32" in refusal(*words)
    cli(*words, "--set", "training_precision=fp32")


@pytest.fixture
def gpu_runtime(monkeypatch):
    """onnxruntime-gpu, whose CUDA provider `works`, `raises`, or `vanishes` from the session."""

    def install(behaviour):
        asked = []

        class Session(onnxruntime.InferenceSession):
            def __init__(self, model, options, providers, **more):
                asked.append(providers[0])
                self.on_card = providers != ["CPUExecutionProvider"]
                if self.on_card and behaviour == "raises":
                    raise RuntimeError("CUDA failure 101: invalid device ordinal")
                super().__init__(model, options, providers=["CPUExecutionProvider"], **more)

            def get_providers(self):
                card = ["CUDAExecutionProvider"] * (self.on_card and behaviour == "works")
                return [*card, "CPUExecutionProvider"]

        names = ["CUDAExecutionProvider", "CPUExecutionProvider"]
        monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: names)
        monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
        monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None, raising=False)
        return asked

    return install


def test_an_onnx_model_takes_a_device_that_is_no_part_of_its_identity(run, tmp_path, gpu_runtime):
    words = run(write_onnx(tmp_path))
    assert "install onnxruntime-gpu" in refusal(*words, "--set", "device=cuda")
    asked = gpu_runtime("works")
    first = cli_json(*words, "--set", "device=cuda:1")
    [(provider, options)] = asked
    assert (provider, options["device_id"], options["use_tf32"]) == (
        "CUDAExecutionProvider",
        "1",
        "0",
    )
    assert placements(first) == {PREDICT: [("cuda:1", "fp32")]}
    assert cli_json(*words, "--set", "device=cpu")["fingerprints"] == first["fingerprints"]
    assert placements(cli_json(*words, "--out", tmp_path / "auto"))[PREDICT] == [("cuda", "fp32")]


@pytest.mark.parametrize(("fault", "cause"), [("raises", "ordinal"), ("vanishes", "libraries did")])
def test_an_onnx_model_never_falls_to_the_cpu_silently(run, tmp_path, gpu_runtime, fault, cause):
    words = run(write_onnx(tmp_path))
    gpu_runtime(fault)
    assert cause in refusal(*words, "--set", "device=cuda")
    result = cli_json(*words)
    assert placements(result) == {PREDICT: [("cpu", "fp32")]}
    assert any(cause in note["message"] for note in result["notes"])


def test_the_runtimes_version_is_found_under_any_distribution_name(run, tmp_path, monkeypatch):
    from importlib import metadata

    found = metadata.Distribution.from_name

    def as_a_sibling(name):
        return found("onnxruntime-gpu" if name == "onnxruntime" else name)

    monkeypatch.setattr(metadata.Distribution, "from_name", as_a_sibling)
    cli(*run(write_onnx(tmp_path)))
    versions = json.loads((tmp_path / "out/run.json").read_text())["versions"]
    assert versions["onnxruntime"] == onnxruntime.__version__
