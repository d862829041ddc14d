"""Class names. Classes travel by name, never by position."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence

from affectbench.core.action_units import unit_name, unit_number
from affectbench.core.errors import OptionError

BASIC_SEVEN = ("anger", "disgust", "fear", "happiness", "sadness", "surprise", "neutral")

_INFLECTIONS = {
    "anger": ("angry", "angered"),
    "contempt": ("contemptuous",),
    "disgust": ("disgusted",),
    "fear": ("fearful",),
    "happiness": ("happy",),
    "neutral": ("neutrality",),
    "sadness": ("sad",),
    "surprise": ("surprised",),
}
_NOUNS = {form: noun for noun, forms in _INFLECTIONS.items() for form in (noun, *forms)}

# Some data sets keep these apart (GEMEP has joy), so they apply only where the class is absent.
_NEAR_SYNONYMS = {"joy": "happiness", "joyful": "happiness", "afraid": "fear", "scared": "fear"}
# CASME II writes one, and SAMM the other.
_REST = {"other": "others", "others": "other"}

_CODE = re.compile(r"[+-]?\d{1,9}(?:[.,]0*|(?:[.,]\d+)?[eE][+-]0\d)?")


def spelled(name: str) -> str:
    """In one letter case and spacing, and still the same word."""
    folded = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    folded = folded.rstrip(".\0") or folded
    unit = unit_number(folded)
    return unit_name(unit) if unit else folded


def canonical(name: str) -> str:
    """One spelling per class: `Happy` and ` happiness` are both `happiness`."""
    return _NOUNS.get(word := spelled(name), word)


def resolve(name: str, classes: Collection[str]) -> str:
    """The member of `classes` that `name` means, else its canonical spelling."""
    if (name := spelled(name)) in classes:
        return name
    name = _NOUNS.get(name, name)
    synonym = _NEAR_SYNONYMS.get(name) or _REST.get(name)
    return synonym if name not in classes and synonym and synonym in classes else name


def is_emotion(name: str) -> bool:
    return canonical(name) in _INFLECTIONS or canonical(name) in _NEAR_SYNONYMS


def spellings(name: str) -> tuple[str, ...]:
    """A canonical name and its inflections."""
    return (name, *_INFLECTIONS.get(name, ()))


def as_code(text: str) -> int | None:
    """The integer that a cell holds. Data frames save 3 as `3.0`, and NumPy as `3.00e+00`."""
    if not _CODE.fullmatch(text.strip()):
        return None
    number = float(text.replace(",", "."))
    return int(number) if number.is_integer() else None


ClassCodes = str | Sequence[str] | Mapping[int, str]
_CODES_OF_FILE = re.compile(r"(?i)(?:^|;)\s*([\w.-]+\.(?:h5|hdf5|csv)):([^;]*)")


def codes_and_files(given: ClassCodes | None) -> tuple[dict[int, str], dict[str, dict[int, str]]]:
    """The codes of `--classes` for any file, and those for one file alone: `labels.csv:a,b;`."""
    if not isinstance(given, str) or not (parts := _CODES_OF_FILE.findall(given)):
        return parse_codes(given), {}
    general = parse_codes(_CODES_OF_FILE.sub("", given).strip("; ") or None)
    return general, {file.lower(): parse_codes(names) for file, names in parts}


def parse_codes(declared: ClassCodes | None) -> dict[int, str]:
    """Names for integer codes, from `a,b,c` (0, 1, 2) or `1=a,2=b`."""
    if declared is None:
        return {}
    if isinstance(declared, Mapping):
        return {code: canonical(name) for code, name in declared.items()}
    entries = declared.split(",") if isinstance(declared, str) else list(declared)
    numbered = any("=" in entry for entry in entries)
    codes: dict[int, str] = {}
    for position, entry in enumerate(entries):
        number, _, name = entry.partition("=") if numbered else (str(position), "", entry)
        code = as_code(number)
        if code is None or not name.strip() or code in codes:
            raise OptionError(
                f"--classes can't use '{entry}'. Give names in code order, as in anger,fear, "
                "or number each of them once, as in 1=anger,2=fear."
            )
        codes[code] = canonical(name)
    if not numbered and len(set(codes.values())) < len(codes):
        raise OptionError(
            "--classes names a class twice. To merge codes on purpose, number them: 0=a,1=a,2=b."
        )
    return codes


def class_name(text: str, codes: Mapping[int, str]) -> str:
    """The class that a cell or folder names. Raises ValueError, with the remedy, for a bad code."""
    code = as_code(text)
    if code is None:
        return canonical(text)
    if codes.get(code):
        return codes[code]
    if codes:
        known = ",".join(f"{number}={name}" for number, name in codes.items())
        raise ValueError(
            f"the code {code} is not among {known}. Correct it, or name every code with --classes."
        )
    raise ValueError(
        f"'{text}' is an integer code, and data sets number their classes differently. "
        "Name the codes with --classes a,b,c (for 0, 1, 2) or --classes 1=a,2=b."
    )
