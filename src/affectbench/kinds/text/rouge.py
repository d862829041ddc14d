"""ROUGE-L in the two definitions that papers report under that one name."""

import re
from collections.abc import Callable, Sequence

import numpy as np
from rapidfuzz.distance import LCSseq

from affectbench.core.errors import OptionError
from affectbench.core.registry import require
from affectbench.metrics.base import Floats

VARIANTS: dict[str, str] = {
    "stemmed": "one LCS over lower-case [a-z0-9]+ tokens, Porter-stemmed, as in rouge-score",
    "sentence-union": (
        "union of sentence-pair LCSs over distinct whitespace tokens, case-sensitive and "
        "unstemmed, as in rouge"
    ),
}

_TOKEN = re.compile(r"[a-z0-9]+")
_SHORTEST_STEMMED = 4


def rouge_l(references: Sequence[str], answers: Sequence[str], variant: str) -> Floats:
    """F for each pair. A blank answer or reference gives 0."""
    if variant not in VARIANTS:
        raise OptionError(f"There is no ROUGE-L variant '{variant}'. Use {' or '.join(VARIANTS)}.")
    score: Callable[[str, str], float] = _Stemmed().f if variant == "stemmed" else _sentence_union
    pairs = zip(references, answers, strict=True)
    return np.array([score(reference, answer) for reference, answer in pairs], dtype=np.float64)


class _Stemmed(dict[str, int]):
    """Each word's stem as a number, so that a word is stemmed once and compared exactly."""

    def __init__(self) -> None:
        require("text", "nltk")
        from nltk.stem.porter import PorterStemmer

        self._stem: Callable[[str], str] = PorterStemmer().stem
        self._numbers: dict[str, int] = {}

    def __missing__(self, word: str) -> int:
        stem = self._stem(word) if len(word) >= _SHORTEST_STEMMED else word
        self[word] = number = self._numbers.setdefault(stem, len(self._numbers))
        return number

    def f(self, reference: str, answer: str) -> float:
        wanted, given = (
            list(map(self.__getitem__, _TOKEN.findall(text.lower())))
            for text in (reference, answer)
        )
        common = LCSseq.similarity(wanted, given)
        return 2 * common / (len(wanted) + len(given)) if common else 0.0


def _sentence_union(reference: str, answer: str) -> float:
    wanted, given = _sentences(reference), _sentences(answer)
    if not (reference.strip() and answer.strip() and wanted and given):
        return 0.0
    common: set[str] = set()
    for sentence in given:
        places: dict[str, int] = {}
        for place, word in enumerate(sentence):
            places[word] = places.get(word, 0) | 1 << place
        for other in wanted:
            common.update(_common_words(other, places, len(sentence)))
    recall, precision = (len(common) / len(set().union(*side)) for side in (wanted, given))
    return 2 * precision * recall / (precision + recall + 1e-8)


def _sentences(text: str) -> set[tuple[str, ...]]:
    """As in `rouge`, a piece of only whitespace is a sentence of one empty word."""
    return {tuple(piece.split()) or ("",) for piece in text.split(".") if piece}


def _common_words(reference: Sequence[str], places: dict[str, int], length: int) -> list[str]:
    """The LCS that `rouge` picks. `places` has a bit for each position of a word in the answer.

    Ties between subsequences change the score, and rapidfuzz breaks them otherwise, so the table
    is filled here, a row at a time. A row's zero bits are the columns where the LCS grows.
    """
    row = full = (1 << length) - 1
    rows = []
    for word in reference:
        matched = row & places.get(word, 0)
        row = ((row + matched) | (row - matched)) & full
        rows.append(row)
    common = []
    column = length
    for word, row in zip(reversed(reference), reversed(rows), strict=True):
        matches = places.get(word, 0)
        # Step back in the answer as far as a match, or a step that would shorten the LCS.
        column = ((matches | ~row) & ((1 << column) - 1)).bit_length()
        if not column:
            break
        if matches >> (column - 1) & 1:
            common.append(word)
            column -= 1
    return common
