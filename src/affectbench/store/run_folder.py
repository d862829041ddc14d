"""A run on disk. docs/reference/outputs.md describes the layout."""

import io
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from affectbench.core.devices import Cost
from affectbench.core.errors import (
    DamagedError,
    NotFoundError,
    NotInstalledError,
    OutputError,
)
from affectbench.core.flags import read_settings
from affectbench.core.names import is_litter
from affectbench.core.notices import Notice
from affectbench.core.records import CLIP
from affectbench.core.secrets import hidden, secret_names, without_places, without_secrets
from affectbench.store import migrate
from affectbench.store.files import read_json, replacing, write_json
from affectbench.store.job_states import JobBoard, has_work
from affectbench.store.journal import SCORES, Journal, answer_columns, as_predictions, nested
from affectbench.store.record import FORMAT, RunRecord

METADATA_PREFIX = "metadata."
CLIP_COLUMN = METADATA_PREFIX + CLIP
IMPORTED_JOB = "imported"
_INSPECTION = "inspection.json"
_adapter = cache(TypeAdapter[RunRecord])  # Building one takes far longer than using it.
_RECORDED_PACKAGES = {
    "affectbench": "affectbench",
    "numpy": "numpy",
    "PIL": "pillow",
    "polars": "polars",
    "onnxruntime": "onnxruntime",
    "torch": "torch",
    "timm": "timm",
    "transformers": "transformers",
}


@dataclass(frozen=True)
class StoredRun:
    """`samples` has id, fold, group, gold and metadata columns, a row per test sample.

    `verdicts` has a row per answer and repeat, if a judge was asked.
    """

    record: RunRecord
    samples: pl.DataFrame
    predictions: pl.DataFrame
    folder: Path | None = None
    verdicts: pl.DataFrame | None = None

    @property
    def has_scores(self) -> bool:
        return any(self.predictions[c].count() for c in answer_columns(self.predictions, SCORES))


def stored_form(record: RunRecord) -> Any:
    """The content of run.json, with the versions of the packages that this process has in use."""
    # Not by a distribution's name: onnxruntime-gpu and its siblings all install `onnxruntime`.
    used = {
        package: str(sys.modules[module].__version__)
        for module, package in _RECORDED_PACKAGES.items()
        if sys.modules.get(module)
    }
    versions = record.versions | {"python": sys.version.split()[0]} | used
    content = json.loads(json.dumps(asdict(replace(record, versions=versions)), default=str))
    return _without_credentials(content)


def _without_credentials(content: dict[str, Any]) -> dict[str, Any]:
    """Also on reading, since an earlier release stored them."""
    for flag, word in pairwise(content["command"]):
        if flag == "--set":
            hidden(read_settings(flag, [word]))
    model = content["model"]
    told = hidden({key: model[key] for key in ("settings", "name", "choices") if key in model})
    return content | {
        "model": model | told,
        "command": [*map(without_secrets, content["command"])],
        "notices": hidden(content.get("notices", [])),
    }


def _write_table(path: Path, write: Callable[[io.BytesIO], object]) -> None:
    """Through memory: polars takes only UTF-8 paths, and has its own errors for a full disk."""
    content = io.BytesIO()
    write(content)
    with replacing(path) as scratch:
        scratch.write_bytes(content.getbuffer())


@contextmanager
def claimed(path: Path, marker: str) -> Iterator[None]:
    """Make the folder and keep other processes out. Other people's files are never mixed in."""
    foreign = path.is_dir() and any(not is_litter(entry.name) for entry in path.iterdir())
    if path.is_file() or (foreign and not (path / marker).is_file()):
        kind = marker.removesuffix(".json")
        raise OutputError(f"{path} exists and is not a {kind} folder. Choose another --out.")
    path.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(path / ".lock").acquire(blocking=False)
    except Timeout:
        raise OutputError(
            f"Another process is writing to {path}. Wait for it, or choose another --out."
        ) from None
    with lock:
        yield


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def board(self) -> JobBoard:
        return JobBoard(self.path)

    def holds_run(self) -> bool:
        return (self.path / "run.json").is_file()

    def has_work(self) -> bool:
        """Whether any job has left a prediction, a checkpoint or a model."""
        return has_work(self.path / "jobs")

    def parts(self) -> list["RunFolder"]:
        """This run, or the runs of the suite, the sweep or the suite's sweeps that it holds."""
        if self.holds_run():
            return [self]
        files = sorted(self.path.glob("*/run.json")) or sorted(self.path.glob("*/*/run.json"))
        return [RunFolder(file.parent) for file in files] or [self]

    def claim(self) -> AbstractContextManager[None]:
        return claimed(self.path, "run.json")

    def job_folder(self, name: str) -> Path:
        folder = self.path / "jobs" / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def journal(self, job: str) -> Journal:
        return self._journal(self.job_folder(job) / "predictions.jsonl")

    def _journal(self, file: Path) -> Journal:
        return Journal(file, self._checked)

    def _checked(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Each line has an answer that fits the run's model and kinds, or else a failure."""
        record = self.read_record()
        rows = as_predictions(migrate.journal(rows, record.model))
        kinds, outputs = {*record.protocol.kinds, *record.model.outputs}, record.model.outputs
        known = [name for name in answer_columns(rows) if name.partition(":")[2] in kinds]
        fits = pl.any_horizontal(pl.col(*known, "answer", "failure").is_not_null())
        for name in answer_columns(rows, SCORES):
            width = len(outputs.get(name.removeprefix(SCORES), ()))
            fits &= (pl.col(name).list.len() == width).fill_null(True)
        if not rows.select(fits.all()).item():
            raise ValueError
        return rows

    def histories(self) -> dict[str, list[dict[str, float]]]:
        """Each fit job's rows, one per epoch."""
        files = sorted(self.path.glob("jobs/*/history.json"))
        return {file.parent.name: read_json(file) for file in files}

    def weights(self) -> dict[str, str]:
        """The fingerprint of what each finished fit job saved."""
        files = self.path.glob("jobs/*/fit.json")
        return {file.parent.name: read_json(file).get("fingerprint") for file in files}

    def features_file(self, job: str) -> Path:
        return self.path / "jobs" / job / "features.parquet"

    def write_features(self, job: str, features: pl.DataFrame) -> None:
        _write_table(self.features_file(job), features.write_parquet)

    def features(self, seed: int) -> list[pl.DataFrame]:
        """What each of the seed's predict jobs kept under `--features`."""
        files = sorted(self.path.glob(f"jobs/*-seed{seed}-*/features.parquet"))
        return [self._read_table(str(file.relative_to(self.path))) for file in files]

    def write_inspection(self, job: str, cost: Cost, notices: Sequence[Notice]) -> None:
        found = {"cost": asdict(cost), "notices": [*map(asdict, notices)]}
        write_json(self.job_folder(job) / _INSPECTION, found)

    def inspection(self) -> tuple[Cost | None, list[Notice]]:
        """What a predict job found out about the model."""
        for found in map(read_json, sorted(self.path.glob(f"jobs/*/{_INSPECTION}"))):
            return Cost(**found["cost"]), [Notice(**notice) for notice in found["notices"]]
        return None, []

    def write_record(self, record: RunRecord) -> None:
        self.write_stored_form(stored_form(record))

    def write_stored_form(self, content: object) -> None:
        write_json(self.path / "run.json", content)

    def write_samples(self, samples: pl.DataFrame) -> None:
        _write_table(self.path / "samples.parquet", samples.write_parquet)

    def write_scoring(self, run: StoredRun) -> None:
        """All but the predictions. The record comes last, as it vouches for the rest."""
        self.write_samples(run.samples)
        if run.verdicts is not None:
            _write_table(self.path / "verdicts.parquet", run.verdicts.write_parquet)
        self.write_record(run.record)

    def write_scores(self, scores: object) -> None:
        write_json(self.path / "scores.json", scores)

    def drop_scores(self) -> None:
        """Scores of fewer seeds or other rules must not outlive the record that they belong to."""
        (self.path / "scores.json").unlink(missing_ok=True)

    def write_whole(self, run: StoredRun) -> None:
        """Store predictions that were made elsewhere, as one job."""
        if any(job.parent.name != IMPORTED_JOB for job in self.path.glob("jobs/*/*")):
            raise OutputError(f"{self.path} holds another run. Choose another --out.")
        self.write_record(replace(run.record, status="running"))
        _write_table(self.journal(IMPORTED_JOB).path, nested(run.predictions).write_ndjson)
        self.write_scoring(run)

    def read_record(self) -> RunRecord:
        file = self.path / "run.json"
        if (part := self.parts()[0]) is not self:
            raise NotFoundError(
                f"{self.path} is not a run folder, but holds several. Name one, such as "
                f"{part.path}."
            )
        if not self.holds_run():
            raise NotFoundError(
                f"{self.path} is not a run folder: it has no run.json. "
                "Name a folder that `run` or `score --out` wrote."
            )
        content = read_json(file)
        if isinstance(content, dict) and content.get("format", 1) not in range(1, FORMAT + 1):
            raise NotInstalledError(
                f"{file} has format {content['format']}, and this version reads up to {FORMAT}. "
                "Upgrade affectbench."
            )
        try:
            content = _without_credentials(migrate.run_record(content))
            return _adapter(RunRecord).validate_python(content)
        except ValidationError as error:
            first = error.errors()[0]
            why = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        except (KeyError, TypeError, AttributeError):
            why = "it names no protocol"
        raise DamagedError(
            f"{file} is damaged or not affectbench's ({why}). Restore it, or choose another --out."
        )

    def _read_table(self, name: str) -> pl.DataFrame:
        try:
            return pl.read_parquet((self.path / name).read_bytes())
        except (OSError, pl.exceptions.PolarsError):
            raise DamagedError(
                f"{self.path / name} is missing or damaged. Repeat the run's command to write it "
                "again."
            ) from None

    def read(self) -> StoredRun:
        record, samples = self.read_record(), self._read_table("samples.parquet")
        verdicts = self._read_table("verdicts.parquet") if record.judge else None
        journals = sorted(self.path.glob("jobs/*/predictions.jsonl"))
        predictions = as_predictions(*(self._journal(file).read() for file in journals))
        folders = record.data.folders
        cleaners: dict[str, Callable[[str], str]] = {
            "detail": lambda text: without_places(without_secrets(text), folders)
        }
        if secret_names(record.model.settings):
            cleaners["answer"] = partial(without_secrets, keep_words=True)
        for column, clean in cleaners.items():
            texts = {text: clean(text) for text in predictions[column].drop_nulls().unique()}
            predictions = predictions.with_columns(pl.col(column).replace(texts))
        return StoredRun(record, samples, predictions, self.path, verdicts)
