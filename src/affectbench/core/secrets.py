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
_FLAG = re.compile(rf"(--|X-)?({_WORDS}|token)", re.I)
# These also name harmless things, such as a checkpoint's key, so the value must look the part.
_DOUBTFUL = re.compile(
    r"\w*(key|token|signature)s?=((?=.*\d)(?=.*[a-z])[\w+=~-]{12,}|[a-z]{24,})|\w*token=[^<\[\s]{8,}",
    re.I,
)
_IN_TEXT = re.compile(
    r"(?<=://)[^/\s@]+(?=@)"
    r"|(?<![\w/.-])(?:sk-(?=[\w-]*\d)[\w-]{16,}|(?:hf|ghp|gsk)_[A-Za-z0-9]{20,}|(?:AIza|AKIA)[\w-]{16,})"
    r"|(?<=Bearer )[\w.+/=~-]{8,}|eyJ[\w-]+\.eyJ[\w.-]+"
)
# A name and its value in a query, a command line, a header or JSON text.
_ASSIGNED = re.compile(
    rf"((?:[?&](?:key|token|sig|[\w-]*signature)|(?<![a-z])(?:{_WORDS}))="
    rf"|--(?:{_WORDS}|token) +|(?:Authorization|-Key): (?:\w+ )?"
    rf"""|(?<![a-z])(?:{_WORDS})\\*["']: *\\*["'](?:Basic |Bearer )?)"""
    r"""(?P<value>[^\s&;'"\\]+)""",
    re.I,
)
# A shorter one is a placeholder such as "none", which other text may hold by chance.
_SHORTEST, _LONGEST_WORD = 6, 16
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
            # As in ["--password", "..."], or a header's name and value.
            names = [
                name,
                *(one if type(one) is str and _FLAG.fullmatch(one) else name for one in item),
            ]
            return [hide(key, one, is_secret) for key, one in zip(names, item, strict=False)]
        if type(item) not in (str, int) or item == "":
            return item
        if is_secret or (not by_name and _DOUBTFUL.fullmatch(f"{name.replace('-', '_')}={item}")):
            _known.add(str(item))
            return HIDDEN
        if by_name or type(item) is int:
            return item
        _known.update(found["value"] for found in _ASSIGNED.finditer(item))
        return _scrubbed(item)

    hide("", value, False)  # One credential may stand under two names.
    return cast(T, hide("", value, False))


def secret_names(*settings: Mapping[str, Any]) -> list[str]:
    """The keys of the settings that hold a credential."""
    return [key for one in settings for key, value in hidden(one).items() if HIDDEN in str(value)]


def _scrubbed(text: str, *, keep_words: bool = False) -> str:
    for secret in sorted(_known - {HIDDEN}, key=len, reverse=True):
        if len(secret) >= (_LONGEST_WORD if keep_words and secret.isalpha() else _SHORTEST):
            text = text.replace(secret, HIDDEN)
    return _ASSIGNED.sub(rf"\1{HIDDEN}", _IN_TEXT.sub(HIDDEN, text))


def without_secrets(text: str, *, keep_words: bool = False) -> str:
    """Without what `hidden` has met, the environment's credentials, and what looks like one.

    `keep_words` is for an answer, whose class may happen to be someone's password.
    """
    hidden({key: os.environ[key] for key in os.environ if key.endswith(_IN_ENVIRONMENT)})
    return _scrubbed(text, keep_words=keep_words)


def holds_secret(content: bytes) -> bool:
    return any(
        s.encode() in content for s in _known - {HIDDEN} if len(s) > _SHORTEST and not s.isalpha()
    )


def without_places(text: str, folders: Iterable[str] = ()) -> str:
    """For text that is passed on. A path keeps what lies below one of `folders`, else its name."""
    text = text.replace("file://", "")
    for folder in sorted({*folders, os.path.expanduser("~")}, key=len, reverse=True):  # noqa: PTH111
        if os.path.isabs(folder) and len(folder) > 3:  # noqa: PTH117
            text = re.sub(rf"(?<![\w./-]){re.escape(folder + os.sep)}", "", text)
    return _FOLDERS.sub("", text)
