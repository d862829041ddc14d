"""Facial-R1's rewards, by its authors' rules. Each is called as TRL calls one, and they add up."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from affectbench.core.action_units import parse_units, unit_name
from affectbench.suites.facial_r1.parser import block

_CODE = re.compile(r"AU\d+", re.IGNORECASE)
_ANSWER = re.compile(r"<answer>(.*?)</answer>", re.DOTALL)
_FORMAT = re.compile(r"<think>.*?</think>\s*<answer>.*?</answer>", re.DOTALL)
_WITHOUT_GOLD = 0.5


def _text(completion: Any) -> str:
    """A completion is a text, or a list that holds the assistant's message."""
    content = completion if isinstance(completion, str) else completion[-1]["content"]
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def _names(units: str | Iterable[str | int] | None) -> set[str]:
    listed = units if isinstance(units, str) else " ".join(map(str, () if units is None else units))
    return set(map(unit_name, parse_units(listed)))


def au_reward(completions: Sequence[Any], aus: Sequence[Any], **_: Any) -> list[float]:
    """2 F1 − 1 for the action units in the think block, or 0 where the gold lists none."""
    rewards = []
    for text, gold in zip(map(_text, completions), map(_names, aus), strict=True):
        named = {code.upper() for code in _CODE.findall(block(text, "think") or "")}
        rewards.append(4 * len(named & gold) / (len(named) + len(gold)) - 1 if gold else 0.0)
    return rewards


def accuracy_reward(completions: Sequence[Any], gold: Sequence[Any], **_: Any) -> list[float]:
    """1 if the last answer block, or else the whole text, is the gold label to the letter."""
    answers = ([text, *_ANSWER.findall(text)][-1].strip() for text in map(_text, completions))
    pairs = zip(answers, gold, strict=True)
    return [float(answer == label) if label else _WITHOUT_GOLD for answer, label in pairs]


def format_reward(completions: Sequence[Any], **_: Any) -> list[float]:
    """1 if the whole text is a think block and then an answer block."""
    return [float(bool(_FORMAT.fullmatch(text))) for text in map(_text, completions)]


REWARDS: tuple[Callable[..., list[float]], ...] = (au_reward, accuracy_reward, format_reward)
