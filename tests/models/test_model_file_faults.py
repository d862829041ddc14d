"""A model file gives the weights that it names, or a refusal that leads on."""

import pytest
import torch
from command_line import cli_json, refusal
from PIL import Image

TOML = 'kind = "%s"\nmodel = "net.py:make"\npath = "%s"\nclasses = ["anger", "fear"]\n'
NET = "from torch import nn\nmake = nn.Sequential(nn.Flatten(), nn.Linear(3, 2))"


@pytest.fixture
def run(tmp_path):
    for name, colour in (("anger", "red"), ("fear", "lime")):
        (tmp_path / "data" / name).mkdir(parents=True)
        Image.new("RGB", (8, 8), colour).save(tmp_path / "data" / name / "a.png")
    words = ("run", "custom/emotion", "--data", tmp_path / "data", "--model")
    return lambda model, out="run": (*words, tmp_path / model, "--out", tmp_path / out)


def test_a_key_chooses_among_a_checkpoints_weights(run, tmp_path):
    (tmp_path / "net.py").write_text(NET)
    signs = {"state_dict": -1, "state_dict_ema": 1}
    sets = {k: {"1.weight": s * torch.eye(2, 3), "1.bias": torch.ones(2)} for k, s in signs.items()}
    torch.save(sets, tmp_path / "w.pt")

    def with_key(key, out):
        text = TOML % ("torch", "w.pt") + f'key = "{key}"\n[input]\nsize = [1, 1]'
        (tmp_path / "m.toml").write_text(text)
        return run("m.toml", out)

    assert [cli_json(*with_key(key, key))["correct"] for key in signs] == [0, 2]
    assert "the model changed" in refusal(*with_key("state_dict_ema", "state_dict"))
    assert "state_dict, state_dict_ema" in refusal(*with_key("ema", "other"))


@pytest.mark.parametrize("model", ["net.h5", "m.toml"])
def test_a_keras_file_is_sent_to_onnx_or_a_class(run, tmp_path, model):
    (tmp_path / "net.h5").write_bytes(b"\x89HDF")
    (tmp_path / "m.toml").write_text(TOML % ("keras", "net.h5"))
    assert "Export it to ONNX" in refusal(*run(model))


@pytest.mark.parametrize("line", ["a = " + "[" * 5000 + "]" * 5000, "a." * 1500 + "a = 1"], ids=len)
def test_a_deeply_nested_model_file_is_refused(run, tmp_path, line):
    (tmp_path / "m.toml").write_text(TOML % ("onnx", "m.toml") + f"[settings]\n{line}")
    assert "m.toml is nested" in refusal(*run("m.toml"))
