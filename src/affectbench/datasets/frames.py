"""Finding extracted video frames, and joining them to labelled frames by number."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from affectbench.core.errors import AmbiguousError, counted, some
from affectbench.core.names import IMAGE_SUFFIXES
from affectbench.core.notices import Notice
from affectbench.datasets.folders import files_in, subfolders
from affectbench.tables.table import Table

_LAST_NUMBER = re.compile(r"\d+$")
_SEARCH_DEPTH = 3

# For each recording, its image files by the number in their names.
Frames = dict[str, dict[int, Path]]


def parts_by_subject(parts: Sequence[Collection[str]]) -> dict[str, str]:
    return {subject: f"part{k}" for k, subjects in enumerate(parts, 1) for subject in subjects}


def find_frames(place: Path, recording: re.Pattern[str]) -> Frames:
    """The frames in folders whose path ends like `recording`; its groups name the recording."""
    found: Frames = {}
    level = [place]
    for _ in range(_SEARCH_DEPTH + 1):
        folders, level = [folder for parent in level for folder in subfolders(parent)], []
        for folder in folders:
            if not (match := recording.search(folder.relative_to(place).as_posix())):
                level.append(folder)
            elif images := numbered_images(folder):
                name = "/".join(match.groups()).upper()
                if name in found:
                    raise AmbiguousError(
                        f"{next(iter(found[name].values())).parent} and {folder} both hold frames "
                        f"of {name}. Keep one copy of the frames below {place}."
                    )
                found[name] = images
    return found


def numbered_images(folder: Path) -> dict[int, Path]:
    images: dict[int, Path] = {}
    for file in files_in(folder, IMAGE_SUFFIXES):
        if digits := _LAST_NUMBER.search(file.stem):
            first = images.setdefault(int(digits[0]), file)
            if first is not file:
                raise AmbiguousError(f"{first} and {file} have the same frame number. Remove one.")
    return images


def whole_numbers(table: Table, column: str, allowed: Collection[int] | None = None) -> list[int]:
    """Every row needs one, and with `allowed` it must be among them."""
    values = table.numbers(column)
    good = (values >= 0) & (values % 1 == 0)
    if allowed is not None:
        good &= values.is_in([float(number) for number in allowed])
    wanted = "a whole number" if allowed is None else f"one of {some(allowed, 10)}"
    table.refuse(
        ~good.fill_null(False),
        lambda index: (
            f"'{table.headers[column]}' holds '{table.text(column)[index] or ''}', not {wanted}. "
            "Restore the file."
        ),
    )
    return values.cast(int).to_list()


def frame_numbers(table: Table, column: str) -> list[int]:
    numbers = whole_numbers(table, column)
    if len(set(numbers)) < len(numbers):
        table.refuse_repeats(table.numbers(column).cast(int), "frame", "Keep one row per frame.")
    return numbers


def missing_notices(missing: Sequence[str], frames: Mapping[str, object]) -> list[Notice]:
    if not missing:
        return []
    message = (
        f"No image for {counted(len(missing), 'labelled frame')}: {some(missing, 3)}. "
        "In a run, these count as unreadable."
        if frames
        else "This copy has labels but no frames: enough to score predictions, not to run a model."
    )
    return [Notice("frames-missing", message, "note")]
