"""Shared code names no paper, and reads nothing from the spelling of a benchmark's id."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "src" / "affectbench"
NOT_SHARED = ("suites/", "datasets/", "extend", "store/migrate.py")
PAPER_NAME = re.compile(r"(?i)emersk|cd.?fer|\be.?gait|facial.?r1|gimefive|dfme|megc")
ID_SPELLING = re.compile(
    r"""(\.id|\.benchmark|full_name)\.(startswith|endswith|removeprefix|removesuffix)\("""
    r"""|(protocol|benchmark|mean|name)\.id\ (==|!=|in|not\ in)\ \(?["']"""
    r"""|["']-(overlap|loso)["']|["']custom/["']|(partition|split)\(["']@""",
)
# An example command, or a benchmark that names its twin, whose older runs don't know of it.
EXEMPT = re.compile(r"""\s*("?\s*affectbench \w+ |same_as=\()""")


def found(pattern, *, but=None):
    return [
        f"{name}:{number}: {line.strip()}"
        for file in sorted(SOURCE.rglob("*.py"))
        if not (name := file.relative_to(SOURCE).as_posix()).startswith(NOT_SHARED) and name != but
        for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), 1)
        if pattern.search(line) and not EXEMPT.match(line)
    ]


def test_no_paper_is_named_outside_example_commands():
    assert found(PAPER_NAME) == []


def test_no_id_is_tested_for_its_spelling():
    assert found(ID_SPELLING, but="core/names.py") == []


@pytest.mark.parametrize(
    "line",
    ['self.id.startswith("custom/")', 'ENDING = "-overlap"', 'benchmark.id == "lab/a"'],
)
def test_the_search_finds_such_tests(line):
    assert ID_SPELLING.search(line)
