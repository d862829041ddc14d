"""A job's predictions: JSON Lines, only ever appended to."""

import json
import zlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from affectbench.core.errors import DamagedError
from affectbench.core.hashing import digest_bytes
from affectbench.core.names import storable
from affectbench.core.secrets import without_secrets

_NO_ROWS = pl.DataFrame(
    schema={
        "id": pl.String,
        "seed": pl.Int64,
        "failure": pl.String,
        "detail": pl.String,
        "answer": pl.String,
        "prompt_tokens": pl.Int64,
        "completion_tokens": pl.Int64,
        "ending": pl.String,
        "served_by": pl.String,
        "explanation": pl.String,
    }
)
# A line has `answers: {kind: {value, scores}}`. A frame has them as columns like `scores:labels`.
VALUE, SCORES = "value:", "scores:"


@dataclass(frozen=True, slots=True)
class Prediction:
    """A model's answer as it gave it, or why there is none. Scoring rules apply later.

    `answers` has each kind's stated `value`, its `scores`, or both. `answer` is raw text.
    """

    answers: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    failure: str | None = None
    detail: str | None = None
    answer: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    ending: str | None = None
    served_by: str | None = None
    explanation: str | None = None  # An Explanation, as JSON.

    @property
    def scores(self) -> list[float] | None:
        """All kinds' numbers, in the order of the kinds' names."""
        each = (self.answers[kind].get("scores") or () for kind in sorted(self.answers))
        return [score for scores in each for score in scores] or None

    @property
    def stated(self) -> str:
        return str({k: one["value"] for k, one in self.answers.items() if one.get("value")})


def _rows(seed: int, predictions: Iterable[tuple[str, Prediction]]) -> Iterator[dict[str, Any]]:
    for sample_id, prediction in predictions:
        given = {name: getattr(prediction, name) for name in Prediction.__slots__}
        for name in ("detail", "answer"):  # These may name a file, or quote a server's error.
            given[name] = given[name] and without_secrets(
                storable(given[name]), keep_words=name == "answer"
            )
        kept = {name: one for name, one in given.items() if one is not None and one != {}}
        yield {"id": sample_id, "seed": seed} | kept


def answer_columns(frame: pl.DataFrame, *parts: str) -> list[str]:
    return [name for name in frame.columns if name.startswith(parts or (VALUE, SCORES))]


def split_scores(
    scores: pl.Series, names: Sequence[str], outputs: Mapping[str, Sequence[str]]
) -> list[pl.Series]:
    """Lists of numbers for `names`, as a column for each kind in `outputs`."""
    scores = scores.cast(pl.List(pl.Float64))
    return [
        (scores if len(own) == len(names) else scores.list.gather([*map(names.index, own)])).alias(
            SCORES + kind
        )
        for kind, own in outputs.items()
    ]


def as_predictions(*frames: pl.DataFrame) -> pl.DataFrame:
    """The frames' rows in a journal's columns, with nulls for those that they lack."""
    frame = pl.concat([_NO_ROWS, *map(_unnested, frames)], how="diagonal_relaxed")
    types = {**_NO_ROWS.schema, **dict.fromkeys(answer_columns(frame, SCORES), pl.List(pl.Float64))}
    return frame.select(*_NO_ROWS.columns, *answer_columns(frame)).cast(pl.Schema(types))


def _unnested(frame: pl.DataFrame) -> pl.DataFrame:
    kinds = frame["answers"].struct.unnest() if "answers" in frame else pl.DataFrame()
    parts = (part.alias(f"{part.name}:{k.name}") for k in kinds for part in k.struct.unnest())
    return frame.drop("answers", strict=False).with_columns(parts)


def nested(frame: pl.DataFrame) -> pl.DataFrame:
    """The columns that hold anything, in the form of a journal's lines."""
    frame, kinds = frame.select(c for c in frame if c.count()), defaultdict(list)
    for column in answer_columns(frame):
        part, _, kind = column.partition(":")
        kinds[kind].append(pl.col(column).alias(part))
    answers = [pl.struct(parts).alias(kind) for kind, parts in kinds.items()]
    frame = frame.with_columns(answers=pl.struct(answers)) if answers else frame
    return frame.drop(answer_columns(frame))


def predictions_frame(seed: int, predictions: Iterable[tuple[str, Prediction]]) -> pl.DataFrame:
    return as_predictions(pl.DataFrame(list(_rows(seed, predictions)), infer_schema_length=None))


def predictions_of(frame: pl.DataFrame) -> dict[str, Prediction]:
    """One seed's rows by their ids."""
    return {row.pop("id"): Prediction(**row) for row in nested(frame.drop("seed")).to_dicts()}


@dataclass(frozen=True)
class Journal:
    """`checked` gives the lines in today's columns, and raises ValueError if they can't be so."""

    path: Path
    checked: Callable[[pl.DataFrame], pl.DataFrame] = lambda rows: rows
    content: Callable[[], bytes] | None = None  # For one that may lie in a pack.

    def _whole_lines(self) -> bytes:
        """A kill can tear the last line. It doesn't count, and its sample is predicted again."""
        data = (self.content or (self.path.read_bytes if self.path.exists() else bytes))()
        return data[: data.rfind(b"\n") + 1]

    def count(self) -> int:
        return sum(map(bool, self._whole_lines().split(b"\n")))

    def digest(self) -> tuple[int, str]:
        """With the number of its lines. Git may change their endings."""
        data = self._whole_lines().replace(b"\r", b"")
        return data.count(b"\n"), digest_bytes(data)

    def line_sums(self) -> list[int]:
        return [*map(zlib.crc32, filter(None, self._whole_lines().splitlines()))]

    def read(self) -> pl.DataFrame:
        data = self._whole_lines()
        if not data.strip():
            return _NO_ROWS
        try:
            return self._parsed(data)
        except (pl.exceptions.PolarsError, ValueError):
            raise DamagedError(
                f"{self.path}, row {self._first_damaged(data)}: damaged. Remove that row and "
                "repeat the run's command: only its sample is predicted again."
            ) from None

    def first_answers(self, count: int) -> dict[str, Prediction]:
        return predictions_of(self.read().filter(pl.col("failure").is_null()).head(count))

    def drop_torn_line(self) -> None:
        if self.path.exists():
            with self.path.open("r+b") as stream:
                stream.truncate(len(self._whole_lines()))

    def append(self, seed: int, predictions: Iterable[tuple[str, Prediction]]) -> None:
        lines = [json.dumps(row) + "\n" for row in _rows(seed, predictions)]
        with self.path.open("ab") as stream:
            stream.write("".join(lines).encode())

    def _parsed(self, data: bytes) -> pl.DataFrame:
        return as_predictions(
            self.checked(_unnested(pl.read_ndjson(data, infer_schema_length=None)))
        )

    def _first_damaged(self, data: bytes) -> int:
        """By halving, as a line may only be wrong beside the others."""
        lines = data.splitlines()

        def fails(count: int) -> bool:
            try:
                self._parsed(b"\n".join(lines[:count]))
            except (pl.exceptions.PolarsError, ValueError):
                return any(map(bytes.strip, lines[:count]))
            return False

        return bisect_left(range(len(lines) + 1), True, key=fails)
