"""Looping output, at sizes that a quadratic parser would take many minutes to read."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from affectbench.core.emotions import BASIC_SEVEN
from affectbench.parsers import find_parser
from affectbench.parsers.sections import reasoning

PIECES = [
    "<think>",
    "</think>",
    "<answer>",
    "</answer>",
    "AU",
    "AUs",
    "12",
    "007",
    "²",
    "٣",
    "+",
    ",",
    ".",
    ":",
    "|",
    "-",
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    "**",
    "no",
    "not",
    "is",
    "or",
    "answer",
    "happy",
    "fear",
    "example",
]


@pytest.mark.parametrize("name", ["default", "facial-r1"])
@pytest.mark.parametrize("piece", ["<think>", "<answer>", "7", " ", "a"])
def test_a_megabyte_of_one_piece_names_nothing(name, piece):
    text = "AU" + piece * (1_000_000 // len(piece))
    assert find_parser(name).label(text, BASIC_SEVEN) is None
    assert not find_parser(name).units(text)


@pytest.mark.parametrize(
    ("piece", "label", "units"),
    [
        ("happy ", "happiness", None),
        ("not happy, ", None, None),
        ("AU12, ", None, {12}),
        ("AU1+", None, {1}),
        ("no AU4 (", None, set()),
        ("<answer>fear</answer>", "fear", None),
        ("|-|\n", None, None),
    ],
)
def test_a_loop_reads_like_one_turn_of_it(piece, label, units):
    assert find_parser("default").label(piece * 5_000, BASIC_SEVEN) == label
    assert find_parser("default").units(piece * 5_000) == units


@given(st.lists(st.sampled_from([*PIECES, " ", "\n"]) | st.text(max_size=3), max_size=40))
def test_no_text_breaks_a_parser(pieces):
    text = "".join(pieces)
    assert len(reasoning(text)) <= len(text)
    for parser in map(find_parser, ("default", "facial-r1")):
        assert parser.label(text, BASIC_SEVEN) in (None, *BASIC_SEVEN)
        assert all(0 < number < 100 for number in parser.units(text) or ())
