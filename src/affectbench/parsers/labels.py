"""The one class that an answer settles on."""

import re
from collections.abc import Sequence
from enum import IntEnum

from affectbench.core.emotions import is_emotion
from affectbench.parsers.emotion_words import class_vocabulary
from affectbench.parsers.ratings import top_rated
from affectbench.parsers.sections import finished, joined, split_sections
from affectbench.parsers.stance import Series, Stance, read_series
from affectbench.parsers.tokens import SENTENCE_ENDS, Tokens


class Cue(IntEnum):
    """How plainly a mention is marked as the answer. The plainest mentions must agree."""

    ASIDE = 0
    AT_FIRST = 1
    NONE = 2
    BOLD = 3
    CONCLUSION = 4
    ALONE = 5
    STATEMENT = 6
    FIELD = 7
    FINAL = 8


_LOOK_BACK = 16
_SUBJECT = r"(?:answer|emotions?|label|class|category|prediction|classification|expression|verdict)"
_COLON = r"[:=|](?: [\n\[{(-]){0,3}"
_PADDING = (
    r"(?: (?:an?|one of|that of|\w+ly|most|very|quite|best described as|text|[:\n{\[(])){0,4}"
)
_FIELD = rf"\b(?:{_SUBJECT}|conclusion) {_COLON}"
_REVISES = (
    r"closer (?:inspection|look|examination)|second thought|on reflection|but actually|wait ,"
)
_CUES_BEFORE = [
    (cue, re.compile(pattern))
    for cue, pattern in (
        (Cue.ASIDE, rf"\b(?:secondary|alternative|other|possible|second) {_SUBJECT}\b[^.\n,]*$"),
        (Cue.ASIDE, r"\b(?:(?:hints?|touch|traces?|undertones?|tinge) of|mistaken for)$"),
        (Cue.ASIDE, r"\b(?:could|might|may|can) also(?: \w+){0,3}$"),
        (Cue.ASIDE, r"\b(?:backdrop|background|lighting) (?:is|looks)(?: an?| \w+ly){0,2}$"),
        (Cue.FINAL, rf"\bfinal {_SUBJECT} (?:is|{_COLON}){_PADDING}$"),
        (Cue.FIELD, rf"(?:{_FIELD}|\banswer is){_PADDING}$"),
        (Cue.STATEMENT, rf"\b(?:{_REVISES})[^.\n]*$"),
        (
            Cue.AT_FIRST,
            r"\b(?:at first|initially|(?:first|initial) (?:glance|impression))\b"
            r"(?:(?!\b(?:but|however|yet|then)\b)[^.;\n])*$",
        ),
        (
            Cue.STATEMENT,
            rf"\b(?:emotion|label|category|(?:overall|facial|s|her|his|their|the) expression)"
            rf"(?: \w+){{0,7}} (?:is|(?:appears|seems) to be|would be){_PADDING}$"
            rf"|\b(?:classif|categori[sz]|label)\w*(?: \w+){{0,3}} as{_PADDING}$",
        ),
    )
]
_CONCLUDES = re.compile(
    r"\b(?:therefore|thus|hence|overall|conclusion|conclude|summary|ultimately|actually|together"
    r"|most likely|dominant|predominant(?:ly)?|primary|primarily|best|i would say)\b"
    r"|(?:^|, )so\b"
)
_GENERALISES = re.compile(r"\b(?:such as|for example|including)(?: ,)?$")
_SCENERY = frozenset(
    {"backdrop", "background", "color", "colors", "colored", "lighting", "position", "setting"}
)
# A short value that names no known emotion, such as `Answer: unclear`, is still the answer.
_SHORT_FIELD = re.compile(r"(?:answer|emotion|label) : (?:\w+ ){0,2}\w+(?: [.\n,}]|$)")


def read_label(text: str, classes: Sequence[str]) -> str | None:
    """Reads the answer blocks, else the text outside the tags, else a finished think block."""
    sections = split_sections(finished(text))
    answers = [section for section in sections if section.kind == "answer"]
    closed = [answer for answer in answers if answer.closed]
    blocks = dict.fromkeys(answer.text for answer in closed or answers)
    named = [claims for block in blocks if (claims := _claims(block, classes))]
    if named:
        labels = {_settled(claims, classes) for claims in named}
        return labels.pop() if len(labels) == 1 else None
    if closed:
        return None
    # The thought does not stand in for an answer that was begun and cut off.
    reply = joined(sections, "plain").strip() or ("" if answers else joined(sections, "think"))
    return _settled(_claims(reply, classes), classes)


Claim = tuple[Cue, str | None]


def _settled(claims: list[Claim], classes: Sequence[str]) -> str | None:
    plainest = max((cue for cue, _ in claims), default=Cue.ASIDE)
    if plainest is Cue.ASIDE:
        return None
    names = {name for cue, name in claims if cue is plainest}
    # Words such as `calm` or `concern` colour a description; they don't compete with a class.
    rivals = {name for name in names if name is None or name in classes or is_emotion(name)}
    names = rivals or names
    return names.pop() if len(names) == 1 else None


def _claims(text: str, classes: Sequence[str]) -> list[Claim]:
    """What the text puts forward. None stands for an answer that is no single class."""
    if rated := top_rated(text, classes):
        return [(Cue.ALONE, rated[0]), *_claims(rated[1], classes)]
    tokens = Tokens(text)
    mentions = class_vocabulary(tuple(classes)).find(tokens)
    starts = {mention.start for mention in mentions}
    claims: list[Claim] = [
        (Cue.FINAL if tokens[position - 1] == "final" else Cue.FIELD, None)
        for position, word in enumerate(tokens.words)
        if word in ("answer", "emotion", "label")
        and (field := _SHORT_FIELD.match(tokens.phrase(position, position + 7)))
        and starts.isdisjoint(range(position, position + field[0].count(" ") + 1))
    ]
    concluding = _concluding_positions(tokens)
    rejected: set[str] = set()
    for series in read_series(tokens, mentions):
        cue = _cue(tokens, series, concluding)
        stances = list(zip(series.members, series.stances, strict=True))
        names = {member.value for member, stance in stances if stance is Stance.ASSERTED}
        if len(names) > 2 and sum(name in classes for name in names) > 2 and cue < Cue.STATEMENT:
            continue  # An echo of the options.
        if len(names) > 1 and series.alternatives:
            claims.append((cue, None))
        else:
            claims.extend((cue, name) for name in names)
        rejected -= names
        rejected |= {member.value for member, stance in stances if stance is Stance.DENIED} - names
    # `It might be fear. No, it is not fear` takes the name back; a marked answer stays.
    return [(cue, name) for cue, name in claims if name not in rejected or cue > Cue.BOLD]


def _concluding_positions(tokens: Tokens) -> set[int]:
    positions: set[int] = set()
    for sentence in tokens.sentences():
        phrase = tokens.phrase(sentence.start, sentence.stop)
        if marker := _CONCLUDES.search(phrase):
            positions.update(sentence[phrase.count(" ", 0, marker.start()) :])
    return positions


def _cue(tokens: Tokens, series: Series[str], concluding: set[int]) -> Cue:
    start, end = series.members[0].start, series.members[-1].end
    before = tokens.phrase(start - _LOOK_BACK, start)
    if _GENERALISES.search(before) or tokens[end] in _SCENERY:
        return Cue.ASIDE
    for cue, pattern in _CUES_BEFORE:
        if pattern.search(before):
            return cue
    if tokens[start - 1] in SENTENCE_ENDS and tokens[end] in SENTENCE_ENDS:
        return Cue.ALONE
    if start in concluding:
        return Cue.CONCLUSION
    is_heading = tokens[end] == ":"
    return Cue.BOLD if start in tokens.bold and not is_heading else Cue.NONE
