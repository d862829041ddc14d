"""Reading what chat servers really send back, and whether it still comes from the same model."""

import json
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from textwrap import shorten
from typing import Protocol, TypeVar

from pydantic import BaseModel, Field
from rapidfuzz.distance.Indel import normalized_distance

from affectbench.core.model import Answer

_ENDINGS = {"length": "cut_off", "model_length": "cut_off", "content_filter": "refused"}
# Gateways and vLLM report a generation that broke off with status 200.
_BROKEN_OFF = re.compile("error|abort|cancel|fail|insufficient|interrupt|overload|timeout", re.I)
# A shorter key, such as "none" or "1", is a placeholder, and may be a word of the answer.
_SHORTEST_SECRET = 8
# As in Google's `"retryDelay": "17s"`, "try again in 1m2.5s" and "retry after 6 seconds".
_DELAY = re.compile(
    r'(?:"retryDelay": *"|(?:retry|try again) (?:in|after) )((?:[\d.]+ ?[a-z]+ ?){1,3})', re.I
)
_DELAY_PART = re.compile(r"(\d+(?:\.\d+)?) ?(ms|milli|h|m|s)")
_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600}


class _Part(BaseModel):
    type: str = "text"
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    # What a model may give in place of content. Asking again would give the same.
    reasoning: object = None
    reasoning_content: object = None
    tool_calls: object = None


class _Choice(BaseModel):
    message: _Message | None = None
    finish_reason: str | None = None

    @property
    def reason(self) -> str:
        """Gemini adds a detail, as in "content_filter: PROHIBITED_CONTENT"."""
        return (self.finish_reason or "").partition(":")[0]


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    model: str | None = None
    usage: _Usage | None = None


def read_answer(body: bytes, key: str = "") -> Answer | None:
    """The answer without the key that it may quote. None if the body is no finished completion."""
    try:
        completion = _Completion.model_validate_json(body)
    except ValueError:
        return None
    choice, usage = completion.choices[0], completion.usage or _Usage()
    message = choice.message or _Message()
    if not _is_finished(message, choice.reason):
        return None
    content, refusal = message.content, message.refusal
    if isinstance(content, list):
        content = "".join(part.text for part in content if part.type == "text")
    content = None if choice.reason == "content_filter" else content  # A stump is no answer.
    text, served_by = content or refusal or "", completion.model or ""
    if len(key) >= _SHORTEST_SECRET:
        text, served_by = text.replace(key, "[key]"), served_by.replace(key, "[key]")
    return Answer(
        text,
        usage.prompt_tokens,
        usage.completion_tokens,
        ending="refused" if refusal else _ENDINGS.get(choice.reason),
        served_by=served_by or None,
    )


def _is_finished(message: _Message, reason: str) -> bool:
    """Null content is a fault of the server, unless the reply says why there is none."""
    if _BROKEN_OFF.search(reason):
        return False
    if message.content or message.refusal or reason in _ENDINGS:
        return True
    instead = message.reasoning or message.reasoning_content or message.tool_calls
    return bool(reason and (message.content == "" or instead))


def read_error(body: str, key: str) -> tuple[str, str]:
    """The server's code, and its words on one short line without the key that it may quote."""
    code, words = "", body
    with suppress(ValueError):
        parsed = json.loads(body)
        if isinstance(parsed, list) and parsed:  # Gemini's errors come in a list of one.
            parsed = parsed[0]
        if isinstance(parsed, dict):
            found = parsed.get("error") or parsed.get("detail") or parsed
            if isinstance(found, dict):
                code, found = str(found.get("code") or ""), found.get("message") or found
            words = str(found)
    words = words.replace(key, "[key]") if key else words
    printable = "".join(sign if sign.isprintable() else " " for sign in words[:2000])
    return code, shorten(printable, 300, placeholder=" ...").rstrip(".") or "no explanation"


def seconds_to_wait(retry_after: str, body: str) -> float:
    """The longest pause that an error asks for, in its header or in its body."""
    in_body = (
        sum(float(number) * _SECONDS[unit] for number, unit in _DELAY_PART.findall(delay.lower()))
        for delay in _DELAY.findall(body)
    )
    return max([_header_seconds(retry_after), *in_body])


def _header_seconds(retry_after: str) -> float:
    """A Retry-After header holds seconds or a date."""
    with suppress(ValueError):
        return max(0.0, float(retry_after))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return 0.0


ASKED_AGAIN = 16


class _Reply(Protocol):
    @property
    def served_by(self) -> str | None: ...


R = TypeVar("R", bound=_Reply)


def has_changed(
    stored: Sequence[R], ask: Callable[[], Sequence[R]], text: Callable[[R], str]
) -> bool:
    """A server's replies may vary by themselves, so after a difference it is asked a second time.

    Of three replies by one model, each is the odd one out equally often.
    """
    first = ask()
    before, now = ({reply.served_by for reply in side} - {None} for side in (stored, first))
    if before and now and before.isdisjoint(now):
        return True
    if [*map(text, stored)] == [*map(text, first)]:
        return False
    odd = [0, 0, 0]
    for replies in zip(stored, first, ask(), strict=True):
        a, b, c = map(text, replies)
        others = [normalized_distance(*pair) for pair in ((b, c), (a, c), (a, b))]
        if others.count(nearest := min(others)) == 1:
            odd[others.index(nearest)] += 1
    return odd[0] > 2 * (odd[1] + odd[2]) + (len(stored) > 4)
