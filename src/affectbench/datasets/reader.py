"""A reader is a list of layouts. It finds out by itself which one lies at a path."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from affectbench.core.errors import DataNotFoundError, InputError
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Dataset, Record, with_storable_names
from affectbench.datasets.folders import subfolders
from affectbench.tables.candidates import choose

ROOT_UNUSED = "image-root-unused"


@dataclass(frozen=True)
class Contents:
    """`detail` names settings that they were read with, and is added to the packaging.

    `read_training` is called only for a model that trains, and gives further records.
    """

    records: list[Record]
    notices: Sequence[Notice] = ()
    detail: str = ""
    read_training: Callable[[], list[Record]] | None = None


@dataclass(frozen=True)
class Layout:
    """`read` returns None where the place holds something else."""

    name: str
    description: str
    read: Callable[[Path, DataOptions], Contents | None]
    met_real_data: bool = False
    takes_image_root: bool = False


@dataclass(frozen=True)
class Reader:
    """Archives unpack into wrapper folders, so layouts are also sought `depth` folders down.

    `generic` layouts, such as class folders, fit other data sets too. `also_in` names the data
    sets in whose folder this one may lie. `citation` is a whole BibTeX entry, or a key of the
    included bibliography; it defaults to the entry under the reader's name.
    """

    name: str
    title: str
    obtain: str
    layouts: tuple[Layout, ...]
    cropped: bool = True
    depth: int = 2
    generic: bool = False
    also_in: tuple[str, ...] = ()
    citation: str | None = None

    def read(self, path: Path, options: DataOptions) -> Dataset:
        if not path.exists():
            raise DataNotFoundError(f"{path} does not exist. Point --data at {self.title}.")
        level = [path]
        for _ in range(self.depth + 1):
            found: dict[str, Dataset] = {}
            for place in level:
                # Beside a copy that can be read, a folder that can't is no candidate.
                with suppress(*[InputError] * bool(found)):
                    if dataset := self._read_at(place, options):
                        found[str(place.relative_to(path))] = dataset
            own = [name for name in found if Path(name).name.lower() == self.name]
            if name := choose(found, where=path, role=self.title, flag="--data", sure=own):
                return found[name]
            level = [folder for place in level for folder in subfolders(place)]
        layouts = "".join(f"\n  {layout.name}: {layout.description}" for layout in self.layouts)
        raise DataNotFoundError(
            f"{path} does not hold {self.title} in a known layout. Unpack any archive, and point "
            f"--data at one of these:{layouts}"
        )

    def _read_at(self, place: Path, options: DataOptions) -> Dataset | None:
        for layout in self.layouts:
            if contents := layout.read(place, options):
                notices = tuple(contents.notices)
                if options.image_root and not layout.takes_image_root:
                    message = f"--image-root has no effect: {self.title} is read from {place}."
                    notices += (Notice(ROOT_UNUSED, message, "note"),)
                packaging = layout.name + (contents.detail and f" ({contents.detail})")
                records = list(map(with_storable_names, contents.records))
                found = self.name, str(place), packaging, records, self.cropped, notices
                return Dataset(*found, contents.read_training)
        return None
