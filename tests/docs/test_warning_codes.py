"""The table from which the manual lists the warnings has exactly those of the source."""

import ast
import runpy
from pathlib import Path

import affectbench
from affectbench.core.notices import WARNINGS
from affectbench.scoring.checks import FAILURE_CODES

LISTED = [code for section in WARNINGS.values() for code in section]
# These reach a Notice through a variable.
PASSED_ON = {"group-overlap", "random-backbone"}


def codes_in(tree):
    """The first argument of `Notice(...)` and `context.warn(...)`, unless it makes a note."""
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        if ast.unparse(call.func) in ("Notice", "context.warn") and call.args:
            code, level = call.args[0], [*call.args, *(one.value for one in call.keywords)][-1]
            if isinstance(code, ast.Constant) and ast.unparse(level) != "'note'":
                yield code.value


def test_the_table_has_every_warning_of_the_source_and_no_other():
    files = Path(affectbench.__file__).parent.rglob("*.py")
    texts = [file.read_text(encoding="utf-8") for file in files if file.name != "notices.py"]
    found = {code for text in texts for code in codes_in(ast.parse(text))}
    found |= {code for code in PASSED_ON if any(f'"{code}"' in text for text in texts)}
    assert sorted(LISTED) == sorted(found | set(FAILURE_CODES.values()))
    assert len(LISTED) <= 45


def test_the_manual_lists_them_all():
    docs = Path(__file__).parents[2] / "docs"
    assert "<!-- warnings -->" in (docs / "reference" / "warnings.md").read_text(encoding="utf-8")
    page = "\n".join(runpy.run_path(str(docs / "hooks.py"))["warnings"]())
    assert [code for code in LISTED if f"`{code}`" not in page] == []
