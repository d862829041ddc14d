"""Where requests go, and which key goes with them."""

import os
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from affectbench.core.errors import InputError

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
            raise InputError(
                f"{self.url} needs a key. Set {_OPENAI_KEY}, or name another server with "
                f"{self.flag}."
            )
        # The HTTP library's own complaint would quote the key.
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{self.key_variable} holds characters that no key has. Set it again.")
        return key

    def describe(self) -> str:
        state = "key from {}" if os.environ.get(self.key_variable) else "no key: {} is not set"
        return f"{self.url} ({state.format(self.key_variable)})"


def find_server(base_url: object, flag: str, key_variable: str) -> Server:
    """OpenAI, unless a URL is given. Any other server gets only the key in `key_variable`."""
    if base_url is None:
        if os.environ.get("OPENAI_BASE_URL", OPENAI_URL).rstrip("/") not in ("", OPENAI_URL):
            raise InputError(
                "OPENAI_BASE_URL names another server, but only the command says where data goes. "
                f"Give that address to {flag}, or use {flag} {OPENAI_URL} for OpenAI."
            )
        return Server(OPENAI_URL, _OPENAI_KEY, flag)
    given = str(base_url).strip()
    query = found[0] if (found := _AZURE_QUERY.search(given)) else ""
    url = given.removesuffix(query).rstrip("/").removesuffix("/chat/completions")
    # Neither message repeats the URL, which may hold a secret.
    if any(mark in url for mark in "@?#"):
        raise InputError(
            f"{flag} is recorded with the run, so it can't hold credentials, or a query other "
            f"than ?api-version=. Put the key into the environment variable {key_variable}."
        )
    if not _is_web_address(url):
        raise InputError(f"{flag} must be an http or https URL, as in http://127.0.0.1:8000/v1.")
    at_openai = url.startswith("https:") and urlsplit(url).hostname == "api.openai.com"
    return Server(url + query, _OPENAI_KEY if at_openai else key_variable, flag)


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
