"""GroupWalk: labelled pedestrians in videos. Its own annotation format is unknown to us."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from affectbench.core.emotions import resolve
from affectbench.core.errors import InputError
from affectbench.core.options import DataOptions
from affectbench.core.records import Dataset, Record, Target
from affectbench.datasets.reader import Reader
from affectbench.suites.emersk.documented import below_class, documented_layouts

CLASSES = ("anger", "happiness", "neutral", "sadness")


def _video_folder(record: Record) -> str | None:
    *folders, _ = below_class(record)
    return folders[0] if folders else None


def _videos(dataset: Dataset) -> list[str | None]:
    """The `video` column; else groups that hold whole files; else the files themselves."""
    records = dataset.records
    named = [record.metadata.get("video") for record in records]
    if any(named):
        for record in (record for record in records if "video" not in record.metadata):
            raise InputError(f"{dataset.location}: {record.id} has no 'video'. Fill it in.")
        return named
    groups_of: dict[str, set[str | None]] = defaultdict(set)
    for record in records:
        groups_of[record.path or record.id].add(record.group)
    if any(len(groups) > 1 for groups in groups_of.values()):
        return [record.path for record in records]
    # Without a group column, a track stands in as the group, and it says nothing of the video.
    return [None if r.group == r.metadata.get("track") else r.group for r in records]


@dataclass(frozen=True)
class _ByVideo(Reader):
    """People in one video share its background, so the video is the group."""

    def read(self, path: Path, options: DataOptions) -> Dataset:
        dataset = super().read(path, options)
        records = [
            replace(r, group=video, target=Target(resolve(r.target.label or "", CLASSES)))
            for r, video in zip(dataset.records, _videos(dataset), strict=True)
        ]
        guessed = (r.group not in (None, r.path, r.metadata.get("video")) for r in records)
        if dataset.packaging == "manifest" and any(guessed):
            raise InputError(
                f"The groups of {dataset.location} may be people or videos, and folds go by video. "
                "Add a 'video' column, or name it with --column video=HEADER."
            )
        return replace(dataset, records=records)


READER = _ByVideo(
    name="groupwalk",
    generic=True,
    title="GroupWalk",
    obtain="From the authors of EmotiCon (arXiv:2003.06692).",
    layouts=documented_layouts(
        "'path', 'label' and, for each person, a box and a frame range",
        "<class>/<video>/*.mp4, one person in each file",
        _video_folder,
    ),
    cropped=False,
)
