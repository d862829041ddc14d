"""RAF-AU: the action units of faces from the web. The release has no split."""

from pathlib import Path

from affectbench.core.action_units import Units, parse_units
from affectbench.core.errors import counted
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Record, Target
from affectbench.datasets import facial_r1_lines
from affectbench.datasets.folders import child, subfolders, walk
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.datasets.unit_lists import unit_lists
from affectbench.media.images import ImageFile
from affectbench.tables.reading import read_table

ROWS = 4_601


def _aligned_images(place: Path) -> dict[str, Path]:
    folders = (child(parent, "aligned") for parent in (place, *subfolders(place)))
    folder = next(filter(None, folders), None)
    return {file.name: file for _, file in walk(folder)} if folder else {}


def _read_official(place: Path, options: DataOptions) -> Contents | None:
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


READER = Reader(
    name="raf-au",
    title="RAF-AU",
    obtain="Ask its authors (Yan et al. 2020) for the aligned images. Non-commercial research.",
    layouts=(
        Layout("official release, aligned", "RAFAU_label.txt and aligned/", _read_official),
        facial_r1_lines.layout("raf-au"),
    ),
)
