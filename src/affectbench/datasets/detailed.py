"""Readers whose packaging also names the settings that they read with."""

from dataclasses import dataclass, replace
from pathlib import Path

from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.records import Dataset
from affectbench.datasets.reader import Reader

_DETAIL = "packaging"


def detail(text: str) -> Notice:
    """What a layout puts among its notices to have `text` added to the packaging."""
    return Notice(_DETAIL, text, "note")


@dataclass(frozen=True)
class DetailedReader(Reader):
    def read(self, path: Path, options: DataOptions) -> Dataset:
        dataset = super().read(path, options)
        details = "; ".join(n.message for n in dataset.notices if n.code == _DETAIL)
        return replace(
            dataset,
            packaging=f"{dataset.packaging} ({details})" if details else dataset.packaging,
            notices=tuple(notice for notice in dataset.notices if notice.code != _DETAIL),
        )
