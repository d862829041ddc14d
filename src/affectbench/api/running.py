"""`run`."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from affectbench.benchmarks.base import Benchmark
from affectbench.benchmarks.locating import DataPaths, as_data
from affectbench.core.errors import OptionError
from affectbench.core.options import (
    IN_PROCESS,
    DataOptions,
    ExecutorOptions,
    JudgeOptions,
    ModelOptions,
    ScoringOptions,
)
from affectbench.datasets.arrays import Arrays
from affectbench.models.bare import BareFunction
from affectbench.preprocess.images import Transform
from affectbench.runner.records import checked
from affectbench.runner.run import DryRun
from affectbench.runner.scheduler import Scheduler, dry_runs
from affectbench.runner.spec import RunSpec, by_benchmark, expand, one_result, suite_result
from affectbench.scoring.result import Result


def run(
    benchmark: str | Benchmark,
    model: Any,
    data: Any = None,
    out: str | Path | Literal[False] | None = None,
    *,
    name: str | None = None,
    limit: int | None = None,
    audit: bool = True,
    data_options: DataOptions | None = None,
    model_options: ModelOptions | None = None,
    scoring: ScoringOptions | None = None,
    judge: JudgeOptions | None = None,
    executor: ExecutorOptions | None = None,
    on: str | None = None,
    classes: Sequence[str] | None = None,
    input: Transform | None = None,
    output: str | None = None,
) -> Result:
    """Evaluate a model, after training it if it trains. Called again, it resumes.

    `model` is anything that `--model` takes, or a class or object with `classes` and `predict`.
    It can also be a bare `nn.Module` or a function of a batch. These need `classes` in the order
    of their outputs, and as `input` an `ImageSpec` or a function of a PIL image. `output` says
    whether they give `logits` (a module's default), `probabilities` or `scores`.

    `data` is a path, a dict of paths by data set, or arrays: `(images, labels)`, or a dict of
    columns with the pictures under `image`. With `on="validation"` that split is scored.

    `out` defaults to a folder under `runs/`. With `out=False` no folder is kept, which is the
    default for a bare model and for arrays. A suite's result holds its benchmarks' as `parts`,
    and a sweep's holds those of its conditions or rates of noise.
    """
    reading = checked(data_options, on)
    options = reading, model_options or ModelOptions(), scoring or ScoringOptions()
    model, data = _as_model(model, classes, input, output), as_data(benchmark, data, classes)
    passing = isinstance(model, BareFunction) or isinstance(data, Arrays)
    if isinstance(data, Arrays) and executor and executor.kind != IN_PROCESS:
        raise OptionError("Other processes read the data from files. Give its path, not arrays.")
    keeps = out is not False and (out or not passing)
    with nullcontext(out or None) if keeps else TemporaryDirectory() as folder:
        specs = expand(RunSpec(benchmark, model, data, folder, limit, audit, *options, judge, name))
        outcomes = dict(Scheduler(executor or ExecutorOptions(), fail_fast=True).outcomes(specs))
        each, notes = by_benchmark(benchmark, outcomes)
        parts = [*map(one_result, each)]
        result = suite_result(benchmark, parts, notes) if specs[0].in_suite else parts[0]
    return result if keeps else result.changed(_without_folder)


def _as_model(
    model: Any, classes: Sequence[str] | None, input: Transform | None, output: str | None
) -> Any:
    described = not (classes is None and input is None and output is None)
    torch = sys.modules.get("torch")
    if (
        torch
        and isinstance(model, torch.nn.Module)
        and (described or not hasattr(model, "predict"))
    ):
        from affectbench.models.torch.own_module import BareModule

        return BareModule(model, classes, input, output)
    if callable(model) and not isinstance(model, type) and not hasattr(model, "predict"):
        return BareFunction(model, classes, input, output)
    if described:
        raise OptionError(
            "classes=, input= and output= describe a bare nn.Module or function. This model "
            "declares its own. To name integer labels, use DataOptions(classes=...)."
        )
    return model


def _without_folder(result: Result) -> dict[str, Any]:
    own = {"run": None, "command": result.command.rpartition(" --out ")[0]}
    if result.robustness:  # Their samples were in the folder.
        return own | {"parts": [replace(p, **_without_folder(p), rows=None) for p in result.parts]}
    return own


def dry_run(
    benchmark: str | Benchmark,
    model: Any,
    data: DataPaths = None,
    out: str | Path | None = None,
    *,
    name: str | None = None,
    limit: int | None = None,
    data_options: DataOptions | None = None,
    model_options: ModelOptions | None = None,
    judge: JudgeOptions | None = None,
) -> list[DryRun]:
    """What `run` would send, and where, for each benchmark. Nothing is sent or written."""
    options = checked(data_options), model_options or ModelOptions(), ScoringOptions()
    specs = expand(RunSpec(benchmark, model, data, out, limit, False, *options, judge, name))
    return [plan for plans in by_benchmark(benchmark, dry_runs(specs))[0] for plan in plans]
