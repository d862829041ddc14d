import json

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from look_alikes import write_lines

from affectbench.core.errors import InputError
from affectbench.tables.reading import read_table
from affectbench.tables.writing import write_csv

EXPECTED = ("id", "subject", "score")
ROWS = [("a.jpg", "NA", 0.25), ("b.jpg", "006", 1.5)]
CLEAN = "id,subject,score\na.jpg,NA,0.25\nb.jpg,006,1.5\n"


def content(path):
    table = read_table(path, EXPECTED)
    return list(zip(table.text("id"), table.text("subject"), table.numbers("score"), strict=True))


SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("0.25", "0,25"),
    "tabs": CLEAN.replace(",", "\t"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": 'Results, "final run, of May\n\n' + CLEAN,
    "title that names a column": "Subject,all\n" + CLEAN,
    "excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n,,\n\n"),
    "upper case and padding": CLEAN.replace("id,subject", " ID , Subject").replace("NA", " NA "),
    "trailing delimiters": CLEAN.replace("\n", ",,\n"),
    "two files joined": CLEAN.replace("b.jpg", "id,subject,score\nb.jpg"),
    "percent": CLEAN.replace("0.25", "25%"),
}


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, form, encoding):
    (tmp_path / "t.csv").write_bytes(SAVED[form].encode(encoding))
    assert content(tmp_path / "t.csv") == ROWS


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *((name, "cp1252") for name in ("José", "Müller", "Françoise", "Søren", "Muñoz", "Zoë")),
        *((name, "gb18030") for name in ("张伟", "王芳", "受试者一")),
        *((name, "utf-8") for name in ("José", "Sië Tâbî-Veçtégô", "张伟", "Ωμέγα")),
    ],
)
def test_names_survive_their_encoding(tmp_path, name, encoding):
    lines = CLEAN.replace("NA", name).splitlines()
    assert content(write_lines(tmp_path / "t.csv", *lines, encoding=encoding))[0][1] == name


@given(st.lists(st.text(st.characters(categories=["Lu", "Ll", "Nd"]), min_size=1), min_size=1))
def test_what_we_write_reads_back(tmp_path_factory, cells):
    path = tmp_path_factory.mktemp("t") / "t.csv"
    cells = pl.Series([*cells, "=1+1", 'a,"b";c']).str.normalize("NFC").to_list()
    write_csv(path, ["id", "subject"], enumerate(cells))
    assert read_table(path, EXPECTED).text("subject").to_list() == cells


def test_a_workbook_is_read_from_the_sheet_with_the_table_and_keeps_its_row_numbers(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "T.XLSX") as book:
        book.add_worksheet("Notes").write_row(0, 0, ["made", "in", "May", "by", "us"])
        book.add_worksheet("Empty")
        sheet = book.add_worksheet("Data")
        sheet.write(1, 1, "Results")
        for number, row in enumerate([("ID", "Subject", "Score"), *ROWS], 3):
            sheet.write_row(number, 1, row)
    assert content(tmp_path / "T.XLSX") == ROWS
    assert read_table(tmp_path / "T.XLSX", EXPECTED).rows.tolist() == [5, 6]


RECORDS = [dict(zip(EXPECTED, row, strict=True)) for row in ROWS]


@pytest.mark.parametrize(
    "document",
    [
        RECORDS,
        {"model": "m", "results": RECORDS},
        {name: [record[name] for record in RECORDS] for name in EXPECTED},
        {name: {str(i): record[name] for i, record in enumerate(RECORDS)} for name in EXPECTED},
        {name: {"subject": subject, "nested": {"score": score}} for name, subject, score in ROWS},
    ],
)
def test_json_shapes(tmp_path, document):
    assert content(write_lines(tmp_path / "t.json", json.dumps(document, indent=1))) == ROWS


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", "Title\n\n" + CLEAN + "c.jpg,x,0,5", "row 6: 4 cells for 3 columns"),
        ("t.csv", CLEAN + '"c.jpg,x,1', "row 4: .*quotation marks"),
        ("t.csv", CLEAN + "\nc.jpg,x,NaN", "row 5: 'score' holds 'NaN'"),
        ("t.csv", CLEAN + 'c.jpg,x,"1,234.5"', "row 4: 'score' holds '1,234.5'"),
        ("t.csv", "id,Score,score\na,1,2", "two columns named 'score'"),
        ("t.csv", "id,subject,score", "no rows of data"),
        ("t.csv", "", "no rows of data"),
        ("t.json", "[]", "no rows of data"),
        ("t.json", '{"a.jpg": "fear", "a.jpg": "anger"}', "'a.jpg' occurs twice"),
        ("t.jsonl", '{"id": 1, "p": {"fear": 1}, "votes": {"fear": 0}}', "row 1: .*'fear' occurs"),
        ("t.jsonl", '{"id": 1}\n\n{"id": ', "row [34]: not valid JSON"),
        ("t.jsonl", '{"id": 1}\n[2]', "row 2: not an object"),
        ("t.xlsx", CLEAN, "no readable workbook"),
        ("t.parquet", CLEAN, "no readable Parquet"),
    ],
)
def test_a_broken_table_is_refused_with_its_file_and_row(tmp_path, name, text, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        content(write_lines(tmp_path / name, text))


@pytest.mark.parametrize("delimiter", [",", ", ", ";", "\t"])
def test_a_headerless_file_keeps_its_first_row_and_the_spaces_in_names(tmp_path, delimiter):
    path = write_lines(tmp_path / "t.csv", f"my face 1.jpg{delimiter}0", f"b.jpg{delimiter}1")
    table = read_table(path, names=("file", "code"))
    assert table.frame.rows() == [("my face 1.jpg", "0"), ("b.jpg", "1")]


def test_nested_parquet_columns_of_one_name_are_refused(tmp_path):
    pl.DataFrame([{"path": "a", "image": {"path": "b"}}]).write_parquet(tmp_path / "t.parquet")
    with pytest.raises(InputError, match="two nested columns"):
        read_table(tmp_path / "t.parquet")
