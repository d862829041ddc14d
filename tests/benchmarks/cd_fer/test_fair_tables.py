"""Who is ranked with whom, in `compare` and in the report's tables."""

import re
import subprocess

import cd_fer_look_alikes as sets
import polars as pl
import pytest
from command_line import cli, cli_json, refusal

MEAN = "cd-fer/raf-db"
HEADER = "| Method | CK+ | JAFFE | SFEW2.0 | FER2013 | ExpW | Mean |"
BLIND = ("--set", "blind=anger fear sadness disgust")


@pytest.fixture(scope="module")
def runs(seven_sets, tmp_path_factory):
    """Their folder, and each one's result."""
    root, results = tmp_path_factory.mktemp("runs"), {}
    everything = ("--data", seven_sets)
    two = [w for name in ("raf-db", "jaffe") for w in ("--data", f"{name}={seven_sets / name}")]
    for name, benchmark, model, *flags in (
        ("weak", MEAN, "Method", *everything, *BLIND),
        ("good", MEAN, "Method", *everything),
        ("few", MEAN, "Method", *two, "--set", "blind=fear"),
        ("resnet", MEAN, "Method", *two, "--set", "backbone=ir-18, random weights"),
        ("last", MEAN, "Method", *two, "--select", "last"),
        ("oracle", MEAN, "Method", *two, "--select", "oracle"),
        ("ready", MEAN, "ReadsTheMiddle", *two),
        ("afe", "cd-fer/afe-to-jaffe", "Method", *everything),
    ):
        how = ("--model", f"{sets.__file__}:{model}", "--detect", "none", "--out", root / name)
        results[name] = cli_json("run", benchmark, *how, *flags)
    return root, results


def tables_of(markdown):
    """The rows of each table in the paper's layout, by its caption."""
    found = re.findall(rf"\*\*(.*)\*\*\n\n{re.escape(HEADER)}\n.*\n((?:\|.*\n)+)", markdown)
    return {
        caption: [row.strip("| ").split(" | ") for row in rows.splitlines()]
        for caption, rows in found
    }


@pytest.mark.parametrize(
    ("other", "difference"),
    [
        ("resnet", "backbone (small; ir-18"),
        ("last", "selection rule (validation; last)"),
        ("oracle", "selection rule (validation; oracle)"),
        ("ready", "source (RAF-DB, 21 training images"),
        ("afe", "source (cd-fer/raf-db; cd-fer/afe)"),
        ("good", "targets (in only one of them: cd-fer/raf-db-to-ckplus"),
    ],
)
def test_compare_names_what_makes_two_runs_unlike(runs, other, difference):
    assert f"differ in {difference}" in refusal("compare", runs[0] / "few", runs[0] / other)


def test_compare_tests_each_target_and_the_mean(runs):
    root, results = runs
    found = cli_json("compare", root / "good", root / "weak")
    good, weak = (results[name]["metrics"]["accuracy"]["value"] for name in ("good", "weak"))
    figure = found["pairs"][0]["metrics"]["accuracy"]
    assert (figure["first"], figure["second"]) == pytest.approx((good, weak))
    assert figure["interval"][0] < good - weak < figure["interval"][1]
    assert found["pairs"][0]["better"] == f"Method ({root / 'good'})"
    assert (len(found["parts"]), found["marks"]) == (5, [])
    assert "the unweighted mean of 5 targets" in cli("compare", root / "good", root / "weak").stdout
    assert cli_json("compare", root / "few", root / "few")["marks"] == ["partial"]


def test_the_report_has_a_table_per_source_backbone_and_selection_rule(runs, tmp_path):
    root, results = runs
    cli("report", *(root / name for name in results), "--out", tmp_path / "r.md")
    tables = tables_of((tmp_path / "r.md").read_text())
    ours = {caption.partition(":")[0]: rows for caption, rows in tables.items() if "@2" in caption}
    assert {caption: len(rows) for caption, rows in ours.items()} == {
        f"{MEAN}@2, backbone small, selection rule validation": 3,
        f"{MEAN}@2, backbone ir-18, random weights, selection rule validation": 1,
        f"{MEAN}@2, backbone small, selection rule last": 1,
        f"{MEAN}@2, backbone small, selection rule oracle": 1,
        f"{MEAN}@2, ready models": 1,
        "cd-fer/afe@2, backbone small, selection rule validation": 1,
    }
    good, weak, few = next(iter(ours.values()))
    for row, name in ((good, "good"), (weak, "weak")):
        figures = [
            r["metrics"]["accuracy"]["value"] for r in (*results[name]["parts"], results[name])
        ]
        assert [cell.split()[0].strip("*") for cell in row[1:]] == [
            f"{100 * f:.1f}" for f in figures
        ]
    assert good[-1].startswith("**")
    assert few[1] == "–"
    assert few[-1].endswith("(partial); 1 of 5 targets; not ranked")
    assert "oracle" in ours[f"{MEAN}@2, backbone small, selection rule oracle"][0][-1]
    published = tables["Published for RAF-DB and ResNet-18, as context: accuracy in %"]
    assert published[-1] == [r"AGRA\*", "77.52", "61.03", "52.75", "54.94", "69.70", "63.19"]


def test_every_format_has_the_means(runs, tmp_path):
    root, results = runs
    mean = results["weak"]["metrics"]["accuracy"]["value"]
    for ending in ("html", "tex", "csv"):
        cli("report", root / "weak", "--out", tmp_path / f"r.{ending}")
    for ending in ("html", "tex"):
        text = "".join(file.read_text() for file in tmp_path.glob(f"r*.{ending}"))
        assert f"{100 * mean:.1f}" in text
        assert text.count("66.13") == 1
    assert text.count(HEADER.strip("| ").replace("|", "&")) == 2
    rows = pl.read_csv(tmp_path / "r.csv", infer_schema_length=None).filter(benchmark=f"{MEAN}@2")
    assert rows["kind"].to_list() == ["target"] * 5 + ["mean"] + ["published"] * 30
    assert rows["value"][5] == pytest.approx(mean)


@pytest.mark.slow
def test_the_paper_formats_build(runs, tmp_path):
    for ending in ("tex", "pdf"):
        cli("report", runs[0] / "few", runs[0] / "resnet", "--out", tmp_path / f"r.{ending}")
    paper = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\input{r}"
    (tmp_path / "paper.tex").write_text(paper + r"\end{document}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    built = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert built.returncode == 0, built.stdout
    assert (tmp_path / "r.pdf").read_bytes().startswith(b"%PDF")
