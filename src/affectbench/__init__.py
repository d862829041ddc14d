"""Evaluate visual emotion recognition models under the published protocols."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from affectbench.api.auditing import audit as audit
    from affectbench.api.catalog import list_benchmarks as list_benchmarks
    from affectbench.api.catalog import show as show
    from affectbench.api.comparing import compare as compare
    from affectbench.api.converting import convert as convert
    from affectbench.api.cropping import crops as crops
    from affectbench.api.demo import demo as demo
    from affectbench.api.exporting import export as export
    from affectbench.api.fetching import fetch as fetch
    from affectbench.api.predicting import predict as predict
    from affectbench.api.reporting import report as report
    from affectbench.api.running import dry_run as dry_run
    from affectbench.api.running import run as run
    from affectbench.api.scoring import score as score
    from affectbench.api.status import status as status
    from affectbench.api.studying import dry_study as dry_study
    from affectbench.api.studying import study as study
    from affectbench.api.submitting import submit as submit
    from affectbench.core.answers import Answer as Answer
    from affectbench.core.errors import AffectbenchError as AffectbenchError
    from affectbench.core.errors import IncompleteError as IncompleteError
    from affectbench.core.errors import InputError as InputError
    from affectbench.core.errors import SampleError as SampleError
    from affectbench.core.executing import ExecutorOptions as ExecutorOptions
    from affectbench.core.fitting import FitContext as FitContext
    from affectbench.core.image_spec import ImageSpec as ImageSpec
    from affectbench.core.model import Model as Model
    from affectbench.core.options import DataOptions as DataOptions
    from affectbench.core.options import JudgeOptions as JudgeOptions
    from affectbench.core.options import ModelOptions as ModelOptions
    from affectbench.core.options import ScoringOptions as ScoringOptions
    from affectbench.core.progress import show_progress as show_progress
    from affectbench.core.samples import Sample as Sample
    from affectbench.scoring.result import Result as Result

# Loaded on first use, so that `affectbench --help` imports no numerics.
_HOMES = {
    "audit": "api.auditing",
    "list_benchmarks": "api.catalog",
    "show": "api.catalog",
    "compare": "api.comparing",
    "convert": "api.converting",
    "predict": "api.predicting",
    "demo": "api.demo",
    "export": "api.exporting",
    "report": "api.reporting",
    "dry_run": "api.running",
    "run": "api.running",
    "score": "api.scoring",
    "crops": "api.cropping",
    "submit": "api.submitting",
    "fetch": "api.fetching",
    "status": "api.status",
    "study": "api.studying",
    "dry_study": "api.studying",
    "ExecutorOptions": "core.executing",
    "AffectbenchError": "core.errors",
    "IncompleteError": "core.errors",
    "InputError": "core.errors",
    "SampleError": "core.errors",
    "Model": "core.model",
    "FitContext": "core.fitting",
    "ImageSpec": "core.image_spec",
    "DataOptions": "core.options",
    "Answer": "core.answers",
    "JudgeOptions": "core.options",
    "ModelOptions": "core.options",
    "ScoringOptions": "core.options",
    "show_progress": "core.progress",
    "Sample": "core.samples",
    "Result": "scoring.result",
}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'affectbench' has no attribute '{name}'")
        return getattr(import_module(f"affectbench.{_HOMES[name]}"), name)
