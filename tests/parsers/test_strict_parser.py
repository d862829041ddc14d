import pytest

from affectbench.core.emotions import BASIC_SEVEN
from affectbench.parsers import find_parser


@pytest.mark.parametrize(
    ("text", "label", "units"),
    [
        ("<think>AU4, no AU9.</think> AU7 <answer> anger; fear</answer>", "anger", {4, 9}),
        ("<think>AU4 AU05 au7 AU 9 AU1+2", None, {1, 4}),
        ("<answer>Anger</answer>", None, set()),
        ("<answer>anger", None, set()),
        ("fear\uff0canger", "fear", set()),
        ("", None, None),
    ],
)
def test_keeps_the_authors_quirks(text, label, units):
    assert find_parser("facial-r1").label(text, BASIC_SEVEN) == label
    assert find_parser("facial-r1").units(text) == units
