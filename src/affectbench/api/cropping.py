"""`crops`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from affectbench.auditing.pixels import all_records
from affectbench.benchmarks.base import Benchmark
from affectbench.benchmarks.catalog import find_benchmark
from affectbench.benchmarks.locating import DataPaths
from affectbench.benchmarks.task import load_task
from affectbench.core.errors import InputError, did_you_mean
from affectbench.core.hashing import seeded_order
from affectbench.core.ids import IdIndex
from affectbench.core.options import DataOptions
from affectbench.core.progress import track
from affectbench.core.records import Record
from affectbench.media.images import encode_png
from affectbench.reporting.contact_sheet import Shown, draw_sheet, entry_of, is_clip
from affectbench.runner.records import checked
from affectbench.store.files import replacing

_CLIPS, _STILLS, _MOST = 12, 60, 400


@dataclass(frozen=True)
class ContactSheet:
    """`shown` is in the sheet's order, and drawn from `samples` training and test samples."""

    benchmark: str
    file: str
    packaging: str
    samples: int
    shown: list[Shown]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def crops(
    benchmark: str | Benchmark,
    data: DataPaths,
    out: str | Path,
    *,
    count: int | None = None,
    seed: int = 0,
    ids: Sequence[str] = (),
    data_options: DataOptions | None = None,
) -> ContactSheet:
    """Draw a seeded sample of the prepared inputs, or those of `ids`, into one PNG file."""
    file, found = Path(out), find_benchmark(benchmark)
    if file.suffix.lower() != ".png":
        raise InputError(f"--out takes a .png file, and got {file}.")
    if count is not None and not 1 <= count <= _MOST:
        raise InputError(f"--count lies between 1 and {_MOST}.")
    task = load_task(found, data, checked(data_options), trains=False)
    records = {record.id: record for record in all_records(task.folds) if "image" in record.inputs}
    if not records:
        raise InputError(f"{found.id} has no pictures in this data, so there is nothing to draw.")
    clips = all(map(is_clip, records.values()))
    drawn = seeded_order(records, seed, "crops")[: count or (_CLIPS if clips else _STILLS)]
    chosen = _named(ids, list(records.values())) if ids else sorted(drawn)
    entries = [entry_of(records[name]) for name in track(chosen, "Preparing")]
    with replacing(file) as scratch:
        scratch.write_bytes(encode_png(draw_sheet(entries, clips=clips)))
    shown = [one for one, _ in entries]
    return ContactSheet(found.full_name, str(file), task.packaging, len(records), shown)


def _named(ids: Sequence[str], records: Sequence[Record]) -> list[str]:
    index = IdIndex(records)
    for name in ids:
        if not index.find(name):
            hint = did_you_mean(name, (record.id for record in records[:2000]))
            raise InputError(f"--id '{name}' is no sample.{hint} Ids look like '{records[0].id}'.")
    return [match for name in ids for match in index.find(name)][:_MOST]
