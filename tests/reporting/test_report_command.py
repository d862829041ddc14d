import subprocess
import sys

import pytest
from command_line import cli, cli_json, refusal
from report_runs import Page, answers, scored


@pytest.fixture
def run(tmp_path):
    return scored(tmp_path / "suite" / "one", "net", answers(70))


def test_a_suite_folder_and_a_repeated_run_give_each_run_once(run, tmp_path):
    scored(tmp_path / "suite" / "two", "other", answers(80))
    out = tmp_path / "new" / "Report.HTML"
    done = cli_json("report", tmp_path / "suite", run, "--out", out)
    assert done["file"] == str(out)
    assert [(r["model"], r["correct"]) for r in done["results"]] == [("net", 70), ("other", 80)]
    assert "other is better than net" in Page(out).text


def test_two_runs_of_one_name_are_told_apart(run, tmp_path):
    again = scored(tmp_path / "again", "net", answers(80))
    cli("report", run, again, "--out", tmp_path / "r.md")
    assert "net (again) is better than net (suite/one)" in Page(tmp_path / "r.md").text


def test_bad_input_is_refused_and_loses_nothing(run, tmp_path):
    out = tmp_path / "r.html"
    out.write_text("earlier")
    assert "is not a run folder" in refusal("report", run, tmp_path / "nothing", "--out", out)
    assert out.read_text() == "earlier"
    assert ".html, .md, .tex" in refusal("report", run, "--out", tmp_path / "r.docx")
    predictions = run.with_suffix(".csv")
    before = predictions.read_bytes()
    assert "is an input" in refusal("report", run, "--out", predictions)
    assert predictions.read_bytes() == before


def test_an_unfinished_run_is_not_reported(run, tmp_path):
    (journal,) = run.glob("jobs/*/predictions.jsonl")
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:50]))
    said = cli("report", run, "--out", tmp_path / "r.html", status=1).stderr
    assert "no prediction for 50 samples" in said
    assert not (tmp_path / "r.html").exists()


def test_a_page_without_plots_does_not_import_matplotlib(run, tmp_path):
    code = "import sys, affectbench; affectbench.report(*sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", code, run, tmp_path / "r.html"]
    modules = subprocess.check_output(command, text=True).split()
    assert "jinja2" in modules
    assert "matplotlib" not in modules


def test_the_demo_ends_with_a_report(tmp_path):
    said = cli("demo", "--out", tmp_path / "demo").stdout
    assert str(tmp_path / "demo" / "report.html") in said
    found = Page(tmp_path / "demo" / "report.html")
    assert "lbp-linear is better than majority" in found.text
    assert "synthetic" in found.text
    assert not found.faces
