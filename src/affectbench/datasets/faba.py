"""FABA-Instruct's two test files. Its training files hold conversations without labels."""

from pathlib import Path

from affectbench.core.action_units import Units, parse_units
from affectbench.core.emotions import BASIC_SEVEN
from affectbench.core.errors import InputError
from affectbench.core.options import DataOptions
from affectbench.core.records import Record, Target
from affectbench.datasets import facial_r1_lines
from affectbench.datasets.facial_r1_lines import image_root
from affectbench.datasets.folders import child
from affectbench.datasets.gold import refuse_absent_lists, unit_lists
from affectbench.datasets.labels import gold_labels
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.media.images import ImageFile
from affectbench.tables.reading import read_table

_CODES = dict(
    enumerate(("happiness", "sadness", "surprise", "anger", "neutral", "disgust", "fear"))
)


def _read_task(file: Path, task: str) -> list[Record]:
    table = read_table(file)
    if absent := [column for column in ("image", "gpt4", "label") if not table.has(column)]:
        raise InputError(f"{file} has no '{absent[0]}'. {table.list_columns()} Restore the file.")
    names, texts = table.filled("image"), table.filled("gpt4")
    table.refuse_repeats(names, "image", "Keep one entry per image.")
    if task == "au":
        refuse_absent_lists(table, "label")
        gold = zip(unit_lists(table, "label"), texts, strict=True)
        targets = [Target(None, Units(parse_units(units)), text) for units, text in gold]
    else:
        labels = gold_labels(table, "label", _CODES, BASIC_SEVEN)
        targets = [Target(label, None, text) for label, text in zip(labels, texts, strict=True)]
    root = image_root(file, names)
    # One image may be in both tasks, with two descriptions.
    return [
        Record(
            f"{task}/{name}", target, {"image": ImageFile(root / name)}, f"{task}_test", path=name
        )
        for name, target in zip(names, targets, strict=True)
    ]


def _read_official(place: Path, options: DataOptions) -> Contents | None:
    records = []
    for task in ("au", "emotion"):
        name = f"eval_{task}_anno.json"
        if file := place if place.name.lower() == name else child(place, name):
            records += _read_task(file, task)
    return Contents(records) if records else None


READER = Reader(
    name="faba",
    title="FABA-Instruct",
    obtain="Li et al. 2024: see github.com/JackYFL/EmoLA for the annotations and the images.",
    layouts=(
        Layout(
            "official release",
            "eval/eval_au_anno.json or eval/eval_emotion_anno.json, and images/",
            _read_official,
        ),
        facial_r1_lines.layout("faba"),
    ),
)
