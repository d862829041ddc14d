"""Prose, Markdown and JSON as one stream of words and marks."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

Value = TypeVar("Value")

SENTENCE_ENDS = frozenset({".", "!", "?", "\n", ""})

# Quotes, backticks and underscores carry no meaning here, so they are no tokens.
_TOKEN = re.compile(r"\d+(?:\.\d+)?|[^\W\d_]+|\*\*|[\n.,;:!?()\[\]{}|=+&/%✗✘❌✓✔✅-]")
_REWRITES = [
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in (
        (r"\r\n?|\\n", "\n"),
        (r"n['\u2019]t\b", " not"),
        (r"\bi(?:['\u2019]m| am) afraid\b|\bhappy to (?:help|assist)\b", ""),
        (r"\(aus?\)", ""),
        (r"\be\.g\.", "such as"),
        (r"\bi\.e\.", ""),
        (r"\bnon-", "not "),
        (r"(?<=[a-z])-(?=[a-z])", " "),
        (r"[–—→]", " - "),
        ("。", "."),
        (r"^ {0,8}(?:[*•+]|\d{1,2}[.)]) ", "- "),
        (r"^#{1,6} ([^\n:]{1,40})$", r"\1:"),
        (r"\\boxed\b", " final answer: "),
        (r"<(emotion|label)>", r" \1: "),
        (r"</\w{1,20}>", "\n"),
    )
]
_TABLE_RULE = re.compile(r"[ |:-]+")


@dataclass(frozen=True, slots=True)
class Mention(Generic[Value]):
    """The tokens from `start` up to `end` name `value`."""

    start: int
    end: int
    value: Value


class Tokens:
    """Lower-case tokens. Reading past either end gives the empty string."""

    def __init__(self, text: str) -> None:
        text = unicodedata.normalize("NFKC", text).casefold()
        for pattern, replacement in _REWRITES:
            text = pattern.sub(replacement, text)
        self.words: list[str] = []
        self.bold: set[int] = set()
        in_bold = False
        for word in _TOKEN.findall(_with_upright_tables(text)):
            if word == "**":
                in_bold = not in_bold
                continue
            in_bold = in_bold and word != "\n"
            if in_bold:
                self.bold.add(len(self.words))
            self.words.append(word)

    def __getitem__(self, position: int) -> str:
        return self.words[position] if 0 <= position < len(self.words) else ""

    def phrase(self, start: int, end: int) -> str:
        return " ".join(self.words[max(start, 0) : end])

    def sentences(self) -> Iterator[range]:
        """The positions of each sentence, its closing mark included."""
        start = 0
        for position, word in enumerate([*self.words, ""]):
            if word in SENTENCE_ENDS:
                yield range(start, position + 1)
                start = position + 1


class Vocabulary(Generic[Value]):
    """Finds names of one or more words, whole words only and the longest first."""

    def __init__(self, names: Mapping[str, Value]) -> None:
        self._by_first_word: dict[str, list[tuple[list[str], Value]]] = {}
        spelled = {
            tuple(word for word in Tokens(name).words if word != "-"): value
            for name, value in names.items()
        }
        for words in sorted(filter(None, spelled), key=len, reverse=True):
            self._by_first_word.setdefault(words[0], []).append((list(words[1:]), spelled[words]))

    def at(self, tokens: Tokens, start: int) -> Mention[Value] | None:
        for rest, value in self._by_first_word.get(tokens[start], ()):
            end = start + 1
            for word in rest:
                end += tokens[end] == "-"
                if tokens[end] != word:
                    break
                end += 1
            else:
                return Mention(start, end, value)
        return None

    def find(self, tokens: Tokens) -> list[Mention[Value]]:
        found: list[Mention[Value]] = []
        for position, word in enumerate(tokens.words):
            free = not found or position >= found[-1].end
            if free and word in self._by_first_word and (mention := self.at(tokens, position)):
                found.append(mention)
        return found


def _with_upright_tables(text: str) -> str:
    """A table of one row becomes `heading: cell` lines, unless the row names its own subject."""
    lines = text.split("\n")
    for row in range(1, len(lines) - 1):
        if "|" not in lines[row] or not _TABLE_RULE.fullmatch(lines[row]):
            continue
        heads, cells = (lines[at].strip(" |").split("|") for at in (row - 1, row + 1))
        alone = row + 2 == len(lines) or "|" not in lines[row + 2]
        if alone and len(heads) == len(cells) and not re.search(r"au ?\d", lines[row + 1]):
            pairs = (f"{head}: {cell}" for head, cell in zip(heads, cells, strict=True))
            lines[row - 1 : row + 2] = "\n".join(pairs), "", ""
    return "\n".join(lines)
