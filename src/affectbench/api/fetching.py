"""`fetch`."""

from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from affectbench.core.errors import (
    DamagedError,
    IdleOptionError,
    NotFoundError,
    OptionError,
    did_you_mean,
)
from affectbench.core.plain import WithJson
from affectbench.models.model_file import ModelFile, read_model_file
from affectbench.models.named import named_model_files
from affectbench.preprocess import yunet
from affectbench.store import mediapipe
from affectbench.store.cache import cache_folder, writing_to_cache
from affectbench.store.downloads import Download


@dataclass(frozen=True)
class Fetched(WithJson):
    """`files` lists what was not there before."""

    folder: str
    files: list[str]
    licence: str = "Apache-2.0"


def fetch(
    out: str | Path | None = None, *, name: str | None = None, source: str | Path | None = None
) -> Fetched:
    """Get a named model's weights, `yunet`, or by default MediaPipe's models, and check them.

    They go to the cache, or to the folder `out`. With `source` they come from that folder.
    """
    origin = Path(source).expanduser() if source else None
    if origin and not origin.is_dir():
        raise NotFoundError(f"--from {origin} is no folder. Name the folder that holds the files.")
    if name in (None, "mediapipe"):
        folder = Path(out) if out else mediapipe.model_folder()
        for other in filter(Path.exists, mediapipe.lacking(folder)) if out else ():
            raise DamagedError(
                f"{other} exists, with another checksum. Remove it, or change --out."
            )
        with writing_to_cache() if folder.is_relative_to(cache_folder()) else nullcontext():
            return Fetched(str(folder), mediapipe.fetch_models(folder, origin))
    wanted = _download_of(str(name))
    target = Path(out, wanted.file_name) if out else wanted.cached
    if wanted.lies_at(target):
        return Fetched(str(target.parent), [], wanted.licence)
    if out and target.exists():
        raise DamagedError(f"{target} exists, with another checksum. Remove it, or change --out.")
    with nullcontext() if out else writing_to_cache():
        wanted.write(target, origin)
    return Fetched(str(target.parent), [target.name], wanted.licence)


def _download_of(name: str) -> Download:
    if name == yunet.WEIGHTS.name:
        return yunet.WEIGHTS
    files = named_model_files()
    if name not in files and not name.lower().endswith(".toml"):
        known = ["mediapipe", yunet.WEIGHTS.name, *files]
        raise OptionError(
            f"There is nothing to fetch for '{name}'.{did_you_mean(name, known)} Give a model "
            f"file with a [download] section, or one of: {', '.join(known)}."
        )
    described = read_model_file(files.get(name) or Path(name).expanduser())
    if not (isinstance(described, ModelFile) and (download := described.as_download(name))):
        raise IdleOptionError(f"{name} has its weights with it, so there is nothing to fetch.")
    return download
