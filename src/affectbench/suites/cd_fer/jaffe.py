"""JAFFE: ten women pose seven expressions. The file name holds subject and label."""

import re
from pathlib import Path

from affectbench.core.emotions import BASIC_SEVEN, canonical, is_emotion
from affectbench.core.errors import AmbiguousError, DataError, counted, some
from affectbench.core.names import IMAGE_SUFFIXES
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Record, Target
from affectbench.datasets.face_annotations import face_in
from affectbench.datasets.folders import SPLIT_NAMES, files_in, subfolders, walk
from affectbench.datasets.reader import Contents, Layout, Reader

COUNTS = dict(zip(BASIC_SEVEN, (30, 29, 32, 31, 31, 30, 30), strict=True))
_CODES = dict(zip(("AN", "DI", "FE", "HA", "SA", "SU", "NE"), BASIC_SEVEN, strict=True))
_NAME = re.compile(rf"([A-Z]{{2}})[._-]({'|'.join(_CODES)})(\d)(?:[._-].*)?", re.IGNORECASE)


def _contents(place: Path, files: list[tuple[str, Path]]) -> Contents | None:
    records, skipped = [], []
    poses: dict[str, str] = {}
    for name, file in files:
        if not (named := _NAME.fullmatch(file.stem)):
            skipped.append(name)
            continue
        subject, code, pose = map(str.upper, named.groups())
        if (first := poses.setdefault(subject + code + pose, name)) != name:
            raise AmbiguousError(f"{place} holds one picture twice: {first} and {name}. Keep one.")
        folder = Path(name).parent.name
        if is_emotion(folder) and canonical(folder) != _CODES[code]:
            raise DataError(f"{file} is named as {_CODES[code]}. Move it to that class's folder.")
        records.append(Record(name, Target(_CODES[code]), face_in(file, None), group=subject))
    message = (
        f"Left out {counted(len(skipped), 'image')} of {place} not named like KA.AN1.39.tiff: "
        f"{some(skipped, 3)}."
    )
    notices = [Notice("files-skipped", message)] if skipped else []
    return Contents(records, notices) if records else None


def _read_flat(place: Path, options: DataOptions) -> Contents | None:
    return _contents(place, [(file.name, file) for file in files_in(place, IMAGE_SUFFIXES)])


def _read_folders(place: Path, options: DataOptions) -> Contents | None:
    """JAFFE has no split, so a copy's own is ignored."""
    folders = [f for f in subfolders(place) if is_emotion(f.name) or f.name.lower() in SPLIT_NAMES]
    return _contents(place, [one for f in folders for one in walk(f, f"{f.name}/", IMAGE_SUFFIXES)])


READER = Reader(
    name="jaffe",
    title="JAFFE",
    obtain="Ask for access on Zenodo (record 3451524). Non-commercial research.",
    layouts=(
        Layout(
            "official release",
            "one folder of files such as KA.AN1.39.tiff",
            _read_flat,
            met_real_data=True,
        ),
        Layout("class folders", "[<split>/]<class>/KA.AN1.39.jpg", _read_folders),
    ),
)
