"""A server can't be watched, so it is asked again before its stored replies are trusted."""

import random

import pytest
from command_line import cli, cli_json, refusal
from mock_server import Reply, judging, serving
from toy_models import CLASSES, shown_class, write_colours

from affectbench.clients.replies import has_changed
from affectbench.core.model import Answer


def test_other_weights_behind_one_name_are_refused(tmp_path):
    data = write_colours(tmp_path / "data", test=4)
    with serving(lambda request: shown_class(request.image)) as server:
        command = "run", "custom/emotion", "--data", data, "--model", "openai:m"
        command += "--base-url", server.url, "--out", tmp_path / "run"
        assert cli_json(*command)["correct"] == cli_json(*command)["correct"] == 28
        assert len(server.requests) == 28 + 16
        server.script = lambda request: "fear"
        assert "answers differently" in refusal(*command)
    assert cli_json("score", "custom/emotion", tmp_path / "run")["correct"] == 28


@pytest.mark.parametrize("noise", [0, 0.03, 0.3, 1])
def test_a_servers_own_variation_is_seldom_taken_for_a_change(noise):
    draw = random.Random(0)

    def ask(shifted=0):
        usual = (CLASSES[(n + (n < shifted)) % 7] for n in range(16))
        return [Answer(draw.choice(CLASSES) if draw.random() < noise else text) for text in usual]

    def refused(shifted):
        return sum(has_changed(ask(shifted), ask, lambda one: one.text) for _ in range(400)) / 400

    assert refused(0) <= 0.05 * bool(noise)
    assert noise > 0.1 or refused(8) > 0.95


@pytest.fixture
def judged(tmp_path):
    def command(server, count):
        rows = (f"{n},Reference {n}.,Answer {n}.\n" for n in range(count))
        (file := tmp_path / "texts.csv").write_text("id,reference,response\n" + "".join(rows))
        return (
            "score",
            "custom/reasoning",
            file,
            "--judge",
            "openai:j",
            "--judge-base-url",
            server.url,
        )

    return command


def test_a_swapped_judge_is_refused_until_its_verdicts_are_deleted(judged, tmp_path):
    with serving(judging({f"Answer {n}.": "8" for n in range(40)})) as server:
        cli(*judged(server, 20))
        assert cli_json(*judged(server, 30))["metrics"]["judge"]["value"] == 8
        server.script = judging({})
        [verdicts] = tmp_path.glob("cache/verdicts/*")
        assert f"delete {verdicts}" in refusal(*judged(server, 40))
        verdicts.unlink()
        assert cli_json(*judged(server, 40))["metrics"]["judge"]["value"] == 1


@pytest.mark.parametrize(
    "verdicts", [{"Answer 1.": Reply(503, "Busy")}, {f"Answer {n}.": "Fine." for n in range(3)}]
)
def test_an_outage_or_no_verdict_at_all_leaves_the_score_incomplete(judged, verdicts):
    with serving(judging(verdicts)) as server:
        assert "incomplete" in cli(*judged(server, 3), status=1).stderr
