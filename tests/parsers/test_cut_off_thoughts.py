"""A reply that breaks off while the model is still thinking is no answer."""

import json

import pytest
from command_line import cli_json

WHOLE = "<think>Lip corners fall (AU15).</think><answer>sadness</answer>"
CUT = "<think>Lip corners fall (AU15). It could be sad, but let me check before I"


def scored(folder, benchmark, gold, *flags):
    rows = [{"id": name, **gold, "answer": text} for name, text in (("a", WHOLE), ("b", CUT))]
    (folder / "p.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return cli_json("score", benchmark, folder / "p.jsonl", *flags)


@pytest.mark.parametrize(
    ("benchmark", "gold", "metric", "value"),
    [
        ("custom/emotion", {"gold": "sadness"}, "accuracy", 1 / 2),
        ("custom/au", {"aus": "15"}, "au_f1", 2 / 3),
        ("custom/reasoning", {"reference": WHOLE}, "rouge_l", 1 / 2),
    ],
)
def test_it_counts_as_wrong_and_is_tallied(tmp_path, benchmark, gold, metric, value):
    result = scored(tmp_path, benchmark, gold)
    assert result["metrics"][metric]["value"] == pytest.approx(value)
    assert result["failures"]["unparsed"] == 1


def test_the_authors_parser_still_reads_it(tmp_path):
    result = scored(tmp_path, "custom/au", {"aus": "15"}, "--parser", "facial-r1")
    assert result["metrics"]["au_f1"]["value"] == 1
