"""A study's TOML file, read into one call of `run` per benchmark, model and setting."""

import os
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from affectbench.benchmarks.catalog import find_benchmark, suite_members
from affectbench.benchmarks.locating import as_one_of_several
from affectbench.core.errors import InputError, did_you_mean
from affectbench.core.options import (
    DataOptions,
    ExecutorOptions,
    JudgeOptions,
    ModelOptions,
    ScoringOptions,
)
from affectbench.core.secrets import hidden, without_places
from affectbench.runner.records import checked
from affectbench.runner.run_call import RunCall
from affectbench.runner.suites import folder_name
from affectbench.tables.formats import read_text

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
class StudyRun:
    """`optional` runs come from a suite's name, and are left out where their data is absent."""

    call: RunCall
    model: str
    optional: bool


@dataclass(frozen=True)
class StudyFile:
    out: Path
    report: Path
    executor: ExecutorOptions
    runs: list[StudyRun]


def read_study(file: Path, out: Path | None) -> StudyFile:
    try:
        content = tomllib.loads(read_text(file))
        _refuse_unknown(content, (_Whole, ExecutorOptions, *_PER_RUN))
        whole = _pick(_Whole, content)
        out = out or whole.out or Path("runs", file.stem)
        runs = [run for own in whole.runs for run in _runs(own, content, out)]
        executor = _pick(ExecutorOptions, content)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{file} is not valid TOML: {error}. Repair that line.") from None
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    if not runs:
        raise InputError(f"{file} names no run. List some 'benchmarks' and 'models'.")
    [(folder, count)] = Counter(run.call.out for run in runs).most_common(1)
    if count > 1:
        raise InputError(f"{file}: {count} runs would share {folder}. Give each its own 'name'.")
    return StudyFile(out, out / whole.report, executor, runs)


def _refuse_unknown(table: Mapping[str, Any], kinds: tuple[type, ...]) -> None:
    known = [field.name for kind in kinds for field in fields(kind)]
    for key in table.keys() - set(known):
        raise InputError(
            f"'{key}' is no key at that place.{did_you_mean(key, known)} See "
            "docs/guides/studies.md."
        )


def _pick(kind: type[T], table: Mapping[str, Any]) -> T:
    try:
        return TypeAdapter(kind).validate_python(table)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"'{first['loc'][0]}': {first['msg']}. See docs/guides/studies.md."
        ) from None


def _runs(own: Mapping[str, Any], common: Mapping[str, Any], out: Path) -> Iterator[StudyRun]:
    """A key of one [[runs]] replaces the common one, and a table adds to it."""
    _refuse_unknown(own, _PER_RUN)
    table = {**common, **own}
    for key, value in own.items():
        if isinstance(value, dict) and isinstance(common.get(key), dict):
            table[key] = common[key] | value
    grid, running = _pick(_Grid, table), _pick(ModelOptions, table)
    _refuse_unknown(table.get("judge", {}), (JudgeOptions,))
    reading, scoring = checked(_pick(DataOptions, table)), _pick(ScoringOptions, table)
    plain = replace(reading, perturb=None)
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
        several = bool(suite_members(given))
        for benchmark in map(find_benchmark, suite_members(given) or [given]):
            call = RunCall(
                benchmark.full_name,
                model,
                as_one_of_several(benchmark, grid.data) if several else grid.data,
                None,
                grid.limit,
                grid.audit,
                reading,
                options,
                scoring,
                grid.judge if benchmark.rouge else None,
                name,
            )
            folder = out / folder_name(benchmark.name.unversioned, name or short, *plain.marks)
            for one in call.conditions():
                yield _study_run(one, folder, name or short, several)


def _study_run(call: RunCall, folder: Path, model: str, optional: bool) -> StudyRun:
    """A study's folder is flat, so a perturbation goes into the name of its run's folder."""
    if perturbation := call.reading.perturbation:
        folder = folder.with_name(f"{folder.name}_{folder_name(str(perturbation))}")
        model = f"{model} under {perturbation}"
    return StudyRun(replace(call, out=folder), model, optional)
