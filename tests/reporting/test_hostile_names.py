"""A user's text stays text."""

import shutil
import subprocess

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from report_runs import HOSTILE, answers, csv_records, page, scored

import affectbench
from affectbench.reporting.writers import markdown_text

PAPER = r"""\documentclass{article}
%s\usepackage{booktabs}
\begin{document}\input{table}\input{table}\input{table-methods}\end{document}
"""


@pytest.mark.parametrize("suffix", ["html", "md"])
def test_names_stay_text_on_a_page(hostile, tmp_path, suffix):
    found = page(hostile, tmp_path / f"r.{suffix}")
    assert {row[0] for row in found.rows[1 : len(HOSTILE) + 1]} == set(HOSTILE)
    starts = [row[0].replace("(small)", "small") for row in found.rows]
    assert all(f"{name} small" in starts for name in HOSTILE)
    assert "<img src=x>" in starts
    assert not found.tags & {"script", "em", "img"}


@given(st.text(st.sampled_from(r"ab1 .-+=*_`~[]()<>!#&;:|$\\"), min_size=1, max_size=12))
@example("1. a")
@example("- a")
@example("---")
@example("[a]: b")
def test_markdown_gives_back_any_text(text):
    tokens = MarkdownIt().enable("strikethrough").parse(markdown_text(text))
    parts = [part for token in tokens for part in token.children or ()]
    assert {part.type for part in parts} <= {"text"}
    assert "".join(part.content for part in parts) == " ".join(text.split())


def test_a_command_can_not_leave_its_code_block(tmp_path):
    run = scored(tmp_path / "run", "a\n```\n<script>", answers(70))
    assert "script" not in page([run], tmp_path / "r.md").tags


def test_no_csv_cell_is_a_formula(hostile, tmp_path):
    rows = csv_records(hostile, tmp_path / "r.csv")
    expected = {"'=1+1" if name == "=1+1" else name for name in HOSTILE}
    assert {row["model"] for row in rows} == expected
    assert {row["slice"] for row in rows if row["by"]} == expected


@pytest.mark.slow
@pytest.mark.filterwarnings("error:Glyph")
def test_figures_read_no_name_as_mathematics(hostile, tmp_path, pdf_text):
    text = pdf_text(affectbench.report(hostile, tmp_path / "r.pdf").file)
    for name in ("<script>", "=1+1", "a_b%", "$x$", r"$\frac{$", "радость", "[U+9AD8][U+5174]"):
        assert name in text


def test_a_broken_formula_as_a_name_is_drawn(tmp_path):
    run = scored(tmp_path / "run", r"$\frac{$", answers(70, classes=(r"$\nope$", "b")))
    assert b"/Count 2" in affectbench.report([run], tmp_path / "r.pdf").file.read_bytes()


def _compiled(folder, packages=""):
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    (folder / "paper.tex").write_text(PAPER % packages)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, errors="replace", check=False)
    assert done.returncode == 0, done.stdout[-2000:]
    return folder / "paper.pdf"


@pytest.mark.slow
@pytest.mark.parametrize("packages", ["", r"\usepackage{graphicx}"])
def test_the_latex_compiles_and_shows_the_names(hostile, trained, tmp_path, pdf_text, packages):
    affectbench.report([*hostile, trained.run], tmp_path / "table.tex")
    text = pdf_text(_compiled(tmp_path, packages))
    for name in ("<script>", "=1+1", "b%", "$x$", r"$\frac{$", "a|b", "[x](y) *z*", "&amp;"):
        assert name in text
    assert "[U+9AD8][U+5174]" in text
    assert "oracle, synthetic" in text
    assert "We trained and evaluated Guesser" in text


@pytest.mark.slow
def test_every_latin_letter_and_sign_compiles(tmp_path, pdf_text):
    name = "".join(map(chr, [*range(1, 0x250), *range(0x2010, 0x2030), 0x1F600]))
    affectbench.report([scored(tmp_path / "run", name, answers(70))], tmp_path / "table.tex")
    assert "[U+1F600]" in pdf_text(_compiled(tmp_path))
