"""What must not be passed on: credentials, and the folders of the user's machine."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, cast

T = TypeVar("T")
HIDDEN = "[hidden]"
_WORDS = (
    "(api|access|private|secret|subscription|license|licence|account|app|client)[-_]?key|secret"
    "|passw(or)?d|passphrase|pwd|credentials?|auth|authorization|bearer|cookie"
    "|(access|auth|api|hf|hub|bearer|refresh|session)[-_]?token"
)
_NAME = re.compile(rf"(?<![a-z])({_WORDS})s?(?![a-z])", re.I)
# These also name harmless things, such as a checkpoint's key, so the value must look the part.
_DOUBTFUL = re.compile(
    r"\w*(key|token|signature)s?=((?=.*\d)(?=.*[a-z])[\w+=~-]{12,}|[a-z]{24,})|token=[^<\[\s]{8,}",
    re.I,
)
_IN_TEXT = re.compile(
    r"(?<=://)[^/\s@]+(?=@)"
    r"|(?<![\w/.-])(?:sk-(?=[\w-]*\d)[\w-]{16,}|(?:hf|ghp|gsk)_[A-Za-z0-9]{20,}|(?:AIza|AKIA)[\w-]{16,})"
    r"|(?<=Bearer )[\w.+/=~-]{8,}|eyJ[\w-]+\.eyJ[\w.-]+"
)
_ASSIGNED = re.compile(
    rf"((?:[?&](?:key|token|sig|[\w-]*signature)|(?<![a-z])(?:{_WORDS}))=)[^\s&;'\"\\]+", re.I
)
# A shorter one is a placeholder such as "none", which other text may hold by chance.
_SHORTEST = 6
_IN_ENVIRONMENT = ("_KEY", "_TOKEN", "_SECRET", "_PASSWORD")
_FOLDERS = re.compile(r"""(?<![^\s'"(=,\[])(?:~|[A-Za-z]:)?[/\\](?:[^\s'"/\\]+[/\\])+""")
_known: set[str] = set()


def hidden(value: T, *, by_name: bool = False) -> T:
    """Settings without their credentials, which `without_secrets` then finds in any text too.

    With `by_name`, only those under an unmistakable name go, so no two models come to look alike.
    """

    def hide(name: str, item: Any, is_secret: bool) -> Any:
        is_secret |= bool(_NAME.search(re.sub("(?<=[a-z])(?=[A-Z])", "_", name)))
        if isinstance(item, Mapping):
            return {key: hide(str(key), one, is_secret) for key, one in item.items()}
        if isinstance(item, list | tuple):
            return [hide(name, one, is_secret) for one in item]
        if type(item) not in (str, int) or item == "":
            return item
        if is_secret or (not by_name and _DOUBTFUL.fullmatch(f"{name.replace('-', '_')}={item}")):
            _known.add(str(item))
            return HIDDEN
        return item if by_name or type(item) is int else _scrubbed(item)

    hide("", value, False)  # One credential may stand under two names.
    return cast(T, hide("", value, False))


def secret_names(*settings: Mapping[str, Any]) -> list[str]:
    """The keys of the settings that hold a credential."""
    return [key for one in settings for key, value in hidden(one).items() if HIDDEN in str(value)]


def _scrubbed(text: str) -> str:
    for secret in sorted(_known - {HIDDEN}, key=len, reverse=True):
        if len(secret) >= _SHORTEST:
            text = text.replace(secret, HIDDEN)
    return _ASSIGNED.sub(rf"\1{HIDDEN}", _IN_TEXT.sub(HIDDEN, text))


def without_secrets(text: str) -> str:
    """Without what `hidden` has met, the environment's credentials, and what looks like one."""
    hidden({key: os.environ[key] for key in os.environ if key.endswith(_IN_ENVIRONMENT)})
    return _scrubbed(text)


def without_places(text: str, folders: Iterable[str] = ()) -> str:
    """For text that is passed on. A path keeps what lies below one of `folders`, else its name."""
    for folder in sorted({*folders, os.path.expanduser("~")}, key=len, reverse=True):  # noqa: PTH111
        if os.path.isabs(folder) and len(folder) > 3:  # noqa: PTH117
            text = re.sub(rf"(?<![\w./-]){re.escape(folder + os.sep)}", "", text)
    return _FOLDERS.sub("", text)
