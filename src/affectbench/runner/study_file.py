"""A study's TOML file, read into a spec for each benchmark, model and setting."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from affectbench.benchmarks.catalog import find_benchmark
from affectbench.benchmarks.locating import as_mapping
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
    test_on: tuple[dict[str, Any], ...] = ()


_PER_RUN = (_Grid, DataOptions, ModelOptions, ScoringOptions)
# They choose or train the model, so a test of the trained model takes none of them.
_OF_TRAINING = (
    "models",
    "variants",
    "name",
    "test_on",
    "train",
    "seeds",
    "select",
    "tune",
    "label_noise",
)


@dataclass(frozen=True)
class StudyFile:
    """`runs` has each run with the name of its model.

    `sources` leads from a run to the one whose trained model it takes.
    """

    out: Path
    report: Path
    executor: ExecutorOptions
    runs: dict[RunSpec, str]
    sources: dict[RunSpec, RunSpec]


def read_study(file: Path, out: Path | None) -> StudyFile:
    content = read_toml(file)
    try:
        _refuse_unknown(content, (_Whole, ExecutorOptions, *_PER_RUN))
        whole = _pick(_Whole, content)
        out = out or whole.out or Path("runs", file.stem)
        runs: dict[RunSpec, str] = {}
        for own in whole.runs:
            _add_runs(runs, own, content, out)
        executor = _pick(ExecutorOptions, content)
    except InputError as error:
        raise OptionError(f"{file}: {error}") from None
    if not runs:
        raise OptionError(f"{file} names no run. List some 'benchmarks' and 'models'.")
    homes = {Path(run.out or "").resolve(): run for run in runs}
    sources = {run: found for run in runs if (found := homes.get(Path(run.model).resolve()))}
    return StudyFile(out, out / whole.report, executor, runs, sources)


def _refuse_unknown(table: Mapping[str, Any], kinds: tuple[type, ...]) -> None:
    known = [field.name for kind in kinds for field in fields(kind)]
    for key in table.keys() - set(known):
        raise OptionError(
            f"'{key}' is no key at that place.{did_you_mean(key, known)} The keys there are "
            f"{', '.join(known)}."
        )


def _pick(kind: type[T], table: Mapping[str, Any]) -> T:
    try:
        return TypeAdapter(kind).validate_python(table)
    except ValidationError as error:
        first = error.errors()[0]
        raise OptionError(
            f"'{first['loc'][0]}': {first['msg']}. Correct that key's value."
        ) from None


def _merged(own: Mapping[str, Any], common: Mapping[str, Any]) -> dict[str, Any]:
    """An own key replaces the common one, and a table adds to it."""
    _refuse_unknown(own, _PER_RUN)
    table = {**common, **own}
    for key, value in own.items():
        if isinstance(value, dict) and isinstance(common.get(key), dict):
            table[key] = common[key] | value
    return table


def _add_runs(
    runs: dict[RunSpec, str], own: Mapping[str, Any], common: Mapping[str, Any], out: Path
) -> None:
    table = _merged(own, common)
    for spec, label in _runs(table, out):
        source = _added(runs, spec, label)
        folder = Path(source.out or "")
        for test in _pick(_Grid, table).test_on:
            for key in test.keys() & set(_OF_TRAINING):
                raise OptionError(f"'{key}' is for the training. Move it out of 'test_on'.")
            shared = {key: value for key, value in common.items() if key not in _OF_TRAINING}
            shared |= {"data": table.get("data"), "settings": dict(source.running.settings)}
            shared |= {"benchmarks": table["benchmarks"], "models": [str(folder)]}
            for tested, _ in _runs(_merged(test, shared), out):
                where = find_benchmark(tested.benchmark).name.unversioned, _data_name(tested)
                name = folder_name("on", *filter(None, where), *tested.reading.marks)
                tested = replace(tested, out=folder.with_name(f"{folder.name}_{name}"))
                _added(runs, tested, f"{label}, tested on {where[1] or where[0]}")


def _data_name(spec: RunSpec) -> str:
    """The path of the user's own data, which no benchmark's name tells."""
    places = as_mapping(spec.data).values() if find_benchmark(spec.benchmark).own_data else ()
    return " ".join(os.path.relpath(str(place)) for place in places)


def _added(runs: dict[RunSpec, str], spec: RunSpec, label: str) -> RunSpec:
    """A run that is named twice is done once. On further own data, its folder names that data."""
    other = next((run for run in runs if run.out == spec.out), None)
    if other is None:
        runs[spec] = label
        return spec
    if vars(other) == vars(spec):
        return other
    if _data_name(other) == _data_name(spec):
        raise OptionError(f"2 runs would share {spec.out}. Give each its own 'name'.")
    folder = Path(f"{spec.out}_{folder_name(_data_name(spec))}")
    return _added(runs, replace(spec, out=folder), f"{label}, with {_data_name(spec)}")


def _runs(table: Mapping[str, Any], out: Path) -> Iterator[tuple[RunSpec, str]]:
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
            own = *spec.reading.marks, *spec.running.marks
            folder = out / folder_name(found.name.unversioned, label, *own)
            for condition in filter(None, [spec.reading.perturbation, *spec.running.marks]):
                label += f" under {condition}"
            judge = spec.judge if found.rouge else None
            yield replace(spec, benchmark=found.full_name, out=folder, judge=judge), label
