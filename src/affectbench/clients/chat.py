"""One chat completion, with its retries. A failed request is never an answer."""

import re
import threading
from collections.abc import Mapping, Sequence
from random import Random
from typing import Any

from affectbench.clients.replies import read_answer, read_error, seconds_to_wait
from affectbench.clients.servers import Server, finish_within
from affectbench.core.errors import (
    IncompleteError,
    ModelError,
    OptionError,
    TransientError,
    counted,
)
from affectbench.core.model import Answer
from affectbench.core.parallel import pause
from affectbench.core.registry import require

DEFAULT_WORKERS = 8

_FIRST_WAIT, _LONGEST_BACK_OFF, _LONGEST_RETRY_AFTER = 0.5, 45.0, 120.0
_CONNECT_TIMEOUT, _CONNECT_TRIES = 5.0, 3
_OWN_FIELDS = ("model", "messages", "max_tokens", "max_completion_tokens", "n", "stream")
_NEWER_NAMES = {"max_tokens": "max_completion_tokens"}
_PLAIN_HEADERS = ("accept", "content-type", "user-agent")
_REFUSAL_CODES = ("content_filter", "content_policy_violation", "data_inspection_failed")
_NO_CREDIT = re.compile(
    r"credit_balance_exhausted|billing_hard_limit_reached|(?!.*(rate|request|token|concurren))"
    r".*_limit_exceeded"
)
_SPENT = re.compile(r"(?i)credits?\b|arrear|budget.*exceeded|quota|(usage|spending|monthly) limit")
# DashScope's throttle by the minute has the code and the words of OpenAI's empty account.
_QUOTA, _QUOTA_PATIENCE = "insufficient_quota", 12
_RESUME = "Finished work is kept: the same command resumes it."
_jitter = Random()  # The global generator is seeded for the model.


class RejectedError(ModelError):
    """The server works, but won't take this request as it is."""


class _FailedTryError(Exception):
    def __init__(
        self, reason: str, wait: float = 0.0, reached: bool = True, over_quota: bool = False
    ) -> None:
        super().__init__(reason)
        self.wait, self.reached, self.over_quota = wait, reached, over_quota


class ChatClient:
    """Thread-safe. Nothing is sent, and no key is needed, before the first `ask`.

    `without_temperature` is the option with which the user sends none.
    """

    def __init__(
        self,
        model: str,
        server: Server,
        *,
        max_tokens: int,
        timeout: float,
        retries: int,
        without_temperature: str,
        extra_body: Mapping[str, Any] | None = None,
    ) -> None:
        require("llm", "openai")
        if taken := [name for name in _OWN_FIELDS if name in (extra_body or {})]:
            raise OptionError(
                f"--extra-body can't set {', '.join(taken)}. Leave it out; for the length of a "
                "reply, use --set max_tokens=N."
            )
        # OpenAI's newer models refuse the old name, and many other servers ignore the new one.
        limit = "max_completion_tokens" if server.is_openai else "max_tokens"
        fields = {"model": model, "temperature": 0, limit: max_tokens, **(extra_body or {})}
        self.fields = {name: value for name, value in fields.items() if value is not None}
        self.server = server
        self._timeout, self._retries = timeout, retries
        self._without_temperature = without_temperature
        self._connection: Any = None
        self._connecting = threading.Lock()

    @property
    def destination(self) -> str:
        return f"{self.fields['model']} at {self.server.describe()}"

    def ask(self, messages: Sequence[Mapping[str, Any]]) -> Answer:
        """Raises TransientError if this request failed, and another error if all would."""
        tries = unreached = 0
        while True:
            try:
                return self._try(messages)
            except _FailedTryError as failed:
                tries += 1
                unreached = 0 if failed.reached else unreached + 1
                last = tries > self._retries
                if unreached == _CONNECT_TRIES or (last and unreached):
                    raise IncompleteError(
                        f"{self.server.url} can't be reached ({failed}). Start the server, or "
                        f"check {self.server.flag}. {_RESUME}"
                    ) from None
                if failed.wait > _LONGEST_RETRY_AFTER:
                    raise IncompleteError(
                        f"{self.server.url} asks for a pause of {failed.wait:,.0f} s ({failed}). "
                        f"{_RESUME}"
                    ) from None
                if last and failed.over_quota:
                    raise IncompleteError(
                        f"{self.server.url} still answers with {failed}. Add credit to the "
                        f"account, or if the quota is per minute, lower --workers. {_RESUME}"
                    ) from None
                if last:
                    raise TransientError(
                        f"{self.server.url} failed after {counted(tries, 'try', 'tries')} "
                        f"({failed})."
                    ) from None
                first = _FIRST_WAIT * (_QUOTA_PATIENCE if failed.over_quota else 1)
                back_off = min(_LONGEST_BACK_OFF, first * 2 ** min(tries - 1, 10))
                pause(max(failed.wait, back_off * _jitter.uniform(0.75, 1)))

    def _try(self, messages: Sequence[Mapping[str, Any]]) -> Answer:
        import openai

        key, fields = self.server.key(), self.fields
        connection = self._connected(key)
        headers: dict[str, Any] = {}
        if not self.server.is_openai:
            # The library adds the OpenAI account's details from the environment.
            headers = {
                name: openai.Omit()
                for name in connection.default_headers
                if name.lower() not in _PLAIN_HEADERS
            }
        headers["Authorization"] = f"Bearer {key}" if key else openai.Omit()
        version = self.server.api_version
        if version and key:
            headers["api-key"] = key
        request = connection.post(
            "/chat/completions",
            body={**fields, "messages": list(messages)},
            cast_to=bytes,
            options={"headers": headers, "params": {"api-version": version} if version else {}},
        )
        try:
            body = finish_within(self._timeout, request)
        except TimeoutError:
            raise _FailedTryError(f"no whole reply in {self._timeout:g} s") from None
        except openai.APIStatusError as error:
            reply = error.response
            code, words = read_error(reply.text, key)
            if code == "unsupported_parameter" and "max_tokens" in fields and "max_tokens" in words:
                # Only the reply tells: Azure's older deployments refuse the new name.
                self.fields = {_NEWER_NAMES.get(name, name): fields[name] for name in fields}
                return self._try(messages)
            wait = seconds_to_wait(reply.headers.get("retry-after", ""), reply.text)
            return self._refusal_or_raise(reply.status_code, code, words, wait)
        except openai.APIConnectionError as error:
            # By name, since the HTTP library behind `openai` differs between its versions.
            cause = type(error.__cause__).__name__
            reached = cause not in ("ConnectError", "ConnectTimeout", "ProxyError")
            _, words = read_error(str(error.__cause__) or cause, key)
            raise _FailedTryError(words, reached=reached) from None
        if answer := read_answer(body, key):
            return answer
        _, words = read_error(body.decode(errors="replace"), key)
        raise _FailedTryError(f"the reply is no finished chat completion: {words}")

    def _connected(self, key: str) -> Any:
        import openai

        with self._connecting:
            if self._connection is None:
                self._connection = openai.AsyncOpenAI(
                    api_key=key or "none",
                    base_url=self.server.url.partition("?")[0],
                    timeout=openai.Timeout(None, connect=_CONNECT_TIMEOUT),
                    max_retries=0,
                    # A redirect would take the faces to a server that nobody named.
                    http_client=openai.DefaultAsyncHttpxClient(follow_redirects=False),
                )
            return self._connection

    def _refusal_or_raise(self, status: int, code: str, words: str, wait: float) -> Answer:
        server, reason = self.server, f"status {status}: {words}"
        said = f"{server.url} answered with {reason}."
        if status == 400 and code in _REFUSAL_CODES:
            return Answer("", ending="refused")
        spent = _NO_CREDIT.fullmatch(code) or (
            status in (400, 403) and _SPENT.search(f"{code} {words}")
        )
        if status == 402 or spent or (code == _QUOTA and (server.is_openai or status != 429)):
            raise IncompleteError(
                f"{said} Add credit to the account, or raise its limit. {_RESUME}"
            )
        if status in (408, 409, 429) or status >= 500:
            raise _FailedTryError(reason, wait, over_quota=code == _QUOTA)
        if status in (401, 403):
            raise OptionError(f"{said} Put a key for this server into {server.key_variable}.")
        if status in (404, 405, 410) or status < 400:
            raise IncompleteError(
                f"{said} Check the model's name, and {server.flag}, which usually ends in /v1."
            )
        if "temperature" in words and "temperature" in self.fields:
            raise RejectedError(f"{said} To send no temperature, use {self._without_temperature}.")
        raise RejectedError(f"{said} Check the model's name and the request's settings.")
