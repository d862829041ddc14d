"""`fetch`."""

from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from affectbench.store.cache import cache_folder, writing_to_cache
from affectbench.store.mediapipe import fetch_models, model_folder


@dataclass(frozen=True)
class Fetched:
    """`files` lists what was not there before."""

    folder: str
    files: list[str]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def fetch(out: str | Path | None = None) -> Fetched:
    """Download MediaPipe's face and pose models through pip, and check them."""
    folder = Path(out) if out else model_folder()
    with writing_to_cache() if folder.is_relative_to(cache_folder()) else nullcontext():
        return Fetched(str(folder), fetch_models(folder))
