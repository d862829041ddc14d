"""A tool's frames of a video, where the data has a numbered sample for each frame."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from affectbench.core.errors import counted
from affectbench.core.ids import IdIndex
from affectbench.core.notices import Notice
from affectbench.core.records import Record
from affectbench.predictions.file import PredictionsFile

# As in `clip/00001.jpg`, `F001/T1/2440`, `SN001:1`, or a bare `1.jpg`.
_NUMBERED = re.compile(r"(?:(.*)[/:])?(\d+)(?:\.\w+)?")


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.casefold())


def _video(name: str, videos: Sequence[str], alone: bool) -> str | None:
    """The data's video that a file is named after, as `LeftVideoSN001_comp` is after `SN001`."""
    name = _plain(re.sub(r"\.\w{3,4}$", "", name).replace("\\", "/").rpartition("/")[2])
    fits = [v for v in videos if v == name] or [v for v in videos if v.endswith(f"_{name}")]
    fits = fits or [v for v in videos if v and re.search(rf"(?<!\d){v}(?![^\W_])", name)]
    fits = fits or [v for v in videos if alone and not v]
    return fits[0] if len(fits) == 1 else None


def with_frame_ids(
    file: PredictionsFile, records: Sequence[Record], index: IdIndex
) -> tuple[PredictionsFile, list[Notice]]:
    """Ids such as `clip#0` as the data's own, less the frames for which it has no sample.

    The data counts a video's frames from 1, unless it has a frame 0.
    """
    own = file.text("id")
    if file.columns.get("id") != "id" or not own.str.contains(r"#\d+$").fill_null(False).all():
        return file, []
    frames: dict[str, dict[int, str]] = defaultdict(dict)
    for record in records:
        if numbered := _NUMBERED.fullmatch(record.id):
            frames[_plain(numbered[1] or "")][int(numbered[2])] = record.id
    rows = [cell.rpartition("#")[::2] for cell in own]
    names = {name for name, _ in rows}
    videos = {
        name: frames[v]
        for name in names
        if (v := _video(name, [*frames], len(names) == 1)) is not None
    }

    def sample(name: str, frame: str) -> str | None:
        if name in videos:
            return videos[name].get(int(frame) + (0 not in videos[name]))
        return f"{name}#{frame}" if index.find(f"{name}#{frame}") else None

    ids = pl.Series([sample(*row) for row in rows], dtype=pl.String)
    if not ids.count():
        return file, []
    message = f"Set aside {counted(ids.null_count(), 'frame')} for which the data has no sample."
    notices = [Notice("rows-outside-test", message, "note")] if ids.has_nulls() else []
    return replace(file, table=file.table.with_columns({"id": ids})).keep(
        ids.is_not_null()
    ), notices
