"""`list --runs`: a row per run, from its stored scores alone."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from affectbench.core.errors import DamagedError, InputError, NotFoundError, require_choice
from affectbench.core.plain import WithJson
from affectbench.metrics.catalog import find_metric, stand_in
from affectbench.scoring.wording import metric_label, shown
from affectbench.store.record import own_name
from affectbench.store.run_folder import RunFolder

UNFINISHED = "unfinished"


@dataclass(frozen=True)
class ListedRun(WithJson):
    """A run or a pack. `value` is that of its `headline` metric, and `score` says it in words.

    `date` is when its record was last written. `error` says why it can't be read.
    """

    folder: str
    date: str
    model: str = ""
    benchmark: str = ""
    data: str = ""
    headline: str = ""
    value: float | None = None
    score: str = ""
    marks: list[str] = field(default_factory=list)
    error: str | None = None


def _best_first(run: ListedRun) -> tuple[bool, str, float]:
    if run.value is None:
        return True, "", 0
    return (
        False,
        run.headline,
        -run.value if find_metric(run.headline).higher_is_better else run.value,
    )


_ORDERS: dict[str, Callable[[ListedRun], Any]] = {
    "folder": lambda run: Path(run.folder),
    "model": lambda run: run.model.casefold(),
    "benchmark": lambda run: (run.benchmark, run.data, _best_first(run)),
    "data": lambda run: (run.data, run.benchmark, _best_first(run)),
    "score": _best_first,
    "date": lambda run: run.date,
}


def list_runs(folder: str | Path, word: str = "", *, sort: str = "folder") -> list[ListedRun]:
    """The runs and packs at any depth, with the scores that they stored.

    Only those are listed that have every part of `word` in their row. `sort` is `folder`, `model`,
    `benchmark`, `data`, `score` (the best first) or `date` (the newest first).
    """
    require_choice("--sort", sort, [*_ORDERS])
    if not Path(folder).is_dir():
        raise NotFoundError(f"{folder} is no folder. Name one that holds runs.")

    def is_wanted(run: ListedRun) -> bool:
        row = " ".join([run.folder, run.model, run.benchmark, run.data, *run.marks, run.date])
        return all(part in row.casefold() for part in word.casefold().split())

    runs = filter(is_wanted, map(listed, RunFolder(Path(folder)).all_runs()))
    return sorted(runs, key=_ORDERS[sort], reverse=sort == "date")


def listed(folder: RunFolder) -> ListedRun:
    file = folder.path if folder.path.is_file() else folder.path / "run.json"
    date = datetime.fromtimestamp(file.stat().st_mtime).isoformat(" ", "seconds")
    try:
        record, scores = folder.read_record(), folder.scores()
        key = record.protocol.headline
        value = _headline(folder, scores, key)
    except InputError as error:
        return ListedRun(str(folder.path), date, marks=["unreadable"], error=str(error))
    if key in record.protocol.absent_plugins:
        stand_in(key, record.protocol.scales.get(key))
    marks = {UNFINISHED: scores is None, "partial": scores and scores.get("partial")} | record.marks
    return ListedRun(
        folder=str(folder.path),
        date=date,
        model=record.model.name,
        benchmark=record.protocol.benchmark,
        data=record.data.name or ", ".join(map(own_name, record.data.locations.values())),
        headline=key,
        value=value,
        score="" if value is None else f"{metric_label(key)} {shown(key, value)}",
        marks=[*(mark for mark, applies in marks.items() if applies), *record.conditions],
    )


def _headline(folder: RunFolder, scores: Any, key: str) -> float | None:
    try:
        return float(scores["metrics"][key]["value"]) if scores and scores["metrics"] else None
    except (KeyError, TypeError, ValueError):
        raise DamagedError(f"{folder.path / 'scores.json'} is damaged. Score it again.") from None
