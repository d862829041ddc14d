import ast
from pathlib import Path

import pytest
from command_line import error_code

import affectbench

SOURCE = Path(affectbench.__file__).parent
GOOD = "id,gold,prediction\n1,fear,fear\n2,anger,fear\n"


@pytest.mark.parametrize(
    ("code", "table", "flags"),
    [
        ("bad-option", GOOD, ["--aggregation", "median"]),
        ("idle-option", GOOD, ["--threshold", "0.5"]),
        ("not-found", GOOD, ["--metadata", "absent.csv"]),
        ("output-taken", GOOD, ["--out", "."]),
        ("bad-table", GOOD + "2,anger,anger\n", []),
        ("ambiguous", "id,gold,first,second\n1,fear,fear,anger\n2,anger,fear,fear\n", []),
    ],
)
def test_a_refusal_ends_in_its_code(tmp_path, monkeypatch, code, table, flags):
    monkeypatch.chdir(tmp_path)
    Path("p.csv").write_text(table)
    assert error_code("score", "custom/emotion", "p.csv", *flags) == code


def test_an_exception_has_the_code():
    with pytest.raises(affectbench.InputError) as caught:
        affectbench.show("no/such")
    assert caught.value.code == "bad-option"


def test_our_own_errors_all_have_an_exact_code():
    general = [
        f"{file.relative_to(SOURCE)}:{node.lineno}"
        for file in SOURCE.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "InputError"
    ]
    assert general == []
