"""The flags that several verbs share, and those that are made from a group of options."""

import functools
import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import MISSING, fields
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any, get_args

from typer import Argument, Option
from typer.core import TyperCommand

from affectbench.cli.exits import Output
from affectbench.core.errors import OptionError
from affectbench.core.flags import SWITCH, Flag, Options, flags_of, read_pairs
from affectbench.core.options import ModelOptions

Benchmark = Annotated[str, Argument(help="A name from `affectbench list`.")]
Json = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]
Verbose = Annotated[
    bool, Option("--verbose", help="Also print each class, every choice and the cost.")
]
_Traceback = Annotated[
    bool, Option("--traceback", help="Show all calls behind an error in your own code.")
]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace a file that affectbench did not write.")
]
Data = Annotated[
    list[str] | None,
    Option(metavar="[NAME=]PATH", help="Your copy of the data. Default: under $AFFECTBENCH_DATA."),
]
Limit = Annotated[int | None, Option(help="Try a seeded sample of the test set, marked partial.")]


# The heading in --help for each group of options, and the flags that belong under another.
_HEADINGS = {
    "ModelOptions": "The model and its training",
    "DataOptions": "Reading the data",
    "ScoringOptions": "Scoring",
    "JudgeOptions": "Rating texts with a judge",
    "ExecutorOptions": "Where jobs run",
    "TableOptions": "The table of models",
}
_ELSEWHERE = {
    "Splitting the data": "split folds test_share split_seed fold_file on subjects",
    "Language models": "prompt option_orders shots base_url extra_body parser class_words",
}


def heading_of(name: str | None, usual: str | None) -> str | None:
    return next((head for head, names in _ELSEWHERE.items() if name in names.split()), usual)


class GroupedHelp(TyperCommand):
    """Flags under their headings, in plain text. Typer only groups them inside drawn boxes."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups = defaultdict(list)
        for one in self.get_params(ctx):
            heading = heading_of(one.name, getattr(one, "rich_help_panel", None))
            if record := one.get_help_record(ctx):
                groups[heading or f"{one.param_type_name.title()}s"].append(record)
        for heading, records in groups.items():
            with formatter.section(heading):
                formatter.write_dl(records)


class Without(frozenset[str]):
    """In `Annotated[DataOptions, Without(...)]`, the fields for which a verb has no flag."""


def data_paths(entries: list[str] | None) -> dict[str, str] | None:
    from affectbench.benchmarks.locating import ANY_DATASET

    def is_bare(entry: str) -> bool:
        return "=" not in entry or "/" in entry.partition("=")[0] or Path(entry).exists()

    if sum(map(is_bare, entries or [])) > 1:
        raise OptionError("--data takes one plain path. Name the others, as in fer2013=PATH.")
    named = [f"{ANY_DATASET}={entry}" if is_bare(entry) else entry for entry in entries or []]
    return read_pairs("--data", named) or None


def _annotation(flag: Flag, field_type: Any, heading: str | None) -> Any:
    parsed = Path if Path in get_args(field_type) else field_type
    parsed = flag.syntax.parsed if flag.syntax else parsed
    # Left unnamed, a yes-or-no option also gets its --no- form.
    names = (flag.name,) if flag.syntax is SWITCH else ()
    metavar = flag.metavar or "|".join(flag.choices) or None
    option = Option(*names, metavar=metavar, help=flag.help, rich_help_panel=heading)
    return Annotated[parsed | None, option]


def _parameter_name(flag: Flag) -> str:
    return flag.name[2:].replace("-", "_")


def _parameters(group: type[Options], without: Without) -> Iterator[Parameter]:
    for field, flag in zip(fields(group), flags_of(group).values(), strict=True):
        if field.name not in without:
            yield Parameter(
                _parameter_name(flag),
                Parameter.KEYWORD_ONLY,
                default=None if flag.syntax or field.default is MISSING else field.default,
                annotation=_annotation(flag, field.type, _HEADINGS.get(group.__name__)),
            )


def read_group(group: type[Options], parsed: Mapping[str, Any]) -> Options | None:
    """The options that parsed flags give. A group that lacks a required option is None."""
    flags, given = flags_of(group), {}
    for field in fields(group):
        flag = flags[field.name]
        value = parsed.get(_parameter_name(flag))
        if value not in (None, [], (), field.default):
            given[field.name] = flag.syntax.read(flag.name, value) if flag.syntax else value
    for field in fields(group):
        if field.default is field.default_factory is MISSING and not given.get(field.name):
            flag = flags[field.name]
            if given.keys() - {field.name}:
                raise OptionError(f"The {flag.name}-* options need {flag.name} {flag.metavar}.")
            return None
    return group(**given)


def with_option_flags(verb: Callable[..., Output]) -> Callable[..., Output]:
    """The verb with the flags that all have, and with one per option in place of each group."""
    groups, parameters = {}, list[Parameter]()
    for name, parameter in inspect.signature(verb).parameters.items():
        kind, *notes = get_args(parameter.annotation) or [parameter.annotation]
        if type(kind) is type and issubclass(kind, Options):
            groups[name] = kind
            without = next((note for note in notes if isinstance(note, Without)), Without())
            parameters += _parameters(kind, without)
        elif name != "json":
            parameters.append(parameter.replace(kind=parameter.KEYWORD_ONLY))
    parameters.append(Parameter("json", Parameter.KEYWORD_ONLY, default=False, annotation=Json))
    parameters.append(
        Parameter("traceback", Parameter.KEYWORD_ONLY, default=False, annotation=_Traceback)
    )

    @functools.wraps(verb)
    def command(**parsed: Any) -> Output:
        arguments = parsed | {name: read_group(kind, parsed) for name, kind in groups.items()}
        return verb(**{name: arguments[name] for name in inspect.signature(verb).parameters})

    vars(command)["__signature__"] = inspect.Signature(parameters)
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


Settings = Annotated[ModelOptions, Without(flags_of(ModelOptions).keys() - {"settings"})]
