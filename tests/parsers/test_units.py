import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from affectbench.core.action_units import FACS_NAMES, format_units
from affectbench.parsers import find_parser

units = find_parser("default").units

READ = [
    ("AU12 and AU25", {12, 25}),
    ("au6, AU 12, AU-4, AU_07 and AU025", {4, 6, 7, 12, 25}),
    ("AU1+2+5B", {1, 2, 5}),
    ("AU12L and AU6B.", {6, 12}),
    ("AUs 6 and 12, also Action Unit 4.", {4, 6, 12}),
    ("Action units: 1, 4, and 15", {1, 4, 15}),
    ("Action Units (AUs): 1, 4", {1, 4}),
    ("1, 4, 25", {1, 4, 25}),
    ("AU12, 90% sure", {12}),
    ("AU12, 4 out of 5", {12}),
    ("1. AU6\n2. AU12\n4. Nothing else", {6, 12}),
    ("The cheek raiser and the lip corner puller are active.", {6, 12}),
    ("AU12 (cheek raiser)", {12}),
    ("The nose wrinkles (AU9).", {9}),
    ("AU6 is present but there is no AU12.", {6}),
    ("AU6 but not AU12", {6}),
    ("AU6, not AU12", {6}),
    ("AU6 (not AU7)", {6}),
    ("AU6 without AU12", {6}),
    ("AU14 rather than AU12", {14}),
    ("AU6 is present, AU12 is absent.", {6}),
    ("I see AU6, and AU12 is absent.", {6}),
    ("No AU4, AU12 is present.", {12}),
    ("AU4. AU6 (cheek raiser) and AU12 (lip corner puller) are not visible.", {4}),
    ("AU4 (present), AU6 (absent), AU7", {4, 7}),
    ("The brows are not lowered (AU4), and the lips part (AU25).", {25}),
    ("The eyes are not wide and the lip corners rise (AU12).", {12}),
    ("Not only AU6 but also AU12.", {6, 12}),
    ("AU12 is not strong.", {12}),
    ("AU1: no\nAU2: yes\nAU4: 0\nAU5: 1", {2, 5}),
    ("AU1 absent AU2 present", {2}),
    ("Is AU4 present? No. AU12? Yes.", {12}),
    ("AU4 may be there, with AU7. On a closer look, AU4 is absent.", {7}),
    ("Present: AU6, AU12\nAbsent: AU4, AU9", {6, 12}),
    ("**Not detected:**\n- AU4\n- AU9\n\n**Detected:**\n- AU12", {12}),
    ("### Absent units\n- AU4: brows are level\n- AU9\n\nThe smile is AU12.", {12}),
    ("- **AU4 (Brow Lowerer)**: Not present.\n- **AU12 (Lip Corner Puller)**: Clear.", {12}),
    ('{"AU1": false, "AU2": true, "AU4": 0, "AU6": 1}', {2, 6}),
    ('{"AU1": {"present": false}, "AU2": {"present": true}}', {2}),
    ('```json\n{"aus": [\n  6,\n  12\n], "absent": ["AU4"]}\n```', {6, 12}),
    ('{"present": [6, 12], "emotion": "happy", "aus": ["AU6", "AU12"]}', {6, 12}),
    ("| AU | Name | Seen |\n|-|-|-|\n| AU4 | Brow lowerer | No |\n| AU6 | Cheeks | Yes |", {6}),
    ("| AU | Seen |\n|-|-|\n| 4 | No |\n| 6 | Yes |", {6}),
    ("| AU4 | AU6 | AU12 |\n|---|---|---|\n| 0 | 1 | 1 |", {6, 12}),
    ("<think>AU4 or AU9.</think><answer>AU9</answer>", {9}),
    ("<think>Cheeks lift (AU6).</think><answer>hap", {6}),
    ("Example: <think>AU4.</think><answer>anger</answer>\n<think>AU12.</think>", {12}),
    ("Candidates: AU1, AU2, AU4.\nI see AU2.", {2}),
]


@pytest.mark.parametrize(("text", "expected"), READ)
def test_reads_the_units_that_are_asserted(text, expected):
    assert units(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "None.",
        "<answer>none</answer>",
        "No action units are active.",
        "I don't see any AUs.",
        '{"aus": []}',
        "no AU6 or AU12",
        "Neither AU6 nor AU12.",
        "No AU4, AU6, or AU12 is visible.",
        "AU12 is absent",
        "AU12 isn't there.",
    ],
)
def test_saying_that_there_are_none_is_an_answer(text):
    assert units(text) == frozenset()


@pytest.mark.parametrize(
    "text",
    [
        "",
        "She is happy.",
        "A plateau 12 metres high.",
        "AU123",
        "I can't help.",
        "AU",
        "<think>Cheeks lift (AU6) and",
    ],
)
def test_saying_nothing_of_units_is_no_answer(text):
    assert units(text) is None


@given(st.dictionaries(st.sampled_from(sorted(FACS_NAMES)), st.booleans(), min_size=1))
def test_every_layout_of_the_same_verdicts_reads_the_same(verdicts):
    present = {number for number, seen in verdicts.items() if seen}
    records = [{"au": f"AU{n}", "name": FACS_NAMES[n], "present": on} for n, on in verdicts.items()]
    for text in (
        format_units(present),
        json.dumps({f"AU{number}": seen for number, seen in verdicts.items()}, indent=2),
        json.dumps(records),
        json.dumps(records, indent=2),
        "\n".join(f"| AU{n} | {FACS_NAMES[n]} | {int(on)} |" for n, on in verdicts.items()),
        " ".join(
            f"The {FACS_NAMES[n]} is {'' if on else 'not '}seen." for n, on in verdicts.items()
        ),
    ):
        assert units(text) == present, text
