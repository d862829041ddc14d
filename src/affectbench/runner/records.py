"""What `run`, `score`, `export` and `audit` check and record alike."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from affectbench.benchmarks.locating import ANY_DATASET, DataPaths, as_mapping
from affectbench.benchmarks.task import Task
from affectbench.core import registry
from affectbench.core.errors import (
    IdleOptionError,
    OptionError,
    counted,
    did_you_mean,
    some,
)
from affectbench.core.flags import Flag, Options, flag_name, flags_of
from affectbench.core.notices import Notice
from affectbench.core.options import DataOptions
from affectbench.core.progress import track
from affectbench.core.records import Fallback, Record
from affectbench.datasets.arrays import NAME as ARRAYS
from affectbench.datasets.manifest import ROLES as MANIFEST_ROLES
from affectbench.datasets.sheet_search import ROLES as SHEET_ROLES
from affectbench.datasets.subjects import METADATA_ROLES
from affectbench.kinds.catalog import as_kind
from affectbench.kinds.columns import SCORES_ROLE
from affectbench.predictions.file import ROLES as PREDICTION_ROLES
from affectbench.store.record import DataRecord, own_name
from affectbench.synthetic import MARKER


def checked(options: DataOptions | None, on: str | None = None) -> DataOptions:
    """A misspelt role would otherwise be ignored, and with it a column of subjects."""
    options = options or DataOptions()
    options = replace(options, on=on or options.on)
    kinds = map(as_kind, registry.names("kinds") if options.columns else ())
    of_kinds = ({*k.gold_roles, *k.file_gold_roles, *k.answer_roles} for k in kinds)
    tables = MANIFEST_ROLES, PREDICTION_ROLES, METADATA_ROLES, SHEET_ROLES, *of_kinds
    roles = sorted({SCORES_ROLE}.union(*tables))
    for role in options.columns.keys() - set(roles):
        raise OptionError(
            f"--column takes ROLE=HEADER, and '{role}' is no role.{did_you_mean(role, roles)} "
            f"Roles: {', '.join(roles)}."
        )
    return options


def refuse_idle_sheet(options: DataOptions, notices: Iterable[Notice]) -> None:
    """One --sheet serves all tables, so only their notes together tell whether it was used."""
    read = " ".join(notice.message for notice in notices if notice.code == "read-as").casefold()
    sheets = {name.strip() for name in re.findall(r", sheet '(.*?)': ", read)}
    given = (options.sheet or "").casefold()
    idle = [name for name in map(str.strip, given.split(",")) if name and name not in sheets]
    if idle and given.strip() not in sheets:
        raise IdleOptionError(
            f"--sheet has no effect: no workbook that was read has a sheet '{idle[0]}'. Drop it, "
            "or correct the name."
        )


def data_record(task: Task) -> DataRecord:
    locations = {
        dataset.name: ARRAYS
        if dataset.location == ARRAYS
        else str(Path(dataset.location).resolve())
        for dataset in task.datasets
    }
    places = map(Path, locations.values())
    synthetic = any((path / MARKER).exists() or (path.parent / MARKER).exists() for path in places)
    name = " to ".join(map(own_name, locations.values())) * task.benchmark.own_data
    return DataRecord(locations, task.packaging, asdict(task.options), synthetic, name)


def command_line(
    verb: str, *arguments: object, data: DataPaths, options: tuple[Options, ...], **flags: object
) -> tuple[str, ...]:
    """Of `options`, only what differs from the default shows. A group among `flags` shows whole."""
    words = ["affectbench", verb, *map(str, arguments)]
    for name, path in as_mapping(data).items():
        words += ["--data", str(path) if name == ANY_DATASET else f"{name}={path}"]
    for group in options:
        words += _group_words(group, vars(type(group)()))
    for name, value in flags.items():
        if isinstance(value, Options):
            words += _group_words(value, {})
        else:
            words += Flag("", name=flag_name(name)).words(value)
    return tuple(words)


def _group_words(group: Options, unwritten: dict[str, object]) -> list[str]:
    return [
        word
        for name, flag in flags_of(type(group)).items()
        if getattr(group, name) != unwritten.get(name)
        for word in flag.words(getattr(group, name))
    ]


def find_fallbacks(records: Sequence[Record]) -> dict[Fallback, list[str]]:
    """The ids that each fallback applies to."""
    found = defaultdict(list)
    for record in track(records, "Counting fallbacks"):
        asked = [s.fallbacks() for s in record.inputs.values() if hasattr(s, "fallbacks")]
        for fallback in dict.fromkeys(one for several in asked for one in several):
            found[fallback].append(record.id)
    return found


def fallback_notices(found: dict[Fallback, list[str]], part: str) -> list[Notice]:
    return [
        Notice(
            "fallback",
            f"In {counted(len(ids), f'{part} sample')} {fallback.meaning}: {some(ids, 3)}.",
        )
        for fallback, ids in found.items()
    ]
