"""Where each data set is. One that is absent must never be stood in for by another."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from affectbench.benchmarks.base import Benchmark
from affectbench.benchmarks.catalog import find_benchmark
from affectbench.core import registry
from affectbench.core.errors import DataNotFoundError, OptionError, did_you_mean
from affectbench.core.options import DataOptions
from affectbench.core.records import Dataset
from affectbench.datasets.arrays import Arrays
from affectbench.datasets.folders import child, subfolders
from affectbench.datasets.reader import Reader
from affectbench.tables.in_memory import columns_of

Place = str | Path | Arrays
DataPaths = Place | Mapping[str, Place] | None

# In a mapping of paths, the place for data sets that have no entry of their own.
ANY_DATASET = "*"
# These name a role, and may be any data set.
_ROLES = ("custom", "source", "target")


def as_mapping(data: DataPaths) -> Mapping[str, Place]:
    places = {} if data is None else data if isinstance(data, Mapping) else {ANY_DATASET: data}
    for place in places.values():
        if not isinstance(place, str | os.PathLike | Arrays):
            raise OptionError(
                f"The data can't be of type {type(place).__name__}. Give a path, or a dict of "
                "paths by data set. On a custom/ benchmark, `run`, `score` and `folds` also take "
                "arrays: (images, labels), or a dict of columns with the pictures under 'image'."
            )
    return places


def as_data(benchmark: str | Benchmark, data: Any, classes: Sequence[str] | None) -> DataPaths:
    """What a caller in Python gave: paths as they are, and arrays as the user's own data set."""
    is_pair = isinstance(data, tuple) and len(data) == 2 and not isinstance(data[0], str | Path)
    columns = columns_of(dict(zip(("image", "gold"), data, strict=True)) if is_pair else data)
    if not columns or isinstance(columns.get("image", ""), str | os.PathLike):
        as_mapping(data)
        return cast(DataPaths, data)
    found = find_benchmark(benchmark)
    if not found.own_data or len(found.datasets) > 1 or found.clips:
        raise OptionError(
            f"{found.id} reads its data from files, so give their path. Arrays go with a "
            "benchmark of your own stills, such as custom/emotion."
        )
    return Arrays(columns, found.answer_kinds, tuple(classes or ()))


def _paths(data: DataPaths) -> dict[str, Path]:
    return {k: Path(v) for k, v in as_mapping(data).items() if not isinstance(v, Arrays)}


def read_dataset(name: str, data: DataPaths, options: DataOptions) -> Dataset:
    """From its own path; else from its folder in the common one, or from that folder itself."""
    if isinstance(arrays := as_mapping(data).get(ANY_DATASET), Arrays):
        return arrays.read(name, options)
    paths, known = _paths(data), registry.names("datasets")
    for given in paths.keys() - {ANY_DATASET, *known}:
        raise OptionError(
            f"--data names '{given}', which is no data set.{did_you_mean(given, known)} "
            f"Known: {', '.join(known)}."
        )
    reader: Reader = registry.load("datasets", name)
    if name not in paths and reader.name in known:
        name = reader.name  # A second reader of one data set, such as `raf-db-original`.
    if name in paths:
        return reader.read(Path(paths[name]).expanduser(), options)
    common = paths.get(ANY_DATASET) or os.environ.get("AFFECTBENCH_DATA")
    if common and (own := _folder_for(name, Path(common).expanduser().absolute())):
        try:
            return reader.read(own, options)
        except DataNotFoundError:
            if ANY_DATASET in paths and (beside := _read_beside(reader, name, own, options)):
                return beside
            raise
    if ANY_DATASET in paths:
        return _read_unnamed(reader, name, Path(paths[ANY_DATASET]).expanduser(), options)
    raise DataNotFoundError(
        f"No path is given for the data set '{name}'. Use --data PATH or --data {name}=PATH, or "
        f"set AFFECTBENCH_DATA to a folder that holds '{name}'."
    )


def as_one_of_several(benchmark: Benchmark, data: DataPaths) -> DataPaths:
    """In a suite, one unnamed folder would pass for every data set whose layout is generic."""
    paths = _paths(data)
    if ANY_DATASET not in paths:
        return data
    common = Path(paths[ANY_DATASET]).expanduser()
    for name in benchmark.datasets:
        named = _folder_for(name, common) or common.resolve().name.lower() in _spellings(name)
        if not named and registry.load("datasets", name).generic:
            paths.setdefault(name, common / name)
    return paths


def _spellings(name: str) -> tuple[str, ...]:
    return name, name.replace("-", "_"), name.replace("-", "")


def _folder_for(name: str, root: Path) -> Path | None:
    return child(root, *_spellings(name), f"{name}.csv")


def _read_beside(reader: Reader, name: str, own: Path, options: DataOptions) -> Dataset | None:
    """The data set's folder may hold its pictures alone, with the label files next to it."""
    if reader.generic or name.startswith(_ROLES) or not own.is_dir():
        return None
    try:
        return replace(reader, depth=0).read(own.parent, options)
    except DataNotFoundError:
        return None


def _read_unnamed(reader: Reader, name: str, folder: Path, options: DataOptions) -> Dataset:
    """A folder that bears another data set's name is taken to hold that one."""
    if name.startswith(_ROLES):
        return reader.read(folder, options)
    others = {
        spelling
        for other in registry.names("datasets")
        if other not in (name, *reader.also_in) and not other.startswith(_ROLES)
        for spelling in _spellings(other)
    }

    def refuse_others(places: Iterable[Path]) -> None:
        for place in places:
            if place.name.lower() in others:
                raise DataNotFoundError(
                    f"{folder} has no folder '{name}', and {place} is named as another data set. "
                    f"If it does hold {reader.title}, say so with --data {name}=PATH."
                )

    refuse_others([folder, *subfolders(folder)] if reader.generic else [])
    dataset = reader.read(folder, options)
    found = Path(dataset.location)
    refuse_others(place for place in (found, *found.parents) if folder in place.parents)
    return dataset
