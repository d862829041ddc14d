"""How an option is declared. Its flag, its study key and its repeat command follow from that."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from affectbench.core.errors import OptionError, require_choice
from affectbench.core.secrets import hidden


def _plain_text(value: Any) -> list[str]:
    if isinstance(value, Mapping):
        value = [f"{key}={entry}" for key, entry in value.items()]
    return [",".join(map(str, value)) if isinstance(value, list | tuple | range) else str(value)]


@dataclass(frozen=True)
class Syntax:
    """How a value is written on the command line.

    The parser gives `read` the flag's name and a value of the type `parsed`. `write` does the
    reverse, and returns a text for each time that the flag is repeated.
    """

    parsed: Any
    read: Callable[[str, Any], Any] = lambda flag, value: value
    write: Callable[[Any], Iterable[str]] = _plain_text


def read_pairs(flag: str, entries: Sequence[str] | None) -> dict[str, str]:
    pairs = {}
    for entry in entries or []:
        key, equals, value = entry.partition("=")
        if not equals or not key.strip() or key.strip() in pairs:
            raise OptionError(f"{flag} takes NAME=VALUE, each name once, and got '{entry}'.")
        pairs[key.strip()] = value
    return pairs


def _read_renames(flag: str, entries: Sequence[str]) -> dict[str, str]:
    """The old name may hold an equals sign in brackets, as in `compact (lr=0.1)`."""
    found = [
        re.fullmatch(r"((?:\([^()]*\)|[^=(]|\((?![^()]*\)))+)=(.+)", entry) for entry in entries
    ]
    for entry, match in zip(entries, found, strict=True):
        if not match:
            raise OptionError(f"{flag} takes OLD=NEW, and got '{entry}'.")
    return {match[1].strip(): match[2].strip() for match in found if match}


def _value_of(text: str) -> Any:
    """JSON where it parses as JSON, else text."""
    try:
        return json.loads(text.lower() if text.lower() in ("true", "false") else text)
    except (ValueError, RecursionError):
        return text


def read_settings(flag: str, entries: Sequence[str] | None) -> dict[str, Any]:
    return {k.replace("-", "_"): _value_of(text) for k, text in read_pairs(flag, entries).items()}


def _write_settings(settings: Mapping[str, Any]) -> Iterable[str]:
    """JSON, except for a text that would not be mistaken for JSON, as `5` would."""
    for key, value in hidden(settings).items():
        plain = isinstance(value, str | Path) and _value_of(str(value)) == str(value)
        yield f"{key}={value if plain else json.dumps(value, default=str)}"


def _read_candidates(flag: str, entries: Sequence[str]) -> dict[str, list[Any]]:
    """Values between commas, or a JSON list."""
    return {
        key: given if isinstance(given, list) else [_value_of(v) for v in str(given).split(",")]
        for key, given in read_settings(flag, entries).items()
    }


def comma_list(item: Callable[[str], Any], expected: str) -> Syntax:
    def read(flag: str, text: str) -> tuple[Any, ...]:
        try:
            return tuple(map(item, text.split(","))) if text else ()
        except ValueError:
            raise OptionError(f"{flag} takes {expected}, and got '{text}'.") from None

    return Syntax(str, read)


TEXT = Syntax(str)
SWITCH = Syntax(bool, lambda flag, on: on or None)
REPEATED = Syntax(list[str], lambda flag, entries: tuple(entries), list)
SETTINGS = Syntax(list[str], read_settings, _write_settings)
RENAMES = Syntax(list[str], _read_renames)
WORD_LISTS = Syntax(
    list[str],
    lambda flag, entries: {k: text.split(",") for k, text in read_pairs(flag, entries).items()},
    lambda lists: (f"{key}={','.join(words)}" for key, words in lists.items()),
)
CANDIDATES = Syntax(list[str], _read_candidates, _write_settings)


@dataclass(frozen=True)
class Flag:
    """An option on the command line. Without a `syntax`, it is parsed as its field's type.

    `least` is the lowest number that it takes. `name` is by default the field's, with hyphens.
    """

    help: str
    metavar: str | None = None
    choices: Sequence[str] = ()
    least: int | None = None
    syntax: Syntax | None = None
    name: str = ""

    def words(self, value: Any) -> list[str]:
        """The flag as it is typed to give this value."""
        if value is None or (self.syntax is SWITCH and not value):
            return []
        if isinstance(value, bool):
            return [self.name if value else f"--no-{self.name[2:]}"]
        return [word for text in (self.syntax or TEXT).write(value) for word in (self.name, text)]


def flag_name(field_name: str) -> str:
    return "--" + field_name.replace("_", "-")


def option(help: str, metavar: str | None = None, *, default: Any = None, **flag: Any) -> Any:
    """A field of an `Options` class. The other arguments are those of `Flag`."""
    metadata = {"help": help, "metavar": metavar, **flag}
    if isinstance(default, dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Options:
    """A group of options, each of them a field that `option` declares."""

    def __post_init__(self) -> None:
        for name, flag in flags_of(type(self)).items():
            value = getattr(self, name)
            if flag.choices:
                require_choice(flag.name, value, flag.choices)
            if value is not None and flag.least is not None and value < flag.least:
                raise OptionError(f"{flag.name} must be {flag.least} or more.")


def flags_of(group: type[Options]) -> dict[str, Flag]:
    """The group's flags by field."""
    return {f.name: Flag(**{"name": flag_name(f.name), **f.metadata}) for f in fields(group)}
