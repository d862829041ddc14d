"""CK+: posed sequences from neutral to peak. It has no official split; the group is the subject."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from affectbench.core.emotions import BASIC_SEVEN, as_code, is_emotion
from affectbench.core.errors import DataError
from affectbench.core.names import IMAGE_SUFFIXES
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Record, Target
from affectbench.datasets.face_annotations import face_in, frames_as_scenes, numbers_in
from affectbench.datasets.folders import child, files_in, read_class_folders, subfolders, walk
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.media.crops import FivePoints
from affectbench.media.images import PixelText
from affectbench.tables.formats import read_text
from affectbench.tables.gold import gold_labels
from affectbench.tables.reading import read_table

# 309 labelled sequences that are not contempt: the first frame, and the last three.
FRAMES = 309 * 4
AUTHORS_PACKAGING, CSV_PACKAGING = "CD-FER's own split", "Kaggle CSV"
_PEAK_FRAMES = 3
_CODES = dict(
    enumerate(
        ("neutral", "anger", "contempt", "disgust", "fear", "happiness", "sadness", "surprise")
    )
)
_CSV_CODES = dict(enumerate((*BASIC_SEVEN, "contempt")))
_NAME = re.compile(r"(?:.*/)?(S\d{3})_\d{3}_\d{8}[^/]*", re.IGNORECASE)
_FIVE_OF_68 = (slice(36, 42), slice(42, 48), slice(30, 31), slice(48, 49), slice(54, 55))


def subject_of(sample_id: str) -> str | None:
    return named[1].upper() if (named := _NAME.fullmatch(sample_id)) else None


def _unpacked(place: Path, name: str, archive: str) -> Path | None:
    """Each archive may have been unpacked into a folder of its own name."""
    outer = child(place, name, archive)
    return outer and (child(outer, name) or outer)


def _label_in(file: Path) -> str:
    code = as_code(read_text(file))
    if code is None or code not in _CODES:
        raise DataError(f"{file} is not one emotion code from 0 to 7. Restore or remove it.")
    return _CODES[code]


def _five_of_68(file: Path) -> FivePoints | None:
    """Only where they come in the usual order, with eyes, nose and mouth from the top down."""
    values = numbers_in(file)
    if len(values) != 2 * 68:
        return None
    five = np.array([np.reshape(values, (68, 2))[part].mean(axis=0) for part in _FIVE_OF_68])
    upright = five[:2, 1].mean() < five[2, 1] < five[3:, 1].mean()
    return FivePoints(tuple(five.ravel().tolist())) if upright else None


def _read_official(place: Path, options: DataOptions) -> Contents | None:
    images = _unpacked(place, "cohn-kanade-images", "extended-cohn-kanade-images")
    if images is None:
        return None
    labels = _unpacked(place, "Emotion", "Emotion_labels")
    files = [(n, f) for n, f in walk(labels) if n.endswith("_emotion.txt")] if labels else []
    if not files:
        raise DataError(f"{place} has CK+'s images but no Emotion/. Unpack the labels there.")
    marks = _unpacked(place, "Landmarks", "Landmarks") or place / "Landmarks"
    records = []
    for name, file in files:
        sequence, label = name.rpartition("/")[0], _label_in(file)
        frames = files_in(images / sequence, IMAGE_SUFFIXES)
        if len(frames) <= _PEAK_FRAMES or f"{frames[-1].stem}_emotion.txt" != file.name:
            raise DataError(
                f"{images / sequence} is not the whole sequence that {file.name} labels. Unpack "
                "the images again."
            )
        first = [] if label == "contempt" else [(frames[0], "neutral")]
        for frame, shown in (*first, *((frame, label) for frame in frames[-_PEAK_FRAMES:])):
            points = _five_of_68(marks / sequence / f"{frame.stem}_landmarks.txt")
            inputs, sample_id = face_in(frame, None, points), f"{sequence}/{frame.name}"
            records.append(Record(sample_id, Target(shown), inputs, group=subject_of(sample_id)))
    return Contents(records)


def _read_authors_split(place: Path, options: DataOptions) -> Contents | None:
    records, notices = [], []
    for split, part in (("train", "Train"), ("test", "Val")):
        if folder := child(child(place, part) or place / part, f"CK+_{part}_crop"):
            found, skipped = read_class_folders(folder, options.codes)
            prefix = folder.relative_to(place).as_posix()
            records += [
                replace(r, id=f"{prefix}/{r.id}", split=split, group=subject_of(r.id))
                for r in found
            ]
            notices += skipped
    return Contents(records, notices) if records else None


def _read_folders(place: Path, options: DataOptions) -> Contents | None:
    """CK+ has no split, so a copy's own is ignored."""
    parents = [place, *(f for name in ("train", "test") if (f := child(place, name)))]
    classes = (f for parent in parents for f in subfolders(parent) if is_emotion(f.name))
    if not any(subject_of(file.name) for file in files_in(next(classes, place / "none"))):
        return None
    found, notices = read_class_folders(place, options.codes)
    for record in found:
        if not subject_of(record.id):
            raise DataError(
                f"{place / record.id} is not named like S010_004_00000017.png, so its subject is "
                "unknown. Restore its name, or remove it."
            )
    records = [replace(record, split=None, group=subject_of(record.id)) for record in found]
    return Contents(frames_as_scenes(records), notices)


def _read_csv(place: Path, options: DataOptions) -> Contents | None:
    named = place.is_file() and place.name.lower().startswith("ck")
    file = place if named else child(place, "ckextended.csv")
    if file is None:
        return None
    table = read_table(file, ("emotion", "pixels")).needing("emotion", "pixels")
    labels = gold_labels(table, "emotion", _CSV_CODES, _CSV_CODES.values())
    records = [
        Record(f"ckplus/{i}", Target(label), {"image": PixelText(pixels or "", 48, table.where(i))})
        for i, (label, pixels) in enumerate(zip(labels, table.frame["pixels"], strict=True))
    ]
    message = (
        f"{file.name} names no subjects: one person may be both adapted on and scored, and the "
        "interval is too narrow."
    )
    return Contents(records, [Notice("no-subjects", message)])


READER = Reader(
    name="ckplus",
    title="CK+",
    obtain="Ask its authors for the Extended Cohn-Kanade data set.",
    layouts=(
        Layout(
            "official release",
            "cohn-kanade-images/, Emotion/ and optionally Landmarks/",
            _read_official,
        ),
        Layout(
            AUTHORS_PACKAGING,
            "{Train/CK+_Train_crop,Val/CK+_Val_crop}/<class>/",
            _read_authors_split,
        ),
        Layout(
            "class folders",
            "<class>/S010_004_00000017.png, as in CK+48",
            _read_folders,
            met_real_data=True,
        ),
        Layout(CSV_PACKAGING, "ckextended.csv", _read_csv),
    ),
)
