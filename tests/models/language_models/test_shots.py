"""`--shots`, and the replies that examples and training data give for a prompt."""

import base64
import io
import shutil

import numpy as np
import pytest
from command_line import cli, cli_json, refusal
from mock_server import dead_url, serving, stored_answers
from PIL import Image
from tiny_language_model import EMOTIONS, save_tiny_smolvlm, speckled, split_of, write_speckles

from affectbench.benchmarks.prompts import Prompt
from affectbench.core.action_units import Units
from affectbench.core.records import Target


@pytest.fixture
def run(tmp_path):
    data = write_speckles(tmp_path / "data")

    def words(url, *flags, out="run"):
        model = ("--model", "openai:mock", "--base-url", url)
        return "run", "custom/emotion", "--data", data, *model, "--out", tmp_path / out, *flags

    return words


def examples_in(request):
    """Each one's number, question and reply."""
    *turns, last = request.body["messages"]
    assert [m["role"] for m in (*turns, last)] == ["user", "assistant"] * (len(turns) // 2) + [
        "user"
    ]
    found = []
    for asked, replied in zip(turns[::2], turns[1::2], strict=True):
        picture, question = asked["content"]
        file = io.BytesIO(base64.b64decode(picture["image_url"]["url"].partition(",")[2]))
        assert question == last["content"][1]
        found.append((int(np.array(Image.open(file))[0, 0, 0]), replied["content"][0]["text"]))
    return tuple(found)


def test_shots_are_seeded_training_samples_of_all_classes_and_recorded(run):
    with serving(lambda request: "fear") as server:
        result = cli_json(*run(server.url, "--shots", 4, "--option-orders", 2))
        [shots] = {*map(examples_in, server.requests)}
        assert len(server.requests) == 12
        assert "the model changed" in refusal(*run(server.url, "--shots", 3))
        cli(*run(server.url, "--shots", 4, out="again"))
        assert examples_in(server.requests[-1]) == shots
        cli(*run(server.url, "--shots", 4, "--seeds", 1, out="other"))
        assert examples_in(server.requests[-1]) != shots
    assert all(split_of(n) == "train" and reply == EMOTIONS[n % 3] for n, reply in shots)
    assert {reply for _, reply in shots[:3]} == set(EMOTIONS)
    assert (
        result["choices"]["shots"] == f"4, with seed 0: {', '.join(f'face{n}' for n, _ in shots)}"
    )


def test_no_copy_of_a_test_picture_is_a_shot(run, tmp_path):
    data = tmp_path / "data"
    shutil.copy(data / "30.png", data / "0.png")
    Image.fromarray(speckled(31)[:, ::-1]).save(data / "1.png")
    (data / "2.png").write_text("broken")
    with serving(lambda request: "fear") as server:
        assert "has 21" in refusal(*run(server.url, "--shots", 22))
        cli(*run(server.url, "--shots", 21))
        assert {number for number, _ in examples_in(server.requests[0])} == set(range(3, 24))
        Image.fromarray(speckled(99)).save(data / "3.png")
        assert "changed" in refusal(*run(server.url, "--shots", 21))


def test_a_dry_run_counts_them_and_a_model_that_would_ignore_them_is_refused(run, tmp_path):
    dry = run(dead_url(), "--shots", 4, "--dry-run")
    assert (cli_json(*dry)["shots"], cli_json(*dry)["requests"]) == (4, 6)
    assert "4 training examples" in cli(*dry).stdout
    (own := tmp_path / "own.py").write_text(
        "class Own:\n  output = 'text'\n  def predict(self, s): return ['fear'] * len(s)"
    )
    for model in ("majority", f"{own}:Own"):
        assert "takes_examples" in refusal(*dry[:4], "--model", model, *dry[8:])


def test_a_local_model_reads_them(run, tmp_path):
    save_tiny_smolvlm(tmp_path / "tiny")
    (prompt := tmp_path / "prompt.txt").write_text("Emotion?")
    local = (*run("")[:4], "--model", f"hf:{tmp_path / 'tiny'}", "--prompt", prompt)
    local += ("--set", "max_tokens=1", "--set", "batch_size=4", "--set", "size=8")
    # A question is `user`, one picture token in three marks, a word, `<end>` and `assistant`.
    for shots, tokens in ((0, 8), (2, 8 + 2 * 10)):
        cli(*local, "--shots", shots, "--out", (out := tmp_path / f"{shots}"))
        assert {row["prompt_tokens"] for row in stored_answers(out).values()} == {tokens}


@pytest.mark.parametrize(("text", "refused"), [("{option}", True), ('{"a": "{options}"}', False)])
def test_an_unknown_placeholder_is_refused(run, tmp_path, text, refused):
    (prompt := tmp_path / "prompt.txt").write_text(text)
    words = run(dead_url(), "--prompt", prompt, "--dry-run")
    if refused:
        assert "{option}, which is no placeholder" in refusal(*words)
    else:
        assert cli_json(*words)["prompt"] == '{"a": "anger, fear, happiness"}'


SMILE, TAGS = Units(frozenset({6, 12, 43})), "<think> <answer>"


@pytest.mark.parametrize(
    ("template", "target", "reply"),
    [
        ("{options}", Target("fear", SMILE, "Wide eyes."), "fear"),
        ("{units}", Target(None, SMILE), "AU6 AU12"),
        ("{units}", Target(None, Units(frozenset())), "none"),
        ("in <answer>", Target("fear"), "<answer>fear</answer>"),
        (TAGS, Target("fear"), "<think></think>\n<answer>fear</answer>"),
        (TAGS, Target(None, SMILE), "<think>cheek raiser (AU6), lip corner puller (AU12)</think>"),
        (TAGS, Target("fear", SMILE, "Eyes."), "<think>Eyes.</think>\n<answer>fear</answer>"),
        (TAGS, Target("fear", None, "<think>As is.</think>"), "<think>As is.</think>"),
        (TAGS, Target(), ""),
    ],
)
def test_a_reply_has_the_form_that_the_prompt_asks_for(template, target, reply):
    assert Prompt("", template, EMOTIONS, (6, 12), False).reference(target).reply == reply
