"""The table for a paper, its methods and references, and the table of samples."""

import re
import shutil
import subprocess

import polars as pl
import pytest
from command_line import cli, cli_json, refusal
from look_alikes import GreyReader, kaggle_folders
from report_runs import HOSTILE, Page, answers, scored

import affectbench
from affectbench.core import registry
from affectbench.reporting.sources import cited
from affectbench.synthetic import write_faces


def body(file):
    """The rows of the first table, with their cells."""
    text = file.read_text().partition(r"\toprule")[2].partition(r"\bottomrule")[0]
    return [row.removesuffix(r" \\").split(" & ") for row in text.splitlines() if " & " in row]


@pytest.fixture
def on_fer2013(tmp_path):
    data = kaggle_folders(tmp_path / "fer2013")
    return [
        affectbench.run(benchmark, model, data, tmp_path / f"{benchmark[0]}{number}")
        for benchmark in ("facial-r1/fer2013", "gimefive/fer2013")
        for number, model in enumerate((GreyReader, "majority"))
    ]


def test_one_model_on_two_sets_of_ones_own_is_one_row(tmp_path):
    runs = []
    for name, subjects in (("lab", 2), ("field", 3)):
        data = write_faces(tmp_path / name, subjects=subjects, takes=1)
        runs.append(affectbench.run("custom/emotion", "majority", data, tmp_path / f"run-{name}"))
    header, *rows = body(affectbench.report(runs, tmp_path / "t.tex").file)
    assert header == ["Model", "lab", "field"]
    assert [(row[0], "--" in row) for row in rows] == [("majority", False)]


def test_the_user_names_rows_columns_metrics_caption_and_label(on_fer2013, tmp_path):
    words = "report", *(result.run for result in on_fer2013), "--out", tmp_path / "t.tex"
    flags = "--row", "GreyReader=Ours (a=1)", "--column", "gimefive/fer2013=Six", "--label", "tab:x"
    cli(*words, *flags, "--metric", "uf1", "--metric", "accuracy", "--caption", "All & more.")
    groups, header, ours, _ = body(tmp_path / "t.tex")
    assert groups[1:] == [
        r"\multicolumn{2}{c}{FER2013 (facial-r1/fer2013)}",
        r"\multicolumn{2}{c}{Six}",
    ]
    assert header == ["Model", "UF1", "Accuracy", "UF1", "Accuracy"]
    assert (ours[0], "87.5" in ours[2]) == ("Ours (a=1)", True)
    assert r"\caption{All \& more.}\label{tab:x}" in (tmp_path / "t.tex").read_text()
    assert (
        "We evaluated Ours (a=1) and majority on FER2013~"
        in (tmp_path / "t-methods.tex").read_text()
    )
    assert "one of: GreyReader, majority" in refusal(*words, "--row", "x=y")
    assert "not in this report" in refusal(*words, "--column", "x=y")
    assert "Did you mean 'accuracy'" in refusal(*words, "--metric", "acuracy")
    assert "--label takes" in refusal(*words, "--label", r"}\input{x")


def test_seeds_give_a_spread_and_only_a_tested_winner_is_bold(tmp_path):
    def run(name, *rights):
        rows = [row | {"seed": seed} for seed, n in enumerate(rights) for row in answers(n)]
        return scored(tmp_path / name, name, rows)

    good, near, poor = run("good", 88, 90, 92), run("near", 87, 89, 93), run("poor", 50, 52, 54)
    table = tmp_path / "t.tex"
    cli("report", poor, good, "--out", table, "--row", f"{good}=best")
    assert body(table)[1:] == [
        ["poor", r"52.0 \ensuremath{\pm} 2.0"],
        ["best", r"\textbf{90.0} \ensuremath{\pm} 2.0"],
    ]
    cli("report", poor, good, near, "--out", table, "--spread", "interval")
    assert "textbf" not in table.read_text()
    assert body(table)[1][1].startswith("52.0 {[}")


def test_a_users_file_beside_the_table_is_never_replaced(on_fer2013, tmp_path):
    (own := tmp_path / "t-methods.tex").write_text("Mine")
    assert "--overwrite" in refusal("report", on_fer2013[0].run, "--out", tmp_path / "t.tex")
    assert own.read_text() == "Mine"
    assert not (tmp_path / "t.tex").exists()


def test_every_published_data_set_has_an_entry():
    readers = [registry.load("datasets", name) for name in registry.names("datasets")]
    published = [reader for reader in readers if not reader.title.startswith("your")]
    assert [r.name for r in published if not cited("", r.citation or r.name).key] == []


@pytest.mark.slow
def test_table_methods_and_references_compile(on_fer2013, tmp_path, pdf_text):
    if not shutil.which("bibtex"):
        pytest.skip("bibtex is not installed")
    options = affectbench.TableOptions(metrics=["accuracy", "uar"])
    affectbench.report(on_fer2013, tmp_path / "t.tex", table=options)
    (tmp_path / "p.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
        r"See Table~\ref{tab:results}.\input{t}\input{t-methods}\input{t-published}"
        r"\bibliographystyle{plain}\bibliography{t-references}\end{document}"
    )
    latex = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "p"]
    for command in (latex, ["bibtex", "p"], latex, latex):
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    text = pdf_text(tmp_path / "p.pdf")
    assert re.search(r"See Table 1.*on FER2013 \[\d\].*Goodfellow", text)
    assert "?" not in text


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
def test_runs_stand_side_by_side_and_text_stays_text(tmp_path, suffix):
    site = {"site": lambda row: HOSTILE[row % 3]}
    first = scored(tmp_path / "a", "a", answers(70, **site))
    rows = answers(40)
    for row in rows:
        row["answer"] = f"It is {row.pop('prediction')}."
    rows[99]["answer"] = "Who knows?"
    out = tmp_path / f"samples{suffix}"
    cli("report", first, scored(tmp_path / "b", "b", rows), "--per-sample", "--out", out)
    read = {".csv": pl.read_csv, ".parquet": pl.read_parquet, ".xlsx": pl.read_excel}[suffix](out)
    assert read["id"].to_list() == [f"i{row:03}" for row in range(100)]
    assert (read["correct (a)"].sum(), (read["prediction (b)"] == read["gold"]).sum()) == (70, 40)
    assert read.select("answer (b)", "failure (b)").row(99) == ("Who knows?", "unparsed")
    assert read["site"][1] == ("'=1+1" if suffix == ".csv" else "=1+1")


def test_seeds_and_other_data_have_their_own_columns_and_rows(trained, leaky, tmp_path):
    out = affectbench.report([trained, leaky], tmp_path / "s.parquet", per_sample=True).file
    read = pl.read_parquet(out)
    assert read["data"].value_counts(sort=True)["count"].to_list() == [
        trained.samples,
        leaky.samples,
    ]
    assert read["correct (seed 1)"].mean() == pytest.approx(trained.metrics["accuracy"].by_seed[1])
    assert "goes with --per-sample" in refusal("report", leaky.run, "--out", tmp_path / "s.xlsx")


def test_shares_of_the_row_and_uar_once(tmp_path):
    runs = [scored(tmp_path / name, name, answers(right)) for name, right in (("a", 70), ("b", 80))]
    cli_json("report", runs[0], "--shares", "--out", tmp_path / "r.md")
    assert ["anger", "70.0%", "30.0%"] in Page(tmp_path / "r.md").rows
    said = cli("compare", *runs).stdout
    assert (said.count("UAR"), "class accuracy" in said) == (1, False)
