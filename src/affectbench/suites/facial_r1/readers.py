"""The data sets that only Facial-R1 uses: FABA-Instruct, RAF-AU and FEA-20K."""

from pathlib import Path

from affectbench.core.action_units import Units, parse_units
from affectbench.core.emotions import BASIC_SEVEN
from affectbench.core.errors import counted
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Record, Target
from affectbench.datasets import facial_r1_lines
from affectbench.datasets.folders import (
    child,
    find_image_root,
    none_at_given_root,
    subfolders,
    walk,
)
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.media.images import ImageFile
from affectbench.tables.gold import gold_labels, refuse_absent_lists, unit_lists
from affectbench.tables.reading import read_table

_CODES = dict(
    enumerate(("happiness", "sadness", "surprise", "anger", "neutral", "disgust", "fear"))
)
# The release's own folder, with which its image paths begin.
_TOP_FOLDER = "FABAInstruct/"


def _images(file: Path, names: list[str], options: DataOptions) -> tuple[list[Path], list[Notice]]:
    """The top folder may have been renamed."""
    root, notices = find_image_root(file, names, options.image_root)
    if root:
        return [root / name for name in names], notices
    inner = [name.removeprefix(_TOP_FOLDER) for name in names]
    root, inner_notices = find_image_root(file, inner, options.image_root)
    if root:
        return [root / name for name in inner], inner_notices
    if options.image_root:
        raise none_at_given_root(file, names[0], options.image_root)
    return [file.parent / name for name in names], notices


def _read_task(file: Path, task: str, options: DataOptions) -> Contents:
    table = read_table(file).needing("image", "gpt4", "label")
    names, texts = table.filled("image"), table.filled("gpt4")
    table.refuse_repeats(names, "image", "Keep one entry per image.")
    if task == "au":
        refuse_absent_lists(table, "label")
        gold = zip(unit_lists(table, "label"), texts, strict=True)
        targets = [Target(None, Units(parse_units(units)), text) for units, text in gold]
    else:
        labels = gold_labels(table, "label", _CODES, BASIC_SEVEN)
        targets = [Target(label, None, text) for label, text in zip(labels, texts, strict=True)]
    images, notices = _images(file, names.to_list(), options)
    # One image may be in both tasks, with two descriptions.
    records = [
        Record(f"{task}/{name}", target, {"image": ImageFile(image)}, f"{task}_test", path=name)
        for name, target, image in zip(names, targets, images, strict=True)
    ]
    return Contents(records, notices)


def _read_faba(place: Path, options: DataOptions) -> Contents | None:
    """Its two test files. Its training files hold conversations without labels."""
    records: list[Record] = []
    notices: list[Notice] = []
    for task in ("au", "emotion"):
        name = f"eval_{task}_anno.json"
        if file := place if place.name.lower() == name else child(place, name):
            read = _read_task(file, task, options)
            records += read.records
            notices += read.notices
    return Contents(records, notices) if records else None


FABA = Reader(
    name="faba",
    title="FABA-Instruct",
    obtain="Li et al. 2024: see github.com/JackYFL/EmoLA for the annotations and the images.",
    layouts=(
        Layout(
            "official release",
            "eval/eval_au_anno.json or eval/eval_emotion_anno.json, and eval/images/",
            _read_faba,
            takes_image_root=True,
        ),
        facial_r1_lines.layout("faba"),
    ),
)


ROWS = 4_601


def _aligned_images(place: Path) -> dict[str, Path]:
    folders = (child(parent, "aligned") for parent in (place, *subfolders(place)))
    folder = next(filter(None, folders), None)
    return {file.name: file for _, file in walk(folder)} if folder else {}


def _read_raf_au(place: Path, options: DataOptions) -> Contents | None:
    file = child(place, "RAFAU_label.txt")
    if file is None:
        return None
    table = read_table(file, names=("file", "units"))
    names, cells = table.filled("file"), table.filled("units")
    table.refuse_repeats(names, "file", "Keep one row per image.")
    images, records = _aligned_images(place), []
    for name, cell, units in zip(names, cells, unit_lists(table, "units"), strict=True):
        if cell.lower() != "null":
            aligned = f"{name.partition('.')[0].removesuffix('_aligned')}_aligned.jpg"
            image = ImageFile(images.get(aligned, place / "aligned" / aligned))
            target = Target(action_units=Units(parse_units(units)))
            records.append(Record(name, target, {"image": image}, path=aligned))
    notices = []
    if uncoded := len(table) - len(records):
        message = f"Left out {counted(uncoded, 'image')} whose action units are 'null' in {file}."
        notices.append(Notice("not-annotated", message, "note"))
    if len(table) != ROWS:
        message = f"{file} has {counted(len(table), 'row')}, and the official file {ROWS:,}."
        notices.append(Notice("count-differs", message))
    return Contents(records, notices)


RAF_AU = Reader(
    name="raf-au",
    title="RAF-AU",
    obtain="Ask its authors (Yan et al. 2020) for the aligned images. Non-commercial research.",
    layouts=(
        Layout("official release, aligned", "RAFAU_label.txt and aligned/", _read_raf_au),
        facial_r1_lines.layout("raf-au"),
    ),
)


FEA_20K = Reader(
    name="fea-20k",
    citation="facial-r1",
    title="FEA-20K",
    obtain=(
        "Wu et al. 2025: see github.com/RobitsG/Facial-R1. The images belong to their source "
        "data sets, each with its own licence."
    ),
    layouts=(facial_r1_lines.layout("fea-20k"),),
)
