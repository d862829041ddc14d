"""A job's predictions: JSON Lines, only ever appended to."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from affectbench.core.errors import InputError
from affectbench.core.names import storable
from affectbench.core.secrets import without_secrets

PREDICTION_SCHEMA = pl.Schema(
    {
        "id": pl.String(),
        "seed": pl.Int64(),
        "label": pl.String(),
        "scores": pl.List(pl.Float64),
        "failure": pl.String(),
        "detail": pl.String(),
        "units": pl.String(),
        "answer": pl.String(),
        "prompt_tokens": pl.Int64(),
        "completion_tokens": pl.Int64(),
        "ending": pl.String(),
        "served_by": pl.String(),
        "explanation": pl.String(),
    }
)
# Where an answer that is no raw text is kept.
ANSWER_COLUMNS = ("label", "units", "scores")


@dataclass(frozen=True, slots=True)
class Prediction:
    """A model's answer as it gave it, or why there is none. Scoring rules apply later."""

    label: str | None = None
    scores: Sequence[float] | None = None
    failure: str | None = None
    detail: str | None = None
    units: str | None = None
    answer: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    ending: str | None = None
    served_by: str | None = None
    explanation: str | None = None  # An Explanation, as JSON.


def _rows(seed: int, predictions: Iterable[tuple[str, Prediction]]) -> Iterator[dict[str, Any]]:
    for sample_id, prediction in predictions:
        given = {name: getattr(prediction, name) for name in Prediction.__slots__}
        for name in ("detail", "answer"):  # These may name a file, or quote a server's error.
            given[name] = given[name] and without_secrets(
                storable(given[name]), keep_words=name == "answer"
            )
        yield {"id": sample_id, "seed": seed} | {k: v for k, v in given.items() if v is not None}


def as_predictions(frame: pl.DataFrame) -> pl.DataFrame:
    """A journal's columns, with nulls for those that `frame` lacks."""
    return frame.select(
        (pl.col(name) if name in frame.columns else pl.lit(None)).cast(kind).alias(name)
        for name, kind in PREDICTION_SCHEMA.items()
    )


def predictions_frame(seed: int, predictions: Iterable[tuple[str, Prediction]]) -> pl.DataFrame:
    return pl.DataFrame(list(_rows(seed, predictions)), schema=PREDICTION_SCHEMA)


@dataclass(frozen=True)
class Journal:
    path: Path

    def _whole_lines(self) -> bytes:
        """A kill can tear the last line. It doesn't count, and its sample is predicted again."""
        data = self.path.read_bytes() if self.path.exists() else b""
        return data[: data.rfind(b"\n") + 1]

    def count(self) -> int:
        return sum(map(bool, self._whole_lines().split(b"\n")))

    def read(self) -> pl.DataFrame:
        data = self._whole_lines()
        if not data.strip():
            return pl.DataFrame(schema=PREDICTION_SCHEMA)
        try:
            return pl.read_ndjson(data, schema=PREDICTION_SCHEMA)
        except pl.exceptions.PolarsError:
            raise InputError(
                f"{self.path}, row {_first_damaged(data)}: damaged. Remove that row and repeat "
                "the run's command: only its sample is predicted again."
            ) from None

    def first_answers(self, count: int) -> dict[str, Prediction]:
        rows = self.read().filter(pl.col("failure").is_null()).drop("seed").head(count)
        return {row.pop("id"): Prediction(**row) for row in rows.iter_rows(named=True)}

    def drop_torn_line(self) -> None:
        if self.path.exists():
            with self.path.open("r+b") as stream:
                stream.truncate(len(self._whole_lines()))

    def append(self, seed: int, predictions: Iterable[tuple[str, Prediction]]) -> None:
        lines = [json.dumps(row) + "\n" for row in _rows(seed, predictions)]
        with self.path.open("ab") as stream:
            stream.write("".join(lines).encode())


def _first_damaged(data: bytes) -> int:
    for number, line in enumerate(data.splitlines(), 1):
        try:
            if line.strip():
                pl.read_ndjson(line, schema=PREDICTION_SCHEMA)
        except pl.exceptions.PolarsError:
            return number
    return 1
