"""The GiMeFive authors' layout: flat folders beside headerless label files."""

from pathlib import Path

from affectbench.core.emotions import as_code, canonical
from affectbench.core.errors import NotFoundError
from affectbench.core.names import IMAGE_SUFFIXES
from affectbench.core.records import Record, Target
from affectbench.datasets.folders import SPLIT_NAMES, child, left_out, walk
from affectbench.datasets.reader import Contents
from affectbench.media.images import ImageFile
from affectbench.tables.gold import gold_labels
from affectbench.tables.reading import read_table

CLASSES = ("happiness", "surprise", "sadness", "anger", "disgust", "fear")
PACKAGING = "GiMeFive flat folders"


def read_flat_folders(place: Path, infix: str) -> Contents | None:
    """Reads `train/` with `train<infix>_labels.csv`, and so on for `valid` and `test`."""
    if not child(place, f"test{infix}_labels.csv"):
        return None
    records, unlisted = [], []
    for part in ("train", "valid", "test"):
        file, folder = child(place, f"{part}{infix}_labels.csv"), child(place, part)
        if file and folder:
            listed = _read_part(file, folder, SPLIT_NAMES[part])
            records += listed
            ids = {record.id for record in listed}
            images = walk(folder, f"{folder.name}/", IMAGE_SUFFIXES)
            unlisted += [name for name, _ in images if name not in ids]
    return Contents(records, left_out(unlisted, place, "have no label")) if records else None


def _read_part(file: Path, folder: Path, split: str) -> list[Record]:
    table = read_table(file, names=("file", "code"))
    first_name, first_code = table.text("file")[0] or "", table.text("code")[0] or ""
    if "." not in first_name and as_code(first_code) is None:
        # Someone added a header. A first row that names a file is data.
        table = table.keep(table.text("file").ne_missing(first_name))
    names = table.filled("file")
    table.refuse_repeats(names, "file", "Keep one row per image.")
    labels = gold_labels(table, "code", dict(enumerate(CLASSES)), CLASSES)
    records = []
    for index, (name, label) in enumerate(zip(names, labels, strict=True)):
        spelled = canonical(name.rpartition(".")[0].rpartition("_")[2])
        if spelled in CLASSES and spelled != label:
            raise table.error(
                index,
                f"the code means {label}, but the file is named {name}. "
                f"Use the codes 0 to 5 for {', '.join(CLASSES)}.",
            )
        image = ImageFile(folder / name)
        records.append(Record(f"{folder.name}/{name}", Target(label), {"image": image}, split))
    if not any((folder / name).is_file() for name in names):
        raise NotFoundError(f"None of the images that {file} lists is in {folder}. Put them there.")
    return records
