"""The options that several verbs share. Each field is also a flag and a key of study files."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import MISSING, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from affectbench.core import flags, registry
from affectbench.core.emotions import ClassCodes, codes_and_files
from affectbench.core.errors import IdleOptionError, OptionError, require_choice
from affectbench.core.flags import SETTINGS, Options, comma_list, option
from affectbench.core.perturbing import Perturbation, noise_mark, perturbations_in

TEST, VALIDATION = "test", "validation"
NO_SUBJECTS = "none"
SPLITS = ("given", "holdout", "kfold", "leave-one-group-out", "all")
DETECTORS = ("viola-jones", "yunet", "mediapipe", "none")
YUNET_HINT = " --detect yunet also finds faces that are small, turned or tilted."
SAMPLINGS = ("adaptive", "uniform")
AGGREGATIONS = ("pooled", "fold-mean")
AP_FORMS = {"step": "step sum", "11-point": "11-point interpolation", "trapezoid": "trapezoid"}
SELECTION_RULES = {
    "validation": "the best epoch or setting on validation data",
    "last": "the last epoch or setting",
    "oracle": "ORACLE: the best epoch or setting on the test set",
}
_ROLE_SYNONYMS = {"subject": "group", "label": "gold"}
_RATES = "different shares from 0 to below 1, as in 0.3 or 0,0.1,0.3"
_RANGE = "two finite numbers with the lower one first, as in 1,9"


def _read_columns(flag: str, entries: Sequence[str]) -> dict[str, str]:
    pairs = flags.read_pairs(flag, entries).items()
    return {_ROLE_SYNONYMS.get(role.lower(), role.lower()): header for role, header in pairs}


def _require_pattern(pattern: str) -> None:
    try:
        problem = "" if re.compile(pattern).groups else "it has no group in parentheses"
    except re.error as error:
        problem = str(error)
    if problem:
        raise OptionError(
            f"--subjects can't use '{pattern}': {problem}. For s01_happy.jpg, write '(s\\d+)_'."
        )


def _settle_range(options: Options, name: str) -> None:
    if (ends := getattr(options, name)) is not None:
        numbers = len(ends) == 2 and not any(isinstance(end, str) for end in ends)
        if not (numbers and -math.inf < ends[0] < ends[1] < math.inf):
            flag = name.replace("_", "-")
            raise OptionError(f"--{flag} takes {_RANGE}, and got '{','.join(map(str, ends))}'.")
        # A run's record gives a list, and a caller may give NumPy's numbers.
        object.__setattr__(options, name, (float(ends[0]), float(ends[1])))


@dataclass(frozen=True)
class DataOptions(Options):
    """How to read the user's tables, and how to split the user's own data."""

    columns: Mapping[str, str] = option(
        "The column for a role, as in group=actor, or none. Repeatable.",
        "ROLE=HEADER",
        default={},
        name="--column",
        syntax=flags.Syntax(list[str], _read_columns, lambda roles: map("=".join, roles.items())),
    )
    classes: ClassCodes | None = option(
        "Names of integer codes: a,b,c or 1=a,2=b. For one label file: labels.h5:a,b,c,d.",
        "NAMES",
        syntax=flags.TEXT,
    )
    metadata: str | Path | None = option("A second table, joined by id or group.")
    split: str | None = option(
        "For custom/: given, holdout, kfold, leave-one-group-out or all.", "RULE", choices=SPLITS
    )
    folds: int | None = option("The number of folds for kfold. Default: 5.")
    test_share: float | None = option("The share held out by holdout. Default: 0.2.")
    split_seed: int = option("The seed of holdout and kfold.", default=0)
    detect: str | None = option(
        "Find the face first. Default: in videos and clips, but not in images.", choices=DETECTORS
    )
    sampling: str | None = option(
        "How a clip's frames are chosen. Default: adaptive.", choices=SAMPLINGS
    )
    fold_file: str | Path | None = option(
        "A table of each subject's fold, for a benchmark that takes one."
    )
    image_root: str | Path | None = option(
        "The folder at which the image paths of a label file start."
    )
    sheet: str | None = option("The sheet to read, in a workbook that has several.", "NAME")
    scale: tuple[float, float] | None = option(
        "The range of continuous gold values, such as 1,9. Default: -1,1.",
        "LOW,HIGH",
        syntax=flags.comma_list(float, _RANGE),
    )
    on: str | None = option(
        "The split to score. Choose epochs and settings on validation. Default: test.",
        choices=(TEST, VALIDATION),
    )
    subsets: tuple[str | Path, ...] | None = option(
        "A list of samples, such as the occluded ones, to score as a slice. Repeatable.",
        "FILE",
        name="--subset",
        syntax=flags.REPEATED,
    )
    perturb: str | tuple[str, ...] | None = option(
        "Change the test pictures, as in blur:3. A sweep: blur:1-5, all:3 or all. Repeatable.",
        "NAME:SEVERITY",
        syntax=flags.Syntax(list[str], lambda flag, entries: tuple(entries)),
    )
    subjects: str | None = option(
        "The person is this pattern's first group in the path. none: no person appears twice.",
        "REGEX|none",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        _settle_range(self, "scale")
        codes_and_files(self.classes)
        perturbations_in(self.perturb or ())
        if self.subjects_in_paths:
            _require_pattern(str(self.subjects))
            if "group" in self.columns:
                raise OptionError("--subjects and --column group both name the people. Drop one.")
        if self.subsets is not None:
            listed = [self.subsets] if isinstance(self.subsets, str | Path) else self.subsets
            object.__setattr__(self, "subsets", tuple(map(str, listed)))
            if len(self.subset_columns) < len(listed):
                raise OptionError("Two --subset files have one name. Rename one: it heads a table.")
        if self.folds is not None and (self.folds < 2 or self.split not in (None, "kfold")):
            raise OptionError("--folds takes 2 or more, and goes with --split kfold only.")
        share = self.test_share
        if share is not None and not (0 < share < 1 and self.scheme == "holdout"):
            raise OptionError(
                "--test-share lies between 0 and 1, and goes with --split holdout only."
            )

    @property
    def codes(self) -> dict[int, str]:
        return codes_and_files(self.classes)[0]

    @property
    def codes_by_file(self) -> dict[str, dict[int, str]]:
        return codes_and_files(self.classes)[1]

    @property
    def subset_columns(self) -> dict[str, Path]:
        """Each list under the name of the column that it becomes."""
        files = map(Path, self.subsets or ())
        return {re.sub(r"[\W_]+", "_", file.stem.casefold()): file for file in files}

    @property
    def subjects_in_paths(self) -> bool:
        return self.subjects not in (None, NO_SUBJECTS)

    @property
    def scored_split(self) -> str:
        return self.on or TEST

    @property
    def marks(self) -> list[str]:
        """What sets a run's folder apart from that of the plain test."""
        return [VALIDATION] * (self.on == VALIDATION) + [*map(str, self.perturbations)]

    @property
    def perturbations(self) -> list[Perturbation]:
        return perturbations_in(self.perturb or ())

    @property
    def perturbation(self) -> Perturbation | None:
        """For a verb that does no sweep."""
        if len(asked := self.perturbations) > 1:
            raise OptionError("--perturb takes one NAME:SEVERITY here. Only `run` does a sweep.")
        return next(iter(asked), None)

    @property
    def scheme(self) -> str | None:
        """The split asked for, by name or through one of its own options."""
        implied = "kfold" if self.folds else "holdout" if self.test_share is not None else None
        return self.split or implied


@dataclass(frozen=True)
class ModelOptions(Options):
    """How to train and run the model. `batch_size` and `workers` change no prediction."""

    settings: Mapping[str, Any] = option(
        "Change a setting of the model. Repeatable.",
        "KEY=VALUE",
        default={},
        name="--set",
        syntax=flags.SETTINGS,
    )
    train: bool | None = option("Whether to train first. Default: if the model is untrained.")
    seeds: Sequence[int] | None = option(
        "Repeat training with each seed, as in 0,1,2. Default: 0, or those of a run as --model.",
        syntax=flags.comma_list(int, "whole numbers, as in 0,1,2"),
    )
    select: str | None = option(
        "Which epoch counts: validation (default), last or oracle.",
        "RULE",
        choices=tuple(SELECTION_RULES),
    )
    batch_size: int | None = option("Samples per call of predict.", least=1)
    workers: int | None = option("Threads that load or predict, or requests at a time.", least=1)
    prompt: str | Path | None = option(
        "For language models: one-word, units, reasoning or a file.", "NAME|FILE", syntax=flags.TEXT
    )
    option_orders: int | None = option(
        "Ask with this many orders of the options, and give the spread.", least=2
    )
    tune: Mapping[str, Sequence[Any]] = option(
        "Choose among these values on validation data. Repeatable.",
        "KEY=A,B",
        default={},
        syntax=flags.CANDIDATES,
    )
    batch_check: bool = option(
        "Ask for a few samples again, to see whether answers depend on their batch.", default=True
    )
    shots: int | None = option(
        "Put this many training pictures with their answers into the prompt.", least=0
    )
    label_noise: float | Sequence[float] | None = option(
        "Flip this share of the training labels. Several, as in 0,0.1,0.3, give a run each.",
        "SHARE",
        syntax=flags.comma_list(float, _RATES),
    )
    features: bool | None = option("Keep each test sample's embedding.", syntax=flags.SWITCH)

    def __post_init__(self) -> None:
        super().__post_init__()
        seeds, rates = (0,) if self.seeds is None else self.seeds, self.noise_rates
        if len(set(rates)) < len(rates) or not all(0 <= rate < 1 for rate in rates):
            raise OptionError(f"--label-noise takes {_RATES}.")
        if not seeds or len(set(seeds)) < len(seeds) or min(seeds) < 0:
            raise OptionError("--seeds takes different whole numbers from 0, as in 0,1,2.")
        for key, values in self.tune.items():
            if isinstance(values, str) or not isinstance(values, Sequence) or len(values) < 2:
                raise OptionError(f"--tune {key} needs two values or more, as in {key}=1,2.")
            if key in (*self.settings, "validation_share") or self.select == "last":
                raise OptionError(
                    f"{key} can't be tuned here. --tune goes without --select last, and takes "
                    "neither a key of --set nor validation_share."
                )

    @property
    def noise_rates(self) -> tuple[float, ...]:
        given = self.label_noise or ()
        return tuple(map(float, given if isinstance(given, Iterable) else [given]))

    @property
    def noise_rate(self) -> float:
        """That of a single run."""
        return next(iter(self.noise_rates), 0.0)

    @property
    def marks(self) -> list[str]:
        """What sets a run's folder apart from that of plain training."""
        return [noise_mark(self.noise_rate)] if self.noise_rate else []


@dataclass(frozen=True)
class ScoringOptions(Options):
    """How predictions become a score. Changing these never repeats inference.

    None stands for the default, and in `score` for a run folder's stored choice.
    """

    extra_classes: str | None = option(
        "For a class that the benchmark lacks. Default: mask where there are scores.",
        choices=("mask", "wrong"),
    )
    absent_classes: str | None = option(
        "For a class without samples in a class mean. Default: skip.", choices=("skip", "zero")
    )
    aggregation: str | None = option(
        "How folds make one figure. Default: the benchmark's.", choices=AGGREGATIONS
    )
    by: tuple[str, ...] | None = option(
        "Score and test slices, as in gender, age:30,50 or gender+age. Repeatable.",
        "COLUMN",
        syntax=flags.REPEATED,
    )
    partial: bool | None = option(
        "Score what is there if predictions are missing.", syntax=flags.SWITCH
    )
    unit: str | None = option(
        "What a sample of a video is. Default: frame.", choices=("frame", "clip")
    )
    parser: str | None = option(
        "How raw answers are read: default, or a paper's own parser.", "NAME"
    )
    rouge: str | None = option(
        "The ROUGE-L variant. Default: the benchmark's.", choices=("stemmed", "sentence-union")
    )
    threshold: float | None = option(
        "The score from which an action unit is present. Default: 0.5."
    )
    ap: str | None = option(
        "The form of average precision. Default: step.", choices=tuple(AP_FORMS)
    )
    answer_scale: tuple[float, float] | None = option(
        "The range of the model's continuous answers, which are converted to the gold's.",
        "LOW,HIGH",
        syntax=flags.comma_list(float, _RANGE),
    )
    matching: str | None = option(
        "For spotting. With official, a prediction may hit several golds. Default: one-to-one.",
        choices=("one-to-one", "official"),
    )
    class_words: Mapping[str, Sequence[str]] | None = option(
        "Further words that count as a class, as in happiness=smiling,grinning. Repeatable.",
        "CLASS=WORDS",
        syntax=flags.WORD_LISTS,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        _settle_range(self, "answer_scale")
        if self.parser is not None:
            require_choice("--parser", self.parser, ("default", *registry.names("parsers")))
        if self.class_words:
            lists = {k: [v] if isinstance(v, str) else [*v] for k, v in self.class_words.items()}
            if not all(words and all(map(str.strip, words)) for words in lists.values()):
                raise OptionError("--class-words has an empty word. Write CLASS=WORD,WORD.")
            object.__setattr__(self, "class_words", lists)

    def with_slices(self, columns: Iterable[str]) -> "ScoringOptions":
        by = tuple(dict.fromkeys((*(self.by or ()), *columns)))
        return replace(self, by=by) if by else self

    def over(self, stored: "ScoringOptions") -> "ScoringOptions":
        """These options, with the stored ones where these are silent."""
        chosen = {name: value for name, value in vars(self).items() if value is not None}
        return ScoringOptions(**(vars(stored) | chosen))


def _read_temperature(flag: str, text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text.lower()


@dataclass(frozen=True)
class JudgeOptions(Options):
    """A language model that rates each answer against its reference, such as `openai:NAME`."""

    model: str = option(
        "Have this model rate the texts. It sends them.",
        "openai:NAME",
        default=MISSING,
        name="--judge",
    )
    base_url: str | None = option("The judge's server.", "URL", name="--judge-base-url")
    scale: str = option(
        "The judge's scale.", default="0-10", choices=("0-10", "1-10"), name="--judge-scale"
    )
    repeats: int = option(
        "Ask the judge this often, to see how much it varies.",
        default=1,
        least=1,
        name="--judge-repeats",
    )
    workers: int | None = option(
        "Requests to the judge at a time. Default: 8.", least=1, name="--judge-workers"
    )
    temperature: float | Literal["none"] = option(
        "The judge's temperature. A reasoning model may need none. Default: 0.",
        "NUMBER|none",
        default=0.0,
        name="--judge-temperature",
        syntax=flags.Syntax(str, _read_temperature),
    )
    max_tokens: int = option(
        "The judge's longest reply, hidden reasoning included.",
        default=128,
        least=1,
        name="--judge-max-tokens",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        given = self.temperature
        if given != "none" and not (isinstance(given, int | float) and 0 <= given < math.inf):
            raise OptionError(
                f"--judge-temperature takes a number from 0 or 'none', not '{given}'."
            )


IN_PROCESS, LOCAL, SLURM = EXECUTORS = ("in-process", "local", "slurm")


@dataclass(frozen=True)
class ExecutorOptions(Options):
    """Where jobs run. `slurm` holds submitit's parameters, and `array_size`.

    Each local process sees one of `devices`: CUDA cards, numbered within CUDA_VISIBLE_DEVICES.
    """

    executor: str | None = option("Where jobs run. Default: here.", choices=EXECUTORS)
    processes: int | None = option("Jobs at a time, each in its own process.", least=1)
    devices: Sequence[str] = option(
        "A GPU for each local process.", "0,1", default=(), syntax=comma_list(str.strip, "names")
    )
    threads: int | None = option("Threads per job. Default: its share of the cores.", least=1)
    slurm: Mapping[str, Any] = option(
        "As in partition=gpu, gpus_per_node=1, time=240. Repeatable.",
        "KEY=VALUE",
        default={},
        syntax=SETTINGS,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.devices and self.kind != LOCAL:
            raise IdleOptionError("--devices goes with --executor local only.")
        if self.slurm and self.kind != SLURM:
            raise IdleOptionError("--slurm goes with --executor slurm only.")
        if self.processes and self.kind == IN_PROCESS:
            raise IdleOptionError("--processes goes with --executor local or slurm.")

    @property
    def kind(self) -> str:
        """The executor asked for, by name or through one of its own options."""
        local = self.processes or self.devices
        return self.executor or (SLURM if self.slurm else LOCAL if local else IN_PROCESS)

    def over(self, stored: "ExecutorOptions") -> "ExecutorOptions":
        """These options, with the stored ones where these are silent and they still apply."""
        chosen = {name: value for name, value in vars(self).items() if value}
        same_kind = self.executor in (None, stored.kind)
        return ExecutorOptions(
            **(vars(stored) if same_kind else {"threads": stored.threads}) | chosen
        )


_COSTS = ("parameters", "multiply-adds", "size", "speed", "tokens")


@dataclass(frozen=True)
class TableOptions(Options):
    """What the table of models by data sets shows, and what its rows and columns are called."""

    metrics: Sequence[str] = option(
        "A metric to show. Repeatable. Default: each benchmark's headline.",
        "KEY",
        default=(),
        name="--metric",
        syntax=flags.REPEATED,
    )
    spread: str | None = option(
        "What follows a score. Default: the interval, or in LaTeX the SD if all runs have seeds.",
        choices=("sd", "interval"),
    )
    rows: Mapping[str, str] = option(
        "Name a row, given by its model or run folder. Repeatable.",
        "OLD=NEW",
        default={},
        name="--row",
        syntax=flags.RENAMES,
    )
    columns: Mapping[str, str] = option(
        "Name a column, given by its heading, benchmark or run folder. Repeatable.",
        "OLD=NEW",
        default={},
        name="--column",
        syntax=flags.RENAMES,
    )
    caption: str | None = option("The table's caption.", "TEXT")
    label: str = option("The table's LaTeX label.", "NAME", default="tab:results")
    costs: Sequence[str] = option(
        f"A column of cost: {', '.join(_COSTS)}. Repeatable.",
        "NAME",
        default=(),
        name="--cost",
        syntax=flags.REPEATED,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.metrics, str):
            object.__setattr__(self, "metrics", self.metrics.split(","))
        costs = self.costs.split(",") if isinstance(self.costs, str) else self.costs
        object.__setattr__(self, "costs", tuple(costs))
        for cost in costs:
            require_choice("--cost", cost, _COSTS)
        if not re.fullmatch(r"[A-Za-z0-9:._-]+", self.label):
            raise OptionError("--label takes letters, digits and :._- only, as in tab:results.")
