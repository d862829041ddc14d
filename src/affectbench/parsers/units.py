"""The action units that an answer asserts."""

import re

from affectbench.core.action_units import FACS_NAMES
from affectbench.parsers.sections import finished, joined, split_sections
from affectbench.parsers.stance import Stance, read_series
from affectbench.parsers.tokens import Mention, Tokens, Vocabulary

_OTHER_SPELLINGS = {"lip puckerer": 18, "lip presser": 24, "nasolabial furrow deepener": 11}
_NAMES = Vocabulary(
    {
        spelling: number
        for name, number in ({n: u for u, n in FACS_NAMES.items()} | _OTHER_SPELLINGS).items()
        for spelling in (name, f"{name}s", name.replace("brow", "eyebrow"))
    }
)
_PREFIXES = Vocabulary(dict.fromkeys(("au", "aus", "action unit", "action units"), True))
_NUMBER = re.compile(r"0{0,2}[1-9][0-9]?")
_SIDES_AND_INTENSITIES = frozenset("abcdelr")
_SEPARATORS = frozenset({"+", ",", "and", "or", "&", "/"})
_QUANTITIES = frozenset({"%", "of", "out", "times", "seconds", "people", "faces"})
_BARE_LIST = re.compile(r"(?:\[ )?\d{1,2}(?: (?:[,+;] )?(?:and )?\d{1,2})*(?: \])?(?: \.)?")
_UNITS = r"(?:aus?|action units?)"
_UNIT_COLUMN = re.compile(rf"^\|[ *]*{_UNITS}(?: number| code)?[ *]*\|", re.I | re.MULTILINE)
_NUMBERED_ROW = re.compile(r"^\| *(?=\d{1,2} *\|)", re.MULTILINE)
_SAYS_NONE = re.compile(
    rf"^(?:none|\[ \])(?: \.)?$|\b(?:no|none of the|(?:not|without)(?: \w+)? any)(?: \w+){{0,3}}"
    rf" {_UNITS}\b|\b{_UNITS}(?: \w+){{0,2}} [:=] (?:\n )?(?:none|null|\[ \])"
)


def read_units(text: str) -> frozenset[int] | None:
    """The answer block's units if it speaks of any, else those of the whole text."""
    sections = split_sections(finished(text))
    answered = _asserted_units(joined(sections, "answer"))
    if answered is not None:
        return answered
    return _asserted_units(joined(sections, "think", "plain"))


def _asserted_units(text: str) -> frozenset[int] | None:
    if _UNIT_COLUMN.search(text):
        text = _NUMBERED_ROW.sub("| AU", text)
    tokens = Tokens(text.strip())
    phrase = " ".join(tokens.words)
    if _BARE_LIST.fullmatch(phrase):
        numbers = frozenset(int(word) for word in tokens.words if word.isdecimal())
        return numbers if numbers <= FACS_NAMES.keys() else None
    # The last word on a unit stands: reasoning may consider one and then reject it.
    present = {
        mention.value: stance is Stance.ASSERTED
        for series in read_series(tokens, _mentions(tokens))
        for mention, stance in zip(series.members, series.stances, strict=True)
        if stance is not Stance.IDLE
    }
    if not present and not _SAYS_NONE.search(phrase):
        return None
    return frozenset(number for number, asserted in present.items() if asserted)


def _mentions(tokens: Tokens) -> list[Mention[int]]:
    """Codes and FACS names. A name beside a code is its gloss, and the code counts."""
    codes = [code for prefix in _PREFIXES.find(tokens) for code in _codes(tokens, prefix)]
    coded = {code.start for code in codes}
    mentions: list[Mention[int]] = []
    paired = False
    for mention in sorted([*codes, *_NAMES.find(tokens)], key=lambda found: found.start):
        last = mentions[-1] if mentions else None
        if (
            last
            and not paired
            and (last.start in coded) != (mention.start in coded)
            and tokens.words[last.end : mention.start] in ([], ["("], [":"], ["-"], ["|"])
        ):
            code = last if last.start in coded else mention
            end = mention.end + (tokens[mention.start - 1] == "(" and tokens[mention.end] == ")")
            mentions[-1], paired = Mention(last.start, end, code.value), True
        else:
            mentions.append(mention)
            paired = False
    return mentions


def _codes(tokens: Tokens, prefix: Mention[bool]) -> list[Mention[int]]:
    """The numbers after `AU`: one, or a run such as `1+2` or `: [6, 12]`."""
    position = prefix.end
    for optional in (("present", "detected"), ("-", ":", "=", "are", "(")):
        position += tokens[position] in optional
    bracketed = tokens[position] == "["
    position += bracketed
    codes: list[Mention[int]] = []
    while True:
        position += bracketed and tokens[position] == "\n"
        if not _NUMBER.fullmatch(tokens[position]):
            return codes
        number = int(tokens[position])
        loose = bool(codes) and tokens[position - 1] != "+"
        if loose and (number not in FACS_NAMES or tokens[position + 1] in _QUANTITIES):
            return codes
        end = position + 1 + (tokens[position + 1] in _SIDES_AND_INTENSITIES)
        codes.append(Mention(position if codes else prefix.start, end, number))
        position = end
        if tokens[end] == "(" and ")" in (gloss := tokens.words[end : end + 8]):
            position += gloss.index(")") + 1
        if tokens[position] not in _SEPARATORS:
            return codes
        position += 1 + (tokens[position + 1] in _SEPARATORS)
