"""CREMA-D. A clip's name holds its actor, sentence, intended emotion and level."""

import re
from collections import defaultdict
from pathlib import Path

from affectbench.core.clips import MarkedClip
from affectbench.core.errors import DataError
from affectbench.core.options import DataOptions
from affectbench.core.records import Record, Target
from affectbench.datasets.folders import child, given_root
from affectbench.datasets.footage import find_clips, labels_only, one_copy
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.suites.video.clip_lists import as_clip
from affectbench.tables.reading import read_table

_CLASSES = {
    "ANG": "anger",
    "DIS": "disgust",
    "FEA": "fear",
    "HAP": "happiness",
    "SAD": "sadness",
    "NEU": "neutral",
}
COUNTS = dict.fromkeys(_CLASSES.values(), 1_271) | {"neutral": 1_087}
# MAE-DFER's folds, by the last actor that each tests.
_LAST_ACTORS = (1018, 1036, 1054, 1072, 1091)
_NAME = re.compile(r"(?i)(\d{4})_([a-z]{3})_([a-z]{3})_([a-z]{1,2})")
_LIST, _NAME_HEADERS = "SentenceFilenames.csv", ("filename", "file")


def _record(name: str, clip: MarkedClip, where: str) -> Record:
    parts = _NAME.fullmatch(name)
    actor, sentence, code, level = map(str.upper, parts.groups()) if parts else ("0", "", "", "")
    if code not in _CLASSES or not 1001 <= int(actor) <= _LAST_ACTORS[-1]:
        raise DataError(
            f"{where}: '{name}' is not named like 1001_DFA_ANG_XX, with an actor from 1001 to 1091 "
            f"and one of {', '.join(_CLASSES)}. Correct or remove it."
        )
    return Record(
        name.upper(),
        Target(_CLASSES[code]),
        {"clip": clip},
        group=actor,
        fold=str(1 + sum(int(actor) > last for last in _LAST_ACTORS)),
        path=f"VideoFlash/{name.upper()}.flv",
        metadata={"sentence": sentence, "level": level},
    )


def _read_clips(place: Path, options: DataOptions) -> Contents | None:
    root = given_root(options.image_root) if options.image_root else child(place, "VideoFlash")
    copies = defaultdict(list)
    for clip in find_clips(root or place):
        if _NAME.fullmatch(clip.place.name):
            copies[clip.place.name.upper()].append(clip)
    found = filter(None, one_copy([copies[name] for name in sorted(copies)], None))
    records = [_record(one.place.name, as_clip(one), str(one.place.parent)) for one in found]
    return Contents(records) if records else None


def _read_list(place: Path, options: DataOptions) -> Contents | None:
    if not (file := place if place.suffix.lower() == ".csv" else child(place, _LIST)):
        return None
    table = read_table(file, _NAME_HEADERS)
    if not (column := next(filter(table.has, _NAME_HEADERS), None)):
        raise DataError(f"{file} has no 'Filename'. {table.list_columns()} Use {_LIST}.")
    names = table.filled(column).str.replace(r"\.\w+$", "")
    table.refuse_repeats(names.str.to_uppercase(), "clip", "Keep one row for it.")
    clip = MarkedClip(labels_only(file.parent, "the videos"))
    return Contents([_record(name, clip, table.where(row)) for row, name in enumerate(names)])


_CLIPS = Layout(
    "videos",
    "VideoFlash/1001_DFA_ANG_XX.flv, or a folder of frames per clip",
    _read_clips,
    True,
    True,
)
READER = Reader(
    name="crema-d",
    title="CREMA-D",
    obtain="Anyone may download it from github.com/CheyneyComputerScience/CREMA-D (ODbL).",
    layouts=(_CLIPS, Layout("list of clips", f"{_LIST} alone, for `score`", _read_list, True)),
)
