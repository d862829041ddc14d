"""A run on disk, as a folder or a pack. docs/reference/outputs.md describes the layout."""

import io
import json
import os
import sys
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass, replace
from fnmatch import fnmatch
from functools import cache, partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from affectbench.core.devices import Cost
from affectbench.core.errors import (
    ChangedError,
    DamagedError,
    LimitError,
    NotFoundError,
    NotInstalledError,
    OutputError,
)
from affectbench.core.flags import read_settings
from affectbench.core.hashing import digest_bytes
from affectbench.core.limits import SHEET_CELLS
from affectbench.core.names import is_litter
from affectbench.core.notices import Notice
from affectbench.core.records import CLIP
from affectbench.core.secrets import hidden, secret_names, without_places, without_secrets
from affectbench.store import migrate, packs
from affectbench.store.files import read_json, replacing, write_json
from affectbench.store.job_states import JobBoard, has_work
from affectbench.store.journal import SCORES, Journal, answer_columns, as_predictions, nested
from affectbench.store.record import FORMAT, RunRecord

METADATA_PREFIX = "metadata."
CLIP_COLUMN = METADATA_PREFIX + CLIP
IMPORTED_JOB = "imported"
_INSPECTION = "inspection.json"
_LINE_SUMS = "logs/lines.crc"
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


def folders_below(path: Path) -> Iterator[tuple[Path, list[str]]]:
    """It and all folders in it, with their files' names, but for hidden ones and a run's own."""
    seen = set()
    for place, folders, files in os.walk(path, followlinks=True):
        if (real := os.path.realpath(place)) in seen:
            folders.clear()
            continue
        seen.add(real)
        own = ("jobs", "logs") if "run.json" in files else ()
        folders[:] = sorted(name for name in folders if name not in own and name[0] != ".")
        yield Path(place), files


@dataclass(frozen=True)
class RunFolder:
    """`path` may be a pack, which is only read."""

    path: Path

    @property
    def board(self) -> JobBoard:
        return JobBoard(self.path)

    def holds_run(self) -> bool:
        return (self.path / "run.json").is_file() or packs.is_pack(self.path)

    def _names(self, pattern: str) -> list[str]:
        if self.path.is_file():
            return sorted(name for name in packs.names(self.path) if fnmatch(name, pattern))
        return sorted(file.relative_to(self.path).as_posix() for file in self.path.glob(pattern))

    def _content(self, name: str) -> bytes:
        packed = self.path.is_file()
        return packs.content(self.path, name) if packed else (self.path / name).read_bytes()

    def _json(self, name: str) -> Any:
        return read_json(self.path / name, self._content(name))

    def has_work(self) -> bool:
        """Whether any job has left a prediction, a checkpoint or a model."""
        return has_work(self.path / "jobs")

    def parts(self) -> list["RunFolder"]:
        """This run, or else the runs that it holds."""
        return [self] if self.holds_run() else self.all_runs() or [self]

    def all_runs(self) -> list["RunFolder"]:
        """The run folders and packs at any depth, and this one if it is a run."""
        found = [self.path] * packs.is_pack(self.path)
        for place, files in folders_below(self.path):
            found += [place] * ("run.json" in files)
            zips = (place / name for name in sorted(files) if name.lower().endswith(packs.SUFFIX))
            found += filter(packs.is_pack, zips)
        return [*map(RunFolder, found)]

    def claim(self) -> AbstractContextManager[None]:
        return claimed(self.path, "run.json")

    def job_folder(self, name: str) -> Path:
        folder = self.path / "jobs" / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def journal(self, job: str) -> Journal:
        return Journal(self.job_folder(job) / "predictions.jsonl", self._checked)

    def _journals(self) -> dict[str, Journal]:
        return {
            name: Journal(self.path / name, self._checked, partial(self._content, name))
            for name in self._names("jobs/*/predictions.jsonl")
        }

    def _digests(self, *, of_answers: bool) -> dict[str, tuple[int, str]]:
        tables = (*self._names("samples.parquet"), *self._names("verdicts.parquet"))
        found = {name: one.digest() for name, one in self._journals().items() if of_answers}
        return found | {name: (0, digest_bytes(self._content(name))) for name in tables}

    def refuse_edited_answers(self, record: RunRecord) -> None:
        """A folder's journal may have lost lines, since those samples then count as missing."""
        for name, journal in self._journals().items() if record.digests else ():
            found, stored = journal.digest(), record.digests.get(name, (0, ""))
            if found != stored and (found[0] >= stored[0] or self._has_new_lines(journal)):
                journal.read()  # It names a damaged row.
                raise ChangedError(
                    f"{journal.path} has been edited since the run was finished, so its answers "
                    "are not the model's. Restore it, or delete it and repeat the run's command."
                )

    def _has_new_lines(self, journal: Journal) -> bool:
        file = self.path / _LINE_SUMS
        known = array("I", file.read_bytes() if file.exists() else b"")
        return not {*known}.issuperset(journal.line_sums())

    def _refuse_edits(self, record: RunRecord) -> None:
        found = self._digests(of_answers=(packed := self.path.is_file()))
        for name in sorted({*found, *record.digests} if packed else found):
            if (packed or record.digests) and found.get(name) != record.digests.get(name):
                remedy = "Get the pack again" if packed else "Repeat the run's command"
                raise ChangedError(
                    f"{self.path / name} has been edited since the run was finished. {remedy}."
                )
        if not packed:
            self.refuse_edited_answers(record)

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
        """That of a complete run vouches for the answers and the gold, as they are now."""
        digests = self._digests(of_answers=True) if record.status == "complete" else {}
        if digests:
            sums = array("I", chain(*map(Journal.line_sums, self._journals().values())))
            (self.path / _LINE_SUMS).parent.mkdir(exist_ok=True)
            _write_table(self.path / _LINE_SUMS, sums.tofile)
        self.write_stored_form(stored_form(replace(record, digests=digests)))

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

    def scores(self) -> Any:
        """The content of scores.json, or None."""
        present = self.path.is_file() or (self.path / "scores.json").exists()
        return self._json("scores.json") if present else None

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
                "Name a folder that `run` or `score --out` wrote, or a pack."
            )
        content = self._json(file.name)
        if isinstance(content, dict) and content.get("format", 1) not in range(1, FORMAT + 1):
            raise NotInstalledError(
                f"{file} has format {content['format']}, and this version reads up to {FORMAT}. "
                "Upgrade affectbench."
            )
        try:
            content = migrate.run_record(content)
            # The release that first wrote digests had stopped storing credentials.
            content = content if content.get("digests") else _without_credentials(content)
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
            table = pl.scan_parquet(io.BytesIO(self._content(name)))
            cells = table.select(pl.len()).collect().item() * len(table.collect_schema())
            if self.path.is_file() and cells > SHEET_CELLS:
                raise LimitError(f"{self.path / name} is over the limit of {SHEET_CELLS:,} cells.")
            return table.collect()
        except (OSError, pl.exceptions.PolarsError):
            raise DamagedError(
                f"{self.path / name} is missing or damaged. Repeat the run's command to write it "
                "again."
            ) from None

    def read(self) -> StoredRun:
        self._refuse_edits(record := self.read_record())
        samples = self._read_table("samples.parquet")
        verdicts = self._read_table("verdicts.parquet") if record.judge else None
        predictions = as_predictions(*(journal.read() for journal in self._journals().values()))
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
