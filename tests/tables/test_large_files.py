"""Files of an absurd size or shape get their result or a refusal, in little memory."""

import resource
import tracemalloc

import pytest
import xlsxwriter
from command_line import process
from own_data import picture, save, score, table

from affectbench.core.errors import InputError
from affectbench.tables.reading import read_table


def test_a_stray_space_in_a_workbooks_last_cell_is_named(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "m.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["path", "gold"])
        sheet.write_row(1, 0, ["a.png", "anger"])
        sheet.write("XFD1048576", " ")
    ran = process(
        *("audit", "custom/emotion", "--data", tmp_path / "m.xlsx"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**32, 2**32)),
    )
    assert (ran.returncode, "XFD1048576" in ran.stderr) == (2, True)


def test_a_far_cell_that_is_only_formatted_does_no_harm(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "m.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["id", "a"])
        sheet.write_blank("XFD1048576", None, book.add_format({"bold": True}))
    assert read_table(tmp_path / "m.xlsx", ["id"]).frame.rows() == [("a",)]


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl"])
def test_an_endless_line_is_refused_before_it_is_read(tmp_path, name):
    with (tmp_path / name).open("wb") as stream:
        stream.write(b"path,gold\n")
        stream.truncate(10**9)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="bytes in a line"):
            read_table(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 10**8
    finally:
        tracemalloc.stop()


def test_ten_thousand_unused_columns_change_nothing(tmp_path):
    gold = ["anger", "sadness"] * 2
    for row, name in enumerate(gold):
        save(tmp_path / f"d/{row}.png", picture(name, row))
    unused = {f"feature_{number}": range(number, number + 4) for number in range(10_000)}
    paths = [f"{row}.png" for row in range(4)]
    assert score(table(tmp_path / "d/m.csv", path=paths, gold=gold, **unused)) == (4, 4)
