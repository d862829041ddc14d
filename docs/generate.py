"""Rewrites the pages of the commands and the API from the code. `make reference` runs it."""

import inspect
import re
from collections import defaultdict
from pathlib import Path
from typing import get_args

from typer.models import ArgumentInfo

import affectbench
from affectbench.cli import app, flags

REFERENCE = Path(__file__).resolve().parent / "reference"
MARK = "<!-- `make reference` writes the rest. -->\n"
VALUES = {int: "N", float: "NUMBER", str: "TEXT", Path: "PATH"}


def first_sentence(thing):
    paragraph = inspect.getdoc(thing).partition("\n\n")[0]
    return re.split(r"(?<=\.) (?=[A-Z`])", " ".join(paragraph.split()))[0]


def listed(names):
    *most, last = names
    return f"{', '.join(most)} and {last}" if most else last


def flag_line(parameter):
    """From what the verb declares, since the commands that typer builds vary with its version."""
    kind, declared = get_args(parameter.annotation)
    named = isinstance(declared.default, str)  # Typer keeps an option's own name there.
    name = declared.default if named else f"--{parameter.name.replace('_', '-')}"
    text, default = declared.help, parameter.default
    if bool in (kind, *get_args(kind)):
        name += "" if named else f"/--no-{name[2:]}"
    else:
        name += f" {declared.metavar or VALUES[(*get_args(kind), kind)[0]]}"
    if default is parameter.empty:
        text += " Required."
    elif default is not None and default is not False:
        text += f" Default: {'on' if default is True else default}."
    return f"- `{name}`: {text}"


def commands():
    usages, headings, takers = {}, {}, defaultdict(list)
    for verb in app.registered_commands:
        words = [verb.name]
        for name, parameter in inspect.signature(verb.callback).parameters.items():
            declared = get_args(parameter.annotation)[1]
            if isinstance(declared, ArgumentInfo):
                required = parameter.default is parameter.empty
                words.append(name.upper() if required else f"[{name.upper()}]")
                continue
            line = flag_line(parameter)
            takers[line].append(verb.name)
            headings[line] = flags.heading_of(name, declared.rich_help_panel)
        usages[verb.name] = [f"## {' '.join(words)}\n\n{first_sentence(verb.callback)}\n"]

    groups = defaultdict(lambda: defaultdict(list))
    for line, verbs in takers.items():
        if len(verbs) == 1 and headings[line] in (None, "The table of models"):
            usages[verbs[0]].append(line)
        else:
            groups[headings[line] or "Common flags"][tuple(verbs)].append(line)
    yield from ("\n".join(lines).strip() for lines in usages.values())
    for heading, by_verbs in groups.items():
        yield f"## {heading}"
        for verbs, lines in by_verbs.items():
            whose = "every command" if len(verbs) == len(usages) else listed(verbs)
            yield from (f"For {whose}:", "\n".join(lines))


def signature(function):
    """Without types, whose text varies with Python's version."""
    whole = inspect.signature(function)
    bare = [one.replace(annotation=one.empty) for one in whole.parameters.values()]
    return str(inspect.Signature(bare))


def class_line(kind, functions):
    """A result goes by the functions that return it, since its docstring explains its fields."""
    named = re.compile(rf"\b{kind.__name__}\b")
    makers = [
        f"`{f.__name__}`" for f in functions if named.search(str(f.__annotations__["return"]))
    ]
    text = f"Returned by {listed(makers)}." if makers else first_sentence(kind)
    return f"- `{kind.__name__}`: {text}"


def api():
    public = [getattr(affectbench, name) for name in sorted(affectbench.__all__)]
    functions = list(filter(inspect.isfunction, public))
    yield "## Functions"
    yield "\n".join(f"- `{f.__name__}{signature(f)}`: {first_sentence(f)}" for f in functions)
    yield "## Classes"
    yield "\n".join(class_line(kind, functions) for kind in filter(inspect.isclass, public))
    yield "<!-- api affectbench -->"  # hooks.py adds the types and whole docstrings to the site.


def pages():
    """Each page's path, and the text that it should have."""
    for write in (commands, api):
        page = REFERENCE / f"{write.__name__}.md"
        opening = page.read_text(encoding="utf-8").partition(MARK)[0]
        yield page, "\n\n".join([opening + MARK.strip(), *write()]) + "\n"


if __name__ == "__main__":
    for page, text in pages():
        page.write_text(text, encoding="utf-8")
