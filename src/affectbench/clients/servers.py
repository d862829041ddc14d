"""Where requests go, which key goes with them, and how long one may take."""

import asyncio
import os
import re
import threading
from collections.abc import Awaitable
from concurrent.futures import wait
from dataclasses import dataclass
from functools import cache
from typing import TypeVar
from urllib.parse import urlsplit

from affectbench.core.errors import OptionError
from affectbench.core.parallel import pause

OPENAI_URL = "https://api.openai.com/v1"
_OPENAI_KEY = "OPENAI_API_KEY"
_AZURE_QUERY = re.compile(r"\?api-version=[\w.-]+$", re.ASCII)


@dataclass(frozen=True)
class Server:
    """`flag` is the option that names it. The key itself stays in the environment."""

    url: str
    key_variable: str
    flag: str

    @property
    def is_openai(self) -> bool:
        return self.key_variable == _OPENAI_KEY

    @property
    def api_version(self) -> str:
        """Only Azure's addresses have one."""
        return self.url.partition("?api-version=")[2]

    def key(self) -> str:
        """Empty for a server that is asked without one."""
        key = os.environ.get(self.key_variable, "").strip()
        if self.is_openai and not key:
            raise OptionError(
                f"{self.url} needs a key. Set {_OPENAI_KEY}, or name another server with "
                f"{self.flag}."
            )
        # The HTTP library's own complaint would quote the key.
        if not (key.isascii() and key.isprintable()):
            raise OptionError(
                f"{self.key_variable} holds characters that no key has. Set it again."
            )
        return key

    def describe(self) -> str:
        state = "key from {}" if os.environ.get(self.key_variable) else "no key: {} is not set"
        return f"{self.url} ({state.format(self.key_variable)})"


def find_server(base_url: object, flag: str, key_variable: str) -> Server:
    """OpenAI, unless a URL is given. Any other server gets only the key in `key_variable`."""
    if base_url is None:
        if os.environ.get("OPENAI_BASE_URL", OPENAI_URL).rstrip("/") not in ("", OPENAI_URL):
            raise OptionError(
                "OPENAI_BASE_URL names another server, but only the command says where data goes. "
                f"Give that address to {flag}, or use {flag} {OPENAI_URL} for OpenAI."
            )
        return Server(OPENAI_URL, _OPENAI_KEY, flag)
    given = str(base_url).strip()
    query = found[0] if (found := _AZURE_QUERY.search(given)) else ""
    url = given.removesuffix(query).rstrip("/").removesuffix("/chat/completions")
    # Neither message repeats the URL, which may hold a secret.
    if any(mark in url for mark in "@?#"):
        raise OptionError(
            f"{flag} is recorded with the run, so it can't hold credentials, or a query other "
            f"than ?api-version=. Put the key into the environment variable {key_variable}."
        )
    if not _is_web_address(url):
        raise OptionError(f"{flag} must be an http or https URL, as in http://127.0.0.1:8000/v1.")
    at_openai = url.startswith("https:") and urlsplit(url).hostname == "api.openai.com"
    return Server(url + query, _OPENAI_KEY if at_openai else key_variable, flag)


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


T = TypeVar("T")
_starting = threading.Lock()


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """One for the process, as an open connection belongs to the loop that opened it."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="requests", daemon=True).start()
    return loop


def finish_within(seconds: float, request: Awaitable[T]) -> T:
    """Wait for the result, from any thread. After `seconds`, hang up and raise TimeoutError.

    An HTTP library times each read, so a server that keeps sending blanks is never timed out. A
    blocking request can't be broken off from outside, and an asynchronous one can.
    """
    with _starting:
        loop = _loop()
    reply = asyncio.run_coroutine_threadsafe(asyncio.wait_for(request, seconds), loop)
    try:
        while not wait([reply], 0.2).done:
            pause(0)  # After Ctrl-C, it raises.
        return reply.result()
    finally:
        reply.cancel()
