"""The flags that several verbs share, and their parsing."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from affectbench.core.errors import InputError
from affectbench.core.executing import ExecutorOptions
from affectbench.core.options import DataOptions, JudgeOptions, ScoringOptions

Benchmark = Annotated[str, Argument(help="A name from `affectbench list`.")]
Json = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]
Data = Annotated[
    list[str] | None,
    Option(metavar="[NAME=]PATH", help="Your copy of the data. Default: under $AFFECTBENCH_DATA."),
]
Limit = Annotated[int | None, Option(help="Try a seeded sample of the test set, marked partial.")]
Column = Annotated[
    list[str] | None,
    Option(metavar="ROLE=HEADER", help="The column for a role, as in group=actor. Repeatable."),
]
Classes = Annotated[
    str | None,
    Option(
        metavar="NAMES",
        help="Names of integer codes: a,b,c or 1=a,2=b. For one E-Gait file: labels.h5:a,b,c,d.",
    ),
]
Metadata = Annotated[Path | None, Option(help="A second table, joined by id or group.")]
Split = Annotated[
    str | None,
    Option(metavar="RULE", help="For custom/: given, holdout, kfold, leave-one-group-out or all."),
]
Folds = Annotated[int | None, Option(help="The number of folds for kfold. Default: 5.")]
TestShare = Annotated[float | None, Option(help="The share held out by holdout. Default: 0.2.")]
SplitSeed = Annotated[int, Option(help="The seed of holdout and kfold.")]
Detect = Annotated[
    str | None,
    Option(
        metavar="viola-jones|mediapipe|none",
        help="Find the face first. Default: in videos and clips, but not in images.",
    ),
]
Sampling = Annotated[
    str | None,
    Option(metavar="adaptive|uniform", help="How a clip's frames are chosen. Default: adaptive."),
]
FoldFile = Annotated[
    Path | None, Option(help="For dfme/10fold: a table that gives each subject's fold.")
]
ImageRoot = Annotated[
    Path | None, Option(help="The folder at which the image paths of a label file start.")
]
Sheet = Annotated[
    str | None, Option(metavar="NAME", help="The sheet to read, in a workbook that has several.")
]
Unit = Annotated[
    str | None, Option(metavar="frame|clip", help="What a sample of a video is. Default: frame.")
]
ExtraClasses = Annotated[
    str | None,
    Option(
        metavar="mask|wrong",
        help="For a class that the benchmark lacks. Default: mask where there are scores.",
    ),
]
AbsentClasses = Annotated[
    str | None,
    Option(metavar="skip|zero", help="For a class without samples in a class mean. Default: skip."),
]
Aggregation = Annotated[
    str | None,
    Option(metavar="pooled|fold-mean", help="How folds make one figure. Default: the benchmark's."),
]
Parser = Annotated[
    str | None, Option(metavar="default|facial-r1", help="How raw answers are read.")
]
Rouge = Annotated[
    str | None,
    Option(metavar="stemmed|sentence-union", help="The ROUGE-L variant. Default: the benchmark's."),
]
Threshold = Annotated[
    float | None, Option(help="The score from which an action unit is present. Default: 0.5.")
]
Ap = Annotated[
    str | None,
    Option(metavar="step|11-point|trapezoid", help="The form of average precision. Default: step."),
]
Judge = Annotated[
    str | None, Option(metavar="openai:NAME", help="Have this model rate the texts. It sends them.")
]
JudgeBaseUrl = Annotated[str | None, Option(metavar="URL", help="The judge's server.")]
JudgeScale = Annotated[str, Option(metavar="0-10|1-10", help="The judge's scale.")]
JudgeRepeats = Annotated[int, Option(help="Ask the judge this often, to see how much it varies.")]
JudgeWorkers = Annotated[int | None, Option(help="Requests to the judge at a time. Default: 8.")]
By = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="Also give the metrics per value of this column. Repeatable."),
]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a setting of the model. Repeatable."),
]
Tune = Annotated[
    list[str] | None,
    Option(metavar="KEY=A,B", help="Choose among these values on validation data. Repeatable."),
]
Executor = Annotated[
    str | None, Option(metavar="in-process|local|slurm", help="Where jobs run. Default: here.")
]
Processes = Annotated[int | None, Option(help="Jobs at a time, each in its own process.")]
Devices = Annotated[str | None, Option(metavar="0,1", help="A GPU for each local process.")]
Threads = Annotated[int | None, Option(help="Threads per job. Default: its share of the cores.")]
Slurm = Annotated[
    list[str] | None,
    Option(metavar="KEY=VALUE", help="As in partition=gpu, gpus_per_node=1, time=240. Repeatable."),
]

_ROLE_SYNONYMS = {"subject": "group", "label": "gold"}


def _pairs(flag: str, entries: list[str] | None) -> dict[str, str]:
    pairs = {}
    for entry in entries or []:
        key, equals, value = entry.partition("=")
        if not equals or not key.strip() or key.strip() in pairs:
            raise InputError(f"{flag} takes NAME=VALUE, each name once, and got '{entry}'.")
        pairs[key.strip()] = value
    return pairs


def data_paths(entries: list[str] | None) -> dict[str, str] | None:
    from affectbench.benchmarks.locating import ANY_DATASET

    def is_bare(entry: str) -> bool:
        return "=" not in entry or "/" in entry.partition("=")[0] or Path(entry).exists()

    if sum(map(is_bare, entries or [])) > 1:
        raise InputError("--data takes one plain path. Name the others, as in fer2013=PATH.")
    named = [f"{ANY_DATASET}={entry}" if is_bare(entry) else entry for entry in entries or []]
    return _pairs("--data", named) or None


def data_options(flags: dict[str, Any]) -> DataOptions:
    """From a verb's `locals()`."""
    roles = {role.lower(): header for role, header in _pairs("--column", flags["column"]).items()}
    columns = {_ROLE_SYNONYMS.get(role, role): header for role, header in roles.items()}
    given = {name: flags[name] for name in DataOptions.__dataclass_fields__ if name in flags}
    return DataOptions(columns=columns, **given)


def scoring_options(flags: dict[str, Any]) -> ScoringOptions:
    """From a verb's `locals()`."""
    flags = flags | {
        "by": tuple(flags["by"] or ()) or None,
        "partial": flags.get("partial") or None,
    }
    fields = ScoringOptions.__dataclass_fields__
    return ScoringOptions(**{name: flags[name] for name in fields})


def judge_options(flags: dict[str, Any]) -> JudgeOptions | None:
    """From a verb's `locals()`."""
    details = [flags[f"judge_{name}"] for name in ("base_url", "scale", "repeats", "workers")]
    options = JudgeOptions(flags["judge"] or "", *details)
    if not options.model and options != JudgeOptions(""):
        raise InputError("The --judge-* options need --judge openai:NAME.")
    return options if options.model else None


def executor_options(flags: dict[str, Any]) -> ExecutorOptions:
    """From a verb's `locals()`."""
    devices = [name.strip() for name in flags["devices"].split(",")] if flags["devices"] else []
    slurm = settings(flags["slurm"], "--slurm")
    return ExecutorOptions(flags["executor"], flags["processes"], devices, flags["threads"], slurm)


def _value_of(text: str) -> Any:
    """JSON where it parses as JSON, else text."""
    try:
        return json.loads(text.lower() if text.lower() in ("true", "false") else text)
    except (ValueError, RecursionError):
        return text


def settings(entries: list[str] | None, flag: str = "--set") -> dict[str, Any]:
    return {key.replace("-", "_"): _value_of(text) for key, text in _pairs(flag, entries).items()}


def tuned(entries: list[str] | None) -> dict[str, list[Any]]:
    """Values between commas, or a JSON list."""
    return {
        key: given if isinstance(given, list) else [_value_of(v) for v in str(given).split(",")]
        for key, given in settings(entries, "--tune").items()
    }


def seeds(text: str) -> tuple[int, ...]:
    try:
        return tuple(int(part) for part in text.split(","))
    except ValueError:
        raise InputError(f"--seeds takes whole numbers, as in 0,1,2, and got '{text}'.") from None
