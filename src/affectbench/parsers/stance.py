"""Whether a text asserts what it mentions, denies it, or only brings it up.

Every look ahead is bounded, so that time grows linearly with the text.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Generic

from affectbench.parsers.tokens import SENTENCE_ENDS, Mention, Tokens, Value


class Stance(Enum):
    ASSERTED = auto()
    DENIED = auto()
    IDLE = auto()


@dataclass(frozen=True, slots=True)
class Series(Generic[Value]):
    """Mentions that share their context, as in `a, b or c`, and the stance on each."""

    members: list[Mention[Value]]
    stances: list[Stance]
    alternatives: bool


def _any_of(words: str) -> frozenset[str]:
    return frozenset(words.split())


_REACH = 10
_JOINERS = _any_of(", and or nor / & +")
_NEGATORS = _any_of(
    "no not never neither nor without lack lacks lacking absence cannot unable nothing none "
    "than unlike except excluding hardly"
)
_NEGATING_PAIRS = {"instead of", "opposed to", "rule out", "rules out", "ruling out", "far from"}
_NOT_NEGATING = {"not only", "not just", "no doubt", "without doubt", "without a doubt"}
_NOT_NEGATING |= {"nothing but", "than likely", "none other"}
_SUPPOSING = _any_of("if whether unless")
_CLAUSE_ENDS = SENTENCE_ENDS | _any_of(
    ", ; : | { } ] - but however yet while whereas although though so because since therefore "
    "thus hence and only just instead rather"
)
# These end `the lack of a smile suggests sadness`, but not `no sign that suggests sadness`.
_NEW_PREDICATES = _any_of(
    "is are looks appears seems shows suggests suggesting indicates indicating implies implying "
    "conveys conveying means points signals reflects reflecting which"
)
_EVIDENCE = _any_of(
    "nothing none sign signs evidence cue cues feature features indication indications "
    "indicators think believe say that"
)

_SEEN = (
    r"(?:present|visible|active|activated|detected|observed|seen|evident|apparent|engaged|shown"
    r"|found|involved|there|applicable|likely|supported|displayed|expressed|noticeable)"
)
_OFF = r"(?:absent|missing|inactive|lacking|unlikely|undetected|ruled out|excluded)"
_NO = rf"(?:{_OFF}|not {_SEEN}|false|no|none|null|n / a|0(?:\.[0-4]\d*)?|[✗✘❌])"
_END = r"(?:$| [^\w ])"
_LINK = (
    r"(?:(?:[-:=|()\[\]?]|is|are|was|were|seems?|appears?|remains?|to|be|being|does|do|did|can|ca"
    r"|could|also|both|all|clearly|\w+ly|activation|activity|itself) ){0,6}"
)
_DENIED_AFTER = re.compile(
    rf"{_LINK}(?:{_OFF}\b|(?:can)?not(?: (?:\w+ly|be|to|very|seem|appear)){{0,3}}"
    rf"(?: (?:{_SEEN}|appear|apply|fit|match|occur|show|the case)\b|{_END})|{_NO}{_END})"
)
_ASSERTED_AFTER = re.compile(rf"{_LINK}(?:{_SEEN}|yes|true)\b")
_DENIED_IN_RECORD = re.compile(
    rf"(?:(?:{_SEEN}|presence|intensity|value|status) [:=]|\|) {_NO}{_END}|[-:] (?:{_OFF}"
    rf"|not {_SEEN}){_END}"
)
_DENYING_HEADING = re.compile(rf"\b(?:{_OFF}|not {_SEEN})\b")
_IDLE_HEADING = re.compile(r"\b(?:options|choices|choose from|candidates|definitions|example)$")


def read_series(tokens: Tokens, mentions: Sequence[Mention[Value]]) -> Iterator[Series[Value]]:
    context = _stances_from_before(tokens, mentions)
    starts = {mention.start for mention in mentions}
    first = 0
    for index, mention in enumerate(mentions):
        following = mentions[index + 1] if index + 1 < len(mentions) else None
        if following and _are_joined(tokens, mention, following):
            continue
        members = list(mentions[first : index + 1])
        limit = following.start if following else len(tokens.words)
        yield _judged(tokens, members, context[members[0].start], limit, starts)
        first = index + 1


def _past_gloss(tokens: Tokens, position: int, limit: int) -> int:
    """Skips `(raised cheeks)` after a mention."""
    if tokens[position] == "(":
        for end in range(position, min(position + _REACH, limit)):
            if tokens[end] == ")":
                return end + 1
    return position + (tokens[position] == ")")


def _are_joined(tokens: Tokens, left: Mention[Value], right: Mention[Value]) -> bool:
    if _DENIED_AFTER.match(tokens.phrase(left.end, min(left.end + _REACH, right.start + 1))):
        return False
    between = tokens.words[_past_gloss(tokens, left.end, right.start) : right.start]
    return 0 < len(between) <= 3 and _JOINERS.issuperset(between)


def _judged(
    tokens: Tokens, members: list[Mention[Value]], before: Stance, limit: int, starts: set[int]
) -> Series[Value]:
    last = members[-1]
    joiner = tokens[last.start - 1] if len(members) > 1 else ""
    alternatives = joiner in ("or", "nor", "/")
    stances = [before] * len(members)
    # `Not happy, sad` is a correction, not a list.
    if len(members) == 2 and joiner == "," and tokens[members[0].start - 1] == "not":
        stances[-1] = Stance.ASSERTED
    # With the next mention's first word in sight, `AU6, not AU12` does not read as `AU6: not`.
    stop = min(last.end + 3 * _REACH, limit + 1)
    rest = _past_gloss(tokens, last.end, limit)
    after = tokens.phrase(rest, stop)
    own_clause = tokens[rest] in ("is", "was", ":") and not alternatives
    # `Anger: no furrow` denies anger, whereas `Neutral: no furrow` gives the reason for it.
    refuted = after.startswith(": no ") and last.value != "neutral" and rest + 2 not in starts
    if refuted or _DENIED_AFTER.match(after) or _is_denied_in_record(tokens, last, stop, starts):
        stances = [*stances[:-1], Stance.DENIED] if own_clause else [Stance.DENIED] * len(members)
    elif _DENIED_AFTER.match(tokens.phrase(last.end, stop)):
        stances[-1] = Stance.DENIED
    elif _ASSERTED_AFTER.match(after) and joiner and own_clause:
        stances[-1] = Stance.ASSERTED
    elif before is Stance.ASSERTED:
        stances = [_stance_of_question(tokens, last.end)] * len(members)
    return Series(members, stances, alternatives)


def _is_denied_in_record(
    tokens: Tokens, mention: Mention[Value], stop: int, starts: set[int]
) -> bool:
    """A later cell of the mention's table row, or a later field of its JSON object, says no."""
    words: list[str] = []
    for position in range(mention.end, stop):
        word = tokens[position]
        if word == "\n" and tokens[position - 1] in (",", "{"):
            continue
        if word in SENTENCE_ENDS or word in ("}", "]") or position in starts:
            break
        words.append(word)
    return bool(_DENIED_IN_RECORD.search(" ".join(words)))


def _stance_of_question(tokens: Tokens, position: int) -> Stance:
    for end in range(position, position + _REACH):
        if tokens[end] == "?" and end - position <= 3:
            replies = {"yes": Stance.ASSERTED, "no": Stance.DENIED}
            return replies.get(tokens[end + 1], Stance.IDLE)
        if tokens[end] in _CLAUSE_ENDS:
            break
    return Stance.ASSERTED


def _stances_from_before(tokens: Tokens, mentions: Sequence[Mention[Value]]) -> dict[int, Stance]:
    """The stance that the words and the heading before it give each mention, by its start."""
    starts = {mention.start for mention in mentions}
    inside = {position for mention in mentions for position in range(mention.start, mention.end)}
    stances: dict[int, Stance] = {}
    clause = heading = Stance.ASSERTED
    reach = clause_start = 0
    firm = named = heads_lines = False
    for position, word in enumerate(tokens.words):
        if position in inside:
            if position in starts:
                in_reach = clause is not Stance.ASSERTED and position <= reach
                stances[position] = clause if in_reach else heading
            named, reach = True, position + _REACH if position <= reach else reach
            continue
        pair = f"{word} {tokens[position + 1]}"
        if word == ":" and not named:
            heading = _stance_of_heading(tokens.phrase(max(clause_start, position - 8), position))
            heads_lines = tokens[position + 1] == "\n" or tokens[position + 2] == "\n"
        elif word == "]" or _ends_heading(tokens, position, heads_lines):
            heading = Stance.ASSERTED
        if word in _NEGATORS or pair in _NEGATING_PAIRS:
            if _NOT_NEGATING.isdisjoint((pair, tokens.phrase(position, position + 3))):
                clause, reach, firm = Stance.DENIED, position + _REACH, word in _EVIDENCE
        elif word in _SUPPOSING:
            clause, reach, firm = Stance.IDLE, position + _REACH, True
        elif word in _EVIDENCE:
            firm = True
        elif (word in _NEW_PREDICATES and not firm) or _ends_clause(tokens, position):
            clause = Stance.ASSERTED
        if word in SENTENCE_ENDS or word in (",", ";", "{"):
            clause_start, named = position + 1, False
    return stances


def _ends_clause(tokens: Tokens, position: int) -> bool:
    word = tokens[position]
    return word in _CLAUSE_ENDS or (word == ")" and _closes_denial(tokens, position))


def _closes_denial(tokens: Tokens, position: int) -> bool:
    """A negation that began within brackets ends with them."""
    for earlier in range(position - 1, position - _REACH, -1):
        if tokens[earlier] == "(":
            break
        if tokens[earlier] in _NEGATORS:
            return True
    return False


def _stance_of_heading(heading: str) -> Stance:
    if _DENYING_HEADING.search(heading):
        return Stance.DENIED
    return Stance.IDLE if _IDLE_HEADING.search(heading) else Stance.ASSERTED


def _ends_heading(tokens: Tokens, position: int, heads_lines: bool) -> bool:
    """A heading covers the rest of its sentence, or the list on the lines below it."""
    if not heads_lines:
        return tokens[position] in SENTENCE_ENDS or tokens[position] in (";", "but")
    continues = tokens[position - 1] in (":", ",", "[") or tokens[position + 1] in ("-", "\n")
    return tokens[position] == "\n" and not continues
