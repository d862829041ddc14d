"""What a user with a trainer of their own gets: conversations, rewards, and adapters back."""

import json
import subprocess
import sys

import datasets
import numpy as np
import peft
import pytest
import torch
import trl
from command_line import cli, cli_json, refusal
from mock_server import stored_answers
from tiny_language_model import EMOTIONS, save_tiny_smolvlm, speckled, split_of, write_speckles

import affectbench
from affectbench.models.torch.vision_language import load_hub_model

UNITS, ACCURACY, FORMAT = affectbench.rewards("facial-r1")


def test_the_rewards_equal_those_of_the_authors_code(real_data):
    lines = (real_data / "answers" / "parser_cases.jsonl").read_text().splitlines()
    cases = list(map(json.loads, lines))
    plain = [case["text"] for case in cases]
    for completions in (plain, [[{"role": "assistant", "content": text}] for text in plain]):
        given = {"completions": completions, "aus": [["AU6", "AU12"]] * 26, "prompts": None}
        assert UNITS(**given) == pytest.approx([c["r1_au_reward_gold_AU6_AU12"] for c in cases])
        assert FORMAT(**given) == [case["r1_format_reward"] for case in cases]


@pytest.mark.parametrize(
    ("text", "gold", "aus", "expected"),
    [
        ("<think>au6</think> <answer> fear </answer>", "fear", "AU6 AU12", (1 / 3, 1, 1)),
        ("<think></think><answer>fear</answer><answer>anger</answer>", "fear", [6], (-1, 0, 1)),
        (" fear\n", "fear", [], (0, 1, 0)),
        ("Fear", "fear", None, (0, 0, 0)),
        ("AU6", None, ["AU6"], (-1, 0.5, 0)),
    ],
)
def test_rewards_by_hand(text, gold, aus, expected):
    given = {"completions": [text], "gold": [gold], "aus": [aus]}
    assert [reward(**given)[0] for reward in (UNITS, ACCURACY, FORMAT)] == pytest.approx(expected)


def test_the_rewards_need_no_torch():
    code = "import affectbench, sys; affectbench.rewards('facial-r1'); exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_trl_trains_on_the_exported_conversations_as_they_are(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    data, out = write_speckles(tmp_path / "data"), tmp_path / "chat"
    (data.parent / "0.png").write_text("broken")
    export = ("export", "custom/emotion", "--data", data, "--format", "chat", "--out", out)
    assert "Drop --test-only" in refusal(*export, "--test-only")
    said = cli(*export, "--prompt", "reasoning").stdout
    assert "29 conversations" in said
    assert "face0" in said
    splits = datasets.load_dataset(str(out), cache_dir=str(tmp_path / "datasets"))
    assert {name: len(rows) for name, rows in splits.items()} == {"train": 23, "validation": 6}
    for name, rows in splits.items():
        for row in rows:
            [pixels] = map(np.array, row["images"])
            number = int(pixels[0, 0, 0])
            assert (pixels == speckled(number)).all()
            assert (split_of(number), row["gold"]) == (name, EMOTIONS[number % 3])
            given = {"completions": [row["completion"]], "gold": [row["gold"]]}
            assert ACCURACY(**given) == FORMAT(**given) == [1]
    save_tiny_smolvlm(tmp_path / "tiny")
    config = trl.SFTConfig(
        str(tmp_path / "trl"), max_steps=1, use_cpu=True, bf16=False, report_to="none"
    )
    trainer = trl.SFTTrainer(str(tmp_path / "tiny"), config, train_dataset=splits["train"])
    assert trainer.train().training_loss > 0


def save_adapter(network, folder, seed):
    torch.manual_seed(seed)
    config = peft.LoraConfig(target_modules="all-linear", init_lora_weights=False, lora_alpha=64)
    (adapted := peft.get_peft_model(network, config)).save_pretrained(folder)
    return adapted


def test_an_adapter_answers_as_the_merged_model_and_is_part_of_the_identity(tmp_path):
    base, merged, adapter = (tmp_path / name for name in ("base", "merged", "adapter"))
    save_tiny_smolvlm(merged)
    save_adapter(save_tiny_smolvlm(base), adapter, 1).merge_and_unload().save_pretrained(merged)
    run = ("run", "custom/emotion", "--data", write_speckles(tmp_path / "data"))

    def words(out, model, *flags):
        return *run, "--set", "max_tokens=4", "--out", tmp_path / out, "--model", model, *flags

    def texts(out, *rest):
        cli_json(*words(out, *rest))
        return {key: row["answer"] for key, row in stored_answers(tmp_path / out).items()}

    adapted = texts("a", f"hf:{base}", "--set", f"adapter={adapter}")
    assert adapted == texts("m", f"hf:{merged}") != texts("b", f"hf:{base}")
    moved = adapter.rename(tmp_path / "moved")
    assert texts("a", f"hf:{base}", "--set", f"adapter={moved}") == adapted
    save_adapter(save_tiny_smolvlm(base), moved, 2)
    assert "the model changed" in refusal(*words("a", f"hf:{base}", "--set", f"adapter={moved}"))
    for model in (moved, f"hf:{moved}"):
        assert f"--set adapter={moved}" in refusal(*words("c", model))


def test_another_models_adapter_is_refused(tmp_path):
    save_adapter(save_tiny_smolvlm(tmp_path / "other", layers=2), tmp_path / "adapter", 0)
    save_tiny_smolvlm(tmp_path / "base")
    with (
        pytest.raises(affectbench.InputError, match="made for another model"),
        pytest.warns(UserWarning, match="unexpected"),
    ):
        load_hub_model(str(tmp_path / "base"), adapter=tmp_path / "adapter")
    with pytest.raises(affectbench.InputError, match="is none"):
        load_hub_model(str(tmp_path / "base"), adapter=tmp_path / "base")
