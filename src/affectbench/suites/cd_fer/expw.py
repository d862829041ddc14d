"""ExpW: faces in whole photos from the web. It has no split; a face's group is its photo."""

from pathlib import Path

from affectbench.core.emotions import BASIC_SEVEN
from affectbench.core.errors import DataError
from affectbench.core.options import DataOptions
from affectbench.core.records import Record, Target
from affectbench.datasets.face_annotations import face_in, listed_boxes, refuse_absent_images
from affectbench.datasets.folders import child
from affectbench.datasets.reader import Contents, Layout, Reader
from affectbench.tables.gold import gold_labels
from affectbench.tables.reading import read_table

FACES = 91_793
# Top comes before left.
_FIELDS = ("photo", "face", "top", "left", "right", "bottom", "confidence", "label")


def _read_list(place: Path, options: DataOptions) -> Contents | None:
    if place.is_file():
        file = place if place.suffix.lower() == ".lst" else None
        place = place.resolve().parent
        place = place.parent if place.name.lower() == "label" else place
    else:
        file = child(child(place, "label") or place, "label.lst")
    if file is None:
        return None
    photos = child(child(place, "image", "images") or place, "origin") or child(place, "origin")
    if photos is None:
        raise DataError(f"{place} has ExpW's labels but no image/origin/. Unpack the photos there.")
    table = read_table(file, names=_FIELDS)
    names = table.filled("photo")
    ids = names + "#" + table.filled("face")
    table.refuse_repeats(ids, "face", "Keep one row per photo and face number.")
    labels = gold_labels(table, "label", dict(enumerate(BASIC_SEVEN)), BASIC_SEVEN)
    refuse_absent_images(table, (photos / name for name in names), photos)
    rows = zip(ids, names, labels, listed_boxes(table), strict=True)
    return Contents(
        [
            Record(face, Target(label), face_in(photos / name, box), group=name, path=name)
            for face, name, label, box in rows
        ]
    )


READER = Reader(
    name="expw",
    title="ExpW",
    obtain="Expression in-the-Wild, from its authors' project page.",
    layouts=(
        Layout(
            "official release",
            "label/label.lst and image/origin/",
            _read_list,
            met_real_data=True,
        ),
    ),
)
