"""The options that several verbs share. Each field is the flag of the same name."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from affectbench.core.emotions import ClassCodes, parse_codes
from affectbench.core.errors import InputError, require_choice

SPLITS = ("given", "holdout", "kfold", "leave-one-group-out", "all")
DETECTORS = ("viola-jones", "mediapipe", "none")
SAMPLINGS = ("adaptive", "uniform")
AGGREGATIONS = ("pooled", "fold-mean")
AP_FORMS = {"step": "step sum", "11-point": "11-point interpolation", "trapezoid": "trapezoid"}
SELECTION_RULES = {
    "validation": "the best epoch or setting on validation data",
    "last": "the last epoch or setting",
    "oracle": "ORACLE: the best epoch or setting on the test set",
}
# In --classes, `labels.h5:a,b;` names the codes of that file alone.
_CODES_OF_FILE = re.compile(r"(?i)(?:^|;)\s*([\w.-]+\.(?:h5|hdf5|csv)):([^;]*)")


@dataclass(frozen=True)
class DataOptions:
    """How to read the user's tables, and how to split the user's own data."""

    columns: Mapping[str, str] = field(default_factory=dict)
    classes: ClassCodes | None = None
    metadata: str | Path | None = None
    split: str | None = None
    folds: int | None = None
    test_share: float | None = None
    split_seed: int = 0
    detect: str | None = None
    sampling: str | None = None
    fold_file: str | Path | None = None
    image_root: str | Path | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        require_choice("--split", self.split, SPLITS)
        require_choice("--detect", self.detect, DETECTORS)
        require_choice("--sampling", self.sampling, SAMPLINGS)
        _ = self.codes, self.codes_by_file
        if self.folds is not None and (self.folds < 2 or self.split not in (None, "kfold")):
            raise InputError("--folds takes 2 or more, and goes with --split kfold only.")
        share = self.test_share
        if share is not None and not (0 < share < 1 and self.scheme == "holdout"):
            raise InputError(
                "--test-share lies between 0 and 1, and goes with --split holdout only."
            )

    @property
    def codes(self) -> dict[int, str]:
        if isinstance(self.classes, str) and _CODES_OF_FILE.search(self.classes):
            return parse_codes(_CODES_OF_FILE.sub("", self.classes).strip("; ") or None)
        return parse_codes(self.classes)

    @property
    def codes_by_file(self) -> dict[str, dict[int, str]]:
        parts = _CODES_OF_FILE.findall(self.classes) if isinstance(self.classes, str) else []
        return {file.lower(): parse_codes(names) for file, names in parts}

    @property
    def scheme(self) -> str | None:
        """The split asked for, by name or through one of its own options."""
        implied = "kfold" if self.folds else "holdout" if self.test_share is not None else None
        return self.split or implied


@dataclass(frozen=True)
class ModelOptions:
    """How to train and run the model. `batch_size` and `workers` change no prediction."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    train: bool | None = None
    seeds: Sequence[int] = (0,)
    select: str | None = None
    batch_size: int | None = None
    workers: int | None = None
    prompt: str | Path | None = None
    option_orders: int | None = None
    tune: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_choice("--select", self.select, tuple(SELECTION_RULES))
        if not self.seeds or len(set(self.seeds)) < len(self.seeds) or min(self.seeds) < 0:
            raise InputError("--seeds takes different whole numbers from 0, as in 0,1,2.")
        for key, values in self.tune.items():
            if isinstance(values, str) or not isinstance(values, Sequence) or len(values) < 2:
                raise InputError(f"--tune {key} needs two values or more, as in {key}=1,2.")
            if key in (*self.settings, "validation_share") or self.select == "last":
                raise InputError(
                    f"{key} can't be tuned here. --tune goes without --select last, and takes "
                    "neither a key of --set nor validation_share."
                )
        if self.option_orders is not None and self.option_orders < 2:
            raise InputError("--option-orders must be 2 or more.")
        for flag, value in (("--batch-size", self.batch_size), ("--workers", self.workers)):
            if value is not None and value < 1:
                raise InputError(f"{flag} must be 1 or more.")


@dataclass(frozen=True)
class ScoringOptions:
    """How predictions become a score. Changing these never repeats inference.

    None stands for the run's stored choice, else the default.
    """

    extra_classes: str | None = None
    absent_classes: str | None = None
    aggregation: str | None = None
    by: tuple[str, ...] | None = None
    partial: bool | None = None
    unit: str | None = None
    parser: str | None = None
    rouge: str | None = None
    threshold: float | None = None
    ap: str | None = None

    def __post_init__(self) -> None:
        require_choice("--extra-classes", self.extra_classes, ("mask", "wrong"))
        require_choice("--absent-classes", self.absent_classes, ("skip", "zero"))
        require_choice("--aggregation", self.aggregation, AGGREGATIONS)
        require_choice("--unit", self.unit, ("frame", "clip"))
        require_choice("--parser", self.parser, ("default", "facial-r1"))
        require_choice("--rouge", self.rouge, ("stemmed", "sentence-union"))
        require_choice("--ap", self.ap, tuple(AP_FORMS))

    def over(self, stored: "ScoringOptions") -> "ScoringOptions":
        """These options, with the stored ones where these are silent."""
        chosen = {name: value for name, value in vars(self).items() if value is not None}
        return ScoringOptions(**(vars(stored) | chosen))


@dataclass(frozen=True)
class JudgeOptions:
    """A language model that rates each answer against its reference, such as `openai:NAME`."""

    model: str
    base_url: str | None = None
    scale: str = "0-10"
    repeats: int = 1
    workers: int | None = None

    def __post_init__(self) -> None:
        require_choice("--judge-scale", self.scale, ("0-10", "1-10"))
        if min(self.repeats, 1 if self.workers is None else self.workers) < 1:
            raise InputError("--judge-repeats and --judge-workers must be 1 or more.")
