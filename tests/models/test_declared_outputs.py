"""Scores that are not what the model declares."""

import json

import pytest
from command_line import cli, cli_json, codes, refusal
from toy_models import forget_digests, journal_rows, write_colours, write_model

VALUES = {
    "probabilities": "np.array(super().predict(samples))",
    "log-softmax": "np.log(np.array(super().predict(samples)) + 1e-6)",
    "logits": "9 * np.array(super().predict(samples))",
}


def commands(tmp_path, declared, given):
    """The words of `run` and of `predict`."""
    source = f"""
    class Mine(Perfect):
        output = "{declared}"

        def predict(self, samples):
            return {VALUES[given]}
    """
    data = write_colours(tmp_path / "data", test=2)
    model = ("--model", write_model(tmp_path, source), "--out", tmp_path / "out")
    return ("run", "custom/emotion", "--data", data, *model), ("predict", data, *model)


@pytest.mark.parametrize("given", ["log-softmax", "logits"])
def test_logits_declared_as_probabilities_are_refused(tmp_path, given):
    for command in commands(tmp_path, "probabilities", given):
        assert 'declare output = "logits"' in refusal(*command)
    assert not journal_rows(tmp_path / "out")


@pytest.mark.parametrize("given", VALUES)
def test_only_probabilities_declared_as_logits_get_a_warning(tmp_path, given):
    run, predict = commands(tmp_path, "logits", given)
    wrong = given == "probabilities"
    assert ("not-logits" in codes(cli_json(*run))) == wrong
    assert cli(*predict).stderr.count("look like probabilities") == wrong


@pytest.mark.parametrize(("scale", "shift"), [(9, 0), (9, -10)])
def test_a_stored_run_with_such_values_counts_them_as_plain_scores(tmp_path, scale, shift):
    run, _ = commands(tmp_path, "probabilities", "probabilities")
    assert "not-probabilities" not in codes(cli_json(*run))
    rows = journal_rows(tmp_path / "out")
    for row in rows:
        row["answers"]["labels"]["scores"] = [scale * one + shift for one in row.pop("scores")]
    forget_digests(tmp_path / "out")
    [journal] = tmp_path.glob("out/jobs/*/predictions.jsonl")
    journal.write_text("".join(json.dumps(row) + "\n" for row in rows))
    result = cli_json("score", "custom/emotion", tmp_path / "out")
    assert (result["correct"], "ece" in result["metrics"]) == (14, False)
    assert "not-probabilities" in codes(result)


@pytest.mark.parametrize("scores", ["1.004,0", "7.5,-2", "-0.1,-2.4"])
def test_a_confidently_wrong_predictions_file_is_scored(tmp_path, scores):
    rows = [f"{number},sad,{scores}" for number in range(9)]
    (tmp_path / "p.csv").write_text("\n".join(["id,gold,happy,sad", *rows, "9,happy,0,1"]))
    words = "score", "custom/emotion", tmp_path / "p.csv"
    if scores != "1.004,0":  # These could as well be distances.
        assert "--column scores=" in refusal(*words)
        words += "--column", "scores=*"
    result = cli_json(*words)
    assert result["correct"] == 0
    assert result["metrics"].get("ece", {"value": 1})["value"] == 1
