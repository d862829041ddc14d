"""The committed pages of the commands and the API say what the code says."""

import re
import runpy

from doc_pages import DOCS, PAGES
from typer.main import get_command

from affectbench.cli import app


def test_the_pages_are_up_to_date():
    for page, text in runpy.run_path(str(DOCS / "generate.py"))["pages"]():
        assert page.read_text(encoding="utf-8") == text, f"{page.name} is stale: `make reference`."


def test_the_page_gives_each_verb_the_flags_that_it_takes():
    verbs = get_command(app).commands
    stated, takers = {name: set() for name in verbs}, []
    for line in PAGES["reference/commands.md"].read_text(encoding="utf-8").splitlines():
        if line.startswith(("## ", "For ")):
            takers = verbs if "every command" in line else verbs.keys() & re.findall(r"\w+", line)
        elif names := re.match(r"- `(--[^ `]+)", line):
            for verb in takers:
                stated[verb].update(names[1].split("/"))
    for name, verb in verbs.items():
        taken = {flag for one in verb.params for flag in (*one.opts, *one.secondary_opts)}
        assert stated[name] == {flag for flag in taken if flag.startswith("--")}, name
