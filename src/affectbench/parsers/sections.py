"""Divide an answer by its tags, closed or not."""

import re
from dataclasses import dataclass
from typing import Literal

_TAG = re.compile(r"< ?(/?) ?(think|thinking|reasoning|answer) ?>", re.IGNORECASE)
_EXAMPLE = re.compile(r"\bexample\b[^\n.,:]{0,30}:\W{0,8}$", re.IGNORECASE)
_BOX_MARK = re.compile(r"<\|(?:begin|end)_of_box\|>")
_WORDS_OF_A_LABEL = 3

Kind = Literal["think", "answer", "plain"]


@dataclass(frozen=True, slots=True)
class Section:
    kind: Kind
    text: str
    closed: bool


def split_sections(text: str) -> list[Section]:
    """The stretches between tags, in order, without an echo of the prompt's example."""
    text = _BOX_MARK.sub("", text)
    sections: list[Section] = []
    kind: Kind = "plain"
    start = 0
    for tag in _TAG.finditer(text):
        named: Kind = "answer" if tag[2].lower() == "answer" else "think"
        closes = bool(tag[1])
        # A chat template may open the think block itself, so that only its end is generated.
        if closes and named == "think" and start == 0:
            kind = "think"
        stretch, closed = text[start : tag.start()], closes and named == kind
        if stretch.strip() or (closed and kind == "answer"):
            sections.append(Section(kind, stretch, closed))
        kind, start = "plain" if closes else named, tag.end()
    if text[start:].strip() or kind != "plain":
        sections.append(Section(kind, text[start:], False))
    return _without_example(sections)


def _without_example(sections: list[Section]) -> list[Section]:
    kept: list[Section] = []
    echoing = False
    for section in sections:
        if section.kind == "plain":
            lead = _EXAMPLE.sub("", section.text) if section is not sections[-1] else section.text
            echoing = lead != section.text
            kept.append(Section("plain", lead, closed=False))
        elif not echoing:
            kept.append(section)
        elif section.kind == "answer":
            echoing = False
    return kept


def _breaks_off(sections: list[Section]) -> bool:
    """Whether the text ends inside a think block, with no answer before it."""
    thought = False
    for section in sections:
        if (section.closed and section.kind == "answer") or (thought and section.kind == "plain"):
            return False
        thought = thought or section.closed
    match sections:
        case [*_, Section("think", _, False)]:
            return True
        case [*_, Section("think", _, False), Section("answer", rest, _)]:
            # A thought may mention the tag, as in `I must use <answer> tags, so`, and go on.
            return not 0 < len(rest.split()) <= _WORDS_OF_A_LABEL
    return False


def finished(text: str) -> str:
    """The text, or nothing if it is a thought that was cut off: a model may still reject that."""
    return "" if _breaks_off(split_sections(text)) else text


def joined(sections: list[Section], *kinds: Kind) -> str:
    return "\n".join(section.text for section in sections if section.kind in kinds)


def reasoning(text: str) -> str:
    """The think block, closed or not, else the text without its tags."""
    sections = split_sections(text)
    if thought := joined(sections, "think").strip():
        return thought
    return " ".join(section.text.strip() for section in sections).strip()
