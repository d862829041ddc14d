"""MkDocs hook that fills in the reference from the code, wherever a page has `<!-- NAME -->`."""

import importlib
import re
from pathlib import Path

from affectbench.core import errors as error_types
from affectbench.core import registry
from affectbench.core.notices import WARNINGS

DOCS = Path(__file__).resolve().parent


def api(module):
    names = importlib.import_module(module).__all__
    # Functions first, since they are what a caller starts from.
    for name in sorted(names, key=lambda name: (not name[0].islower(), name)):
        yield f"::: {module}.{name}"


def defaults():
    from affectbench.extend_torch import CrossDomainModel, Recipe

    def listed(recipe, unless):
        own = [(k, v) for k, v in recipe if v is not None and v != getattr(unless, k, None)]
        own.sort(key=lambda pair: pair[0] != "backbone")
        return ", ".join(f"`{k}={str(v).lower()}`" for k, v in own) or "the same"

    yield f"Unless a model says otherwise, they are {listed(Recipe(), None)}."
    for name in registry.names("models"):
        kind = registry.load("models", name)
        if not hasattr(kind, "recipe"):
            continue
        model = kind()
        # A model settles `auto` for the machine that it is on.
        recipe = model.recipe.changed({"training_precision": "auto"})
        yield f"### {name}\n\nSettings: {listed(recipe, Recipe())}."
        if isinstance(model, CrossDomainModel):
            for backbone in ("ir-50", "mobilenet-v2"):
                changes = listed(kind(backbone=backbone).recipe, model.recipe)
                yield f"With {changes.replace(', ', ': ', 1)}."
        elif model.input:
            yield f"Input: {model.input.describe()}."


def warnings():
    for title, codes in WARNINGS.items():
        rows = (f"| `{code}` | {meaning} |" for code, meaning in codes.items())
        yield "\n".join([f"## {title}\n", "| Code | Meaning |", "|---|---|", *rows])


def errors():
    found = [one for one in vars(error_types).values() if "code" in getattr(one, "__dict__", ())]
    rows = (f"| `{one.code}` | {one.exit_status} | {one.__doc__} |" for one in found[1:])
    yield "\n".join(["| Code | Status | Meaning |", "|---|---|---|", *rows])


def on_page_markdown(markdown, page, **_):
    def generated(match):
        name, *arguments = match[1].split()
        return "\n\n".join(globals()[name](*arguments))

    def within_the_site(match):
        """The site holds no source files, so a link to one becomes its path."""
        target = (Path(page.file.abs_src_path).parent / match[2]).resolve()
        if target.is_relative_to(DOCS):
            return match[0]
        path = target.relative_to(DOCS.parent).as_posix()
        return f"`{path}`" if match[1] == path else f"{match[1]} (`{path}`)"

    markdown = re.sub(r"\[([^\[\]]+)\]\((\.\./[^)]+)\)", within_the_site, markdown)
    return re.sub(r"(?m)^<!-- ((?:defaults|api|warnings|errors)\b.*) -->$", generated, markdown)
