"""Reading what a chat-completions server sends back, in the forms that servers really use."""

import json
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from textwrap import shorten

from pydantic import BaseModel, Field

from affectbench.core.answers import Answer

_ENDINGS = {"length": "cut_off", "model_length": "cut_off", "content_filter": "refused"}
# Gateways and vLLM report a generation that broke off with status 200.
_BROKEN_OFF = ("error", "abort")


class _Part(BaseModel):
    type: str = "text"
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    model: str | None = None
    usage: _Usage | None = None


def read_answer(body: bytes) -> Answer | None:
    """None if the body is no finished completion."""
    try:
        completion = _Completion.model_validate_json(body)
    except ValueError:
        return None
    choice, usage = completion.choices[0], completion.usage or _Usage()
    content, refusal = choice.message.content, choice.message.refusal
    if choice.finish_reason in _BROKEN_OFF or not (choice.finish_reason or content or refusal):
        return None
    if isinstance(content, list):
        content = "".join(part.text for part in content if part.type == "text")
    return Answer(
        content or refusal or "",
        usage.prompt_tokens,
        usage.completion_tokens,
        ending="refused" if refusal else _ENDINGS.get(choice.finish_reason or ""),
        served_by=completion.model or None,
    )


def read_error(body: str, key: str) -> tuple[str, str]:
    """The server's code, and its words on one short line without the key that it may quote."""
    code, words = "", body
    with suppress(ValueError):
        parsed = json.loads(body)
        if isinstance(parsed, dict):
            found = parsed.get("error") or parsed.get("detail") or parsed
            if isinstance(found, dict):
                code, found = str(found.get("code") or ""), found.get("message") or found
            words = str(found)
    words = words.replace(key, "[key]") if key else words
    printable = "".join(sign if sign.isprintable() else " " for sign in words[:2000])
    return code, shorten(printable, 300, placeholder=" ...").rstrip(".") or "no explanation"


def seconds_to_wait(retry_after: str) -> float:
    """A Retry-After header holds seconds or a date."""
    with suppress(ValueError):
        return max(0.0, float(retry_after))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return 0.0
