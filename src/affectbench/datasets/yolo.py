"""A YOLO export: a text file per picture, with a line for each box and its class."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from affectbench.core.emotions import class_name, parse_codes
from affectbench.core.errors import DataError
from affectbench.core.hashing import fingerprint
from affectbench.core.names import IMAGE_SUFFIXES
from affectbench.core.options import DataOptions
from affectbench.core.records import Record, Source, Target
from affectbench.core.samples import Pixels
from affectbench.datasets.folders import child, files_in, left_out, split_folders, split_in, walk
from affectbench.datasets.reader import Contents
from affectbench.media.crops import inside
from affectbench.media.images import ImageFile
from affectbench.tables.candidates import choose
from affectbench.tables.formats import read_text


@dataclass(frozen=True, slots=True)
class _Part:
    """`shares` are the box's centre and size, as shares of the picture's sides."""

    source: Source
    shares: tuple[float, ...]

    def load(self) -> Pixels:
        pixels, (x, y, across, down) = self.source.load(), self.shares
        left, right = (round((x + end * across) * pixels.shape[1]) for end in (-0.5, 0.5))
        top, bottom = (round((y + end * down) * pixels.shape[0]) for end in (-0.5, 0.5))
        return inside(pixels, (left, top, right, bottom))

    def digest(self) -> str:
        return fingerprint(self.source.digest(), self.shares)


def _declared_codes(place: Path) -> Mapping[int, str]:
    import yaml  # type: ignore[import-untyped, unused-ignore]

    found = {}
    for file in (file for file in files_in(place) if file.suffix in (".yaml", ".yml")):
        try:
            settings = yaml.load(read_text(file), yaml.BaseLoader)  # Every value stays text.
        except (yaml.YAMLError, RecursionError):
            raise DataError(f"{file} is not valid YAML. Repair it, or give --classes.") from None
        if isinstance(settings, dict) and (names := settings.get("names")):
            listed = (
                list(map("{0[0]}={0[1]}".format, names.items()))
                if isinstance(names, dict)
                else names
            )
            found[file.name] = parse_codes(listed)
    if lines := child(place, "classes.txt") or child(place / "labels", "classes.txt"):
        found[lines.name] = parse_codes(read_text(lines).strip().splitlines())
    flag = "its classes, as in --classes a,b,c"
    name = choose(
        found,
        where=place,
        role="the class names",
        flag=flag,
        same=lambda a, b: found[a] == found[b],
    )
    return found[name] if name else {}


def _boxes(file: Path, codes: Mapping[int, str]) -> Iterator[tuple[str, tuple[float, ...]]]:
    for row, line in enumerate(read_text(file).splitlines() if file.is_file() else (), 1):
        try:
            if words := line.split():
                shares = tuple(map(float, words[1:]))
                if len(shares) != 4 or not all(0 <= share <= 1.01 for share in shares):
                    raise ValueError("a line is a class and four shares from 0 to 1. Correct it.")
                yield class_name(words[0], codes), shares
        except ValueError as error:
            raise DataError(f"{file}, row {row}: {error}") from None


def read_yolo(place: Path, options: DataOptions) -> Contents | None:
    """`[split/]images` beside `labels`. The splits may also be folders inside those two."""
    parents = [place, *(folder for _, folder in split_folders(place))]
    pairs = [(i, ls) for p in parents if (i := child(p, "images")) and (ls := child(p, "labels"))]
    if not any(name.endswith(".txt") for _, labels in pairs for name, _ in walk(labels)):
        return None
    codes, records, unlabelled = options.codes or _declared_codes(place), [], []
    for images, labels in pairs:
        for name, file in walk(images, f"{images.relative_to(place).as_posix()}/", IMAGE_SUFFIXES):
            boxes = list(_boxes((labels / file.relative_to(images)).with_suffix(".txt"), codes))
            split = next(filter(None, map(split_in, name.split("/")[:-1])), None)
            unlabelled += [] if boxes else [name]
            for number, (label, shares) in enumerate(boxes, 1):
                sample, group = (f"{name}#{number}", name) if len(boxes) > 1 else (name, None)
                inputs = {"image": _Part(ImageFile(file), shares)}
                records.append(Record(sample, Target(label), inputs, split, group, path=name))
    return Contents(records, left_out(unlabelled, place, "have no box")) if records else None
