"""No row is lost in silence, and no unused column stops a score."""

from datetime import timedelta

import polars as pl
import pytest
import xlsxwriter
from clips import BRIGHTNESS
from command_line import cli_json, refusal
from PIL import Image

from affectbench.tables.reading import read_table

HEADER = ("id", "gold", "prediction", "note")
ROWS = [(f"a{n}", ("fear", "anger")[n % 2], "fear", "x") for n in range(8)]


def test_a_table_that_goes_on_in_a_second_sheet_is_refused(tmp_path):
    with xlsxwriter.Workbook(file := tmp_path / "p.xlsx") as book:
        for rows in ([HEADER, *ROWS[:4]], ROWS[4:]):
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    assert "--sheet" in refusal("score", "custom/emotion", file)


@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_two_stray_quotes_swallow_no_rows(tmp_path, delimiter):
    def write(notes):
        rows = ((*row[:3], notes.get(n, "x")) for n, row in enumerate(ROWS))
        file.write_text("\n".join(map(delimiter.join, [HEADER, *rows])))

    file = tmp_path / "p.csv"
    write({1: '"I told him', 5: 'never again."'})
    assert "row 3: one cell takes in the rows up to 7" in refusal("score", "custom/emotion", file)
    write({1: '"I told him\nYes, no, well, maybe"'})
    assert cli_json("score", "custom/emotion", file)["samples"] == 8


@pytest.mark.parametrize("cell", [timedelta(seconds=1), [timedelta(1)], [[1, 2], [3, 4]], [b"x"]])
def test_a_parquet_column_of_any_type_may_stand_by(tmp_path, cell):
    frame = pl.DataFrame(ROWS, HEADER, orient="row").with_columns(note=pl.Series([cell] * 8))
    frame.write_parquet(tmp_path / "p.parquet")
    assert cli_json("score", "custom/emotion", tmp_path / "p.parquet")["correct"] == 4


def test_a_tab_separated_cell_may_open_with_speech(tmp_path):
    notes = ['"Hi" he said', '"No", she said, "never"', '"quoted ""twice"""', '"a" "b"']
    rows = (f"a{n}\tfear\tfear\t{note}" for n, note in enumerate(notes))
    (file := tmp_path / "p.tsv").write_text("\n".join(["\t".join(HEADER), *rows]))
    assert cli_json("score", "custom/emotion", file)["correct"] == 4
    assert read_table(file).text("note").to_list() == [*notes[:2], 'quoted "twice"', notes[3]]


@pytest.mark.parametrize("suffix", [".j2k", ".jpe", ".mpo"])
def test_a_list_without_a_header_keeps_its_first_picture(tmp_path, suffix):
    for number in range(4):
        Image.new("L", (48, 48), 60 * number).save(tmp_path / f"{number}{suffix}")
    lines = (f"{number}{suffix} {('sad', 'happy')[number % 2]}" for number in range(4))
    (file := tmp_path / "list.txt").write_text("\n".join(lines))
    command = ("run", "custom/emotion", "--model", BRIGHTNESS, "--data", file)
    result = cli_json(*command, "--out", tmp_path / "run")
    assert (result["samples"], any(result["failures"].values())) == (4, False)
