"""`verify`: what can be shown of a pack without its model, and what can't."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path

import polars as pl

from affectbench.api.packing import FILE_OPTIONS, shared_folder
from affectbench.benchmarks.base import Benchmark
from affectbench.benchmarks.catalog import benchmark_ids, newest_of
from affectbench.benchmarks.locating import DataPaths
from affectbench.benchmarks.task import Task, count_notices, load_task
from affectbench.core.errors import (
    ChangedError,
    DamagedError,
    IdleOptionError,
    IncompleteError,
    NotFoundError,
    NotInstalledError,
    counted,
    some,
)
from affectbench.core.hashing import fingerprint, sha256_of
from affectbench.core.options import DataOptions
from affectbench.core.plain import WithJson
from affectbench.datasets.gold import gold_columns
from affectbench.predictions.matching import sample_table
from affectbench.runner.records import command_line
from affectbench.scoring.evaluate import evaluate
from affectbench.scoring.joined import join_run
from affectbench.scoring.result import Result, unlike_figures
from affectbench.store import packs
from affectbench.store.run_folder import RunFolder, StoredRun

# Whether something was shown, and a sentence on it.
Findings = Iterator[tuple[bool, str]]
_RULES = ("metrics", "headline", "aggregation", "parser", "subjects_overlap", "same_as")
_NEVER_SHOWN = (
    "That the named model gave these answers, or that it never met the test samples. Whoever has "
    "the gold can write a pack with any score."
)


@dataclass(frozen=True)
class Verification(WithJson):
    """The pack's `result`, computed anew, and in sentences what that has and has not shown."""

    file: Path
    sha256: str
    result: Result
    shown: list[str]
    not_shown: list[str]


def verify(
    pack: str | Path, data: DataPaths = None, *, data_options: DataOptions | None = None
) -> Verification:
    """Compute a pack's scores from its answers, and check its protocol against the benchmark.

    With `data` it checks the gold too. `data_options` names any further files that the run read,
    such as its `metadata`. A pack that fails raises `InputError`. No code in the file is run.
    """
    file, given = Path(pack), data_options or DataOptions()
    if not packs.is_pack(file):
        raise NotFoundError(f"{file} is no pack. Name a .zip file that `pack` wrote.")
    if data is None and given != DataOptions():
        raise IdleOptionError("The options for reading data have no effect without --data.")
    try:
        run, result = _scored(file)
    except (
        pl.exceptions.PolarsError,
        IncompleteError,
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
    ) as error:
        raise DamagedError(f"{file} is a damaged pack ({error}). Get it again.") from None
    protocol, answers = run.record.protocol, counted(len(run.predictions), "answer")
    found = [(True, f"Every score and interval in the pack follows from its {answers} and gold.")]
    benchmark = newest_of(protocol.benchmark) if protocol.name.id in benchmark_ids() else None
    if benchmark and benchmark.full_name == protocol.benchmark:
        found += _against_benchmark(run, benchmark)
    else:
        found.append((False, f"That it follows {protocol.benchmark}, which is not installed."))
    if data is None:
        found.append((False, "That its samples and gold are the data set's. --data checks that."))
    else:
        found += _against_data(run, _task(run, data, given))
    shown, not_shown = ([text for holds, text in found if holds is side] for side in (True, False))
    return Verification(file, sha256_of(file), result, shown, [*not_shown, _NEVER_SHOWN])


def _scored(file: Path) -> tuple[StoredRun, Result]:
    run, claimed = RunFolder(file).read(), RunFolder(file).scores()
    if absent := run.record.protocol.absent_plugins:
        raise NotInstalledError(f"Verifying {file} needs {some(absent)}. Install its plug-in.")
    result = replace(evaluate(join_run(run)), run=None)
    names = ("benchmark", "model", "headline")
    unlike = [f"its {key}" for key in names if claimed[key] != getattr(result, key)]
    unlike += ["its list of metrics"] * (claimed["metrics"].keys() != result.metrics.keys())
    if unlike := unlike or [*unlike_figures(claimed, result.to_json())]:
        made_by = run.record.versions.get("affectbench")
        raise ChangedError(
            f"{file} fails: its scores don't follow from its answers and gold. What differs: "
            f"{some(unlike, 3)}. The run was made by affectbench {made_by}."
        )
    return run, result


def _against_benchmark(run: StoredRun, benchmark: Benchmark) -> Findings:
    protocol, name = run.record.protocol, benchmark.full_name
    unlike = [rule for rule in _RULES if getattr(protocol, rule) != getattr(benchmark, rule)]
    declared = json.loads(json.dumps({kind.name: asdict(kind) for kind in benchmark.answer_kinds}))
    unlike += ["kinds of answer"] * bool(protocol.kinds.keys() - declared.keys())
    for kind, settings in () if benchmark.own_data else protocol.kinds.items():
        # What a benchmark leaves open, its gold decides.
        unlike += [k for k, own in declared.get(kind, {}).items() if own and settings.get(k) != own]
    if unlike:
        raise ChangedError(
            f"{run.folder} fails: its protocol differs from the installed {name} in "
            f"{some(word.replace('_', ' ') for word in unlike)}."
        )
    own = " ".join(command_line("", data=None, options=(run.record.scoring,))[2:])
    scored = f", and it was scored with {own}" if own else ""
    rules = "metrics and rules" if benchmark.own_data else "classes, metrics and rules"
    yield True, f"Its {rules} are those of the installed {name}{scored}."
    if protocol.published != benchmark.published:
        yield False, "That the published figures beside it are right: the installed ones differ."
    if official := benchmark.counts.get(protocol.on):
        counts = dict(run.samples["gold"].value_counts().iter_rows())
        for notice in (notices := count_notices(protocol.on, counts, official)):
            yield False, f"That it covers the official {protocol.on} set. {notice.message}"
        if not notices:
            yield True, f"Its numbers of samples are those of the official {protocol.on} set."


def _task(run: StoredRun, data: DataPaths, given: DataOptions) -> Task:
    """The data as the run read it. No path in a pack is followed."""
    record, usual = run.record, vars(DataOptions())
    known = {field.name for field in fields(DataOptions)} - {*FILE_OPTIONS}
    stored = {key: value for key, value in record.data.options.items() if key in known}
    own = {key: value for key, value in vars(given).items() if value != usual[key]}
    options = replace(DataOptions(**stored | own), on=record.protocol.on)
    benchmark = newest_of(record.protocol.benchmark)
    task = load_task(benchmark, data, options, trains=record.model.trained_here)
    return task.limited(record.protocol.limit)


def _against_data(run: StoredRun, task: Task) -> Findings:
    samples, protocol, truth = run.samples, run.record.protocol, sample_table(task.folds)
    truth = truth.with_columns(
        truth[name].str.strip_prefix(shared_folder(truth[name])) for name in ("id", "fold", "group")
    )
    fails = f"{run.folder} fails against the data at --data"
    if len(unknown := samples.join(truth, on="id", how="anti")["id"]):
        raise ChangedError(
            f"{fails}: {counted(len(unknown), 'sample')} of the pack can't be found there "
            f"({some(unknown, 3)}). Check that it is the same copy: {run.record.data.packaging}."
        )
    gold = [name for name in gold_columns(truth) if name in samples]
    wrong = samples.join(truth, on=["id", *gold], how="anti", nulls_equal=True)["id"]
    if len(wrong) or any(samples[name].count() for name in {*gold_columns(samples)} - {*gold}):
        raise ChangedError(f"{fails}: the gold differs for {some(wrong, 3) or 'all samples'}.")
    yield True, f"Its {counted(len(samples), 'sample')} have the gold that the data gives them."
    if len(samples) == task.samples:
        yield True, f"They are the data's whole {protocol.on} set."
    elif task.benchmark.own_data or len(samples) < protocol.samples:
        yield False, f"That none was left out: the data's {protocol.on} set has {task.samples:,}."
    else:
        raise ChangedError(
            f"{fails}: it is not marked partial, and lacks {task.samples - len(samples):,} of the "
            f"{task.samples:,} {protocol.on} samples."
        )
    if len(samples.join(truth, on=["id", "fold", "group"], how="anti", nulls_equal=True)):
        yield False, "That its folds and groups are right: the data gives others."
    else:
        yield True, "Its folds and groups are those that the data gives."
    ordered = sorted(task.test, key=lambda record: record.id)
    stored = run.record.fingerprints.get("test_pictures")
    if stored and stored == fingerprint([[s.digest() for s in r.inputs.values()] for r in ordered]):
        yield True, "The run recorded the digests of these very pictures."
    else:
        why = "the data has others" if stored else "it recorded no digests of them"
        yield False, f"That the run read these pictures: {why}."
