"""A study's TOML file, read into a spec for each benchmark, model and setting."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from affectbench.benchmarks.catalog import find_benchmark
from affectbench.core.errors import InputError, OptionError, did_you_mean
from affectbench.core.options import (
    DataOptions,
    ExecutorOptions,
    JudgeOptions,
    ModelOptions,
    ScoringOptions,
)
from affectbench.core.secrets import hidden, without_places
from affectbench.models.model_file import read_toml
from affectbench.runner.records import checked
from affectbench.runner.spec import RunSpec, expand, folder_name

T = TypeVar("T")


@dataclass(frozen=True)
class _Whole:
    out: Path | None = None
    report: str = "report.html"
    runs: tuple[dict[str, Any], ...] = ({},)


@dataclass(frozen=True)
class _Grid:
    benchmarks: tuple[str, ...]
    models: tuple[str, ...]
    variants: tuple[dict[str, Any], ...] = ({},)
    name: str | None = None
    data: str | dict[str, str] | None = None
    limit: int | None = None
    audit: bool = True
    judge: JudgeOptions | None = None


_PER_RUN = (_Grid, DataOptions, ModelOptions, ScoringOptions)


@dataclass(frozen=True)
class StudyFile:
    """`runs` has each run with the name of its model."""

    out: Path
    report: Path
    executor: ExecutorOptions
    runs: dict[RunSpec, str]


def read_study(file: Path, out: Path | None) -> StudyFile:
    content = read_toml(file)
    try:
        _refuse_unknown(content, (_Whole, ExecutorOptions, *_PER_RUN))
        whole = _pick(_Whole, content)
        out = out or whole.out or Path("runs", file.stem)
        runs = dict(run for own in whole.runs for run in _runs(own, content, out))
        executor = _pick(ExecutorOptions, content)
    except InputError as error:
        raise OptionError(f"{file}: {error}") from None
    if not runs:
        raise OptionError(f"{file} names no run. List some 'benchmarks' and 'models'.")
    [(folder, count)] = Counter(run.out for run in runs).most_common(1)
    if count > 1:
        raise OptionError(f"{file}: {count} runs would share {folder}. Give each its own 'name'.")
    return StudyFile(out, out / whole.report, executor, runs)


def _refuse_unknown(table: Mapping[str, Any], kinds: tuple[type, ...]) -> None:
    known = [field.name for kind in kinds for field in fields(kind)]
    for key in table.keys() - set(known):
        raise OptionError(
            f"'{key}' is no key at that place.{did_you_mean(key, known)} See "
            "docs/guides/studies.md."
        )


def _pick(kind: type[T], table: Mapping[str, Any]) -> T:
    try:
        return TypeAdapter(kind).validate_python(table)
    except ValidationError as error:
        first = error.errors()[0]
        raise OptionError(
            f"'{first['loc'][0]}': {first['msg']}. See docs/guides/studies.md."
        ) from None


def _runs(
    own: Mapping[str, Any], common: Mapping[str, Any], out: Path
) -> Iterator[tuple[RunSpec, str]]:
    """A key of one [[runs]] replaces the common one, and a table adds to it."""
    _refuse_unknown(own, _PER_RUN)
    table = {**common, **own}
    for key, value in own.items():
        if isinstance(value, dict) and isinstance(common.get(key), dict):
            table[key] = common[key] | value
    grid, running = _pick(_Grid, table), _pick(ModelOptions, table)
    _refuse_unknown(table.get("judge", {}), (JudgeOptions,))
    reading, scoring = checked(_pick(DataOptions, table)), _pick(ScoringOptions, table)
    values = (Path(str(value)) for variant in grid.variants for value in variant.values())
    shared = os.path.commonpath(
        [path.parent for path in values if path.is_absolute()] or [Path("/")]
    )
    for given, model, variant in product(grid.benchmarks, grid.models, grid.variants):
        marks = [
            *filter(None, [grid.name]),
            *(f"{key}={value}" for key, value in hidden(variant).items()),
        ]
        marks = [without_places(mark, [shared]) for mark in marks]  # They name folders and rows.
        short = model.rpartition(".py:")[2].removesuffix(".toml")
        name = f"{short} ({', '.join(marks)})" if marks else None
        options = replace(running, settings={**running.settings, **variant})
        how = grid.limit, grid.audit, reading, options, scoring, grid.judge, name
        for spec in expand(RunSpec(given, model, grid.data, None, *how)):
            found, label = find_benchmark(spec.benchmark), name or short
            # A study's folder is flat, so a perturbation goes into the name of its run's folder.
            folder = out / folder_name(found.name.unversioned, label, *spec.reading.marks)
            if perturbation := spec.reading.perturbation:
                label += f" under {perturbation}"
            judge = spec.judge if found.rouge else None
            yield replace(spec, benchmark=found.full_name, out=folder, judge=judge), label
