import json

from affectbench.core.emotions import BASIC_SEVEN, canonical
from affectbench.parsers import find_parser

# Model-labelled readings of the free-form answers, by line of the file, counted from 0.
LABELS = {52: "neutral", 53: "surprise", 55: "neutral", 64: "frustration"}
LABELS |= dict.fromkeys((60, 61, 62, 67, 70), "anger")
LABELS |= dict.fromkeys((63, 68), "disgust") | dict.fromkeys((65, 71), "surprise")
UNITS = {line: {4} for line in range(60, 72)} | {64: {4, 12}, 68: {4, 12}}


def records(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def test_the_strict_parser_returns_what_the_authors_code_does(real_data):
    strict = find_parser("facial-r1")
    cases = records(real_data / "answers" / "parser_cases.jsonl")
    assert len(cases) == 26
    for case in cases:
        text, first = case["text"], next(iter(case["r1_label_tokens"]), None)
        assert strict.label(text, BASIC_SEVEN) == (first if first in BASIC_SEVEN else None), text
        assert strict.label(text, case["r1_label_tokens"]) == first, text
        names = {name for name in case["r1_aus"] if not name.startswith("AU0")}
        assert strict.units(text) == ({int(name[2:]) for name in names} if text else None), text


def test_the_default_parser_reads_every_smolvlm_answer(real_data):
    default = find_parser("default")
    classes = [name for name in BASIC_SEVEN if name != "neutral"]
    answers = records(real_data / "answers" / "smolvlm.jsonl")
    assert len(answers) == 108
    for line, record in enumerate(answers):
        text = record["answer"]
        one_word = record["prompt_id"].startswith("closed")
        expected = canonical(text.split()[-1]) if one_word else LABELS.get(line)
        assert default.label(text, classes) == expected, text
        assert default.units(text) == UNITS.get(line), text
