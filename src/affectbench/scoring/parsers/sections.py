"""Divide an answer by its tags, closed or not."""

import re
from dataclasses import dataclass
from typing import Literal

_TAG = re.compile(r"< ?(/?) ?(think|thinking|reasoning|answer) ?>", re.IGNORECASE)
_EXAMPLE = re.compile(r"\bexample\b[^\n.,:]{0,30}:\W{0,8}$", re.IGNORECASE)
_BOX_MARK = re.compile(r"<\|(?:begin|end)_of_box\|>")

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
    if text[start:].strip():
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


def joined(sections: list[Section], *kinds: Kind) -> str:
    return "\n".join(section.text for section in sections if section.kind in kinds)


def reasoning(text: str) -> str:
    """The think block, closed or not, else the text without its tags."""
    sections = split_sections(text)
    if thought := joined(sections, "think").strip():
        return thought
    return " ".join(section.text.strip() for section in sections).strip()
