import pytest

from affectbench.tables.candidates import TieError, choose

ASKED = {"where": "a.csv", "role": "the gold", "flag": "--column gold=HEADER"}


def test_the_only_candidate_or_the_only_sure_one_is_used():
    assert choose([], **ASKED) is None
    assert choose(["mood"], sure=["gold"], **ASKED) == "mood"
    assert choose(["mood", "gold"], sure=["gold"], **ASKED) == "gold"


def test_candidates_that_agree_are_one():
    assert choose(["a", "A"], same=lambda a, b: a.lower() == b.lower(), **ASKED) == "a"


@pytest.mark.parametrize("sure", [(), ("mood", "label")])
def test_a_tie_names_the_candidates_and_the_flag(sure):
    with pytest.raises(TieError, match=r"a\.csv.*'mood', 'label'.*--column gold=HEADER"):
        choose(["mood", "label"], sure=sure, **ASKED)
