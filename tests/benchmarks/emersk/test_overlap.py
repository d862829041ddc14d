import re

import polars as pl
import pytest
from command_line import cli, cli_json
from emersk_look_alikes import NEAREST, write_styled_actors
from prediction_files import notice, scored


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("styles")
    write_styled_actors(folder / "actors")
    return folder


@pytest.fixture(scope="module")
def results(folder):
    flags = ("--model", NEAREST, "--data", folder / "actors", "--out")
    return {
        split: cli_json("run", f"emersk/gemep-{split}", *flags, folder / split)
        for split in ("loso", "overlap")
    }


def report(folder, suffix, *runs):
    cli(
        "report",
        *(folder / run for run in runs),
        "--out",
        folder / f"report{suffix}",
        "--overwrite",
    )
    return (folder / f"report{suffix}").read_text()


def test_actors_styles_lift_the_overlapping_score(results):
    apart, overlapping = (results[split]["metrics"]["accuracy"] for split in ("loso", "overlap"))
    assert overlapping["value"] > apart["value"] + 0.3
    assert overlapping["interval"][0] > apart["value"]
    assert (results["loso"]["overlap"], results["overlap"]["overlap"]) == (False, True)
    assert len(results["loso"]["folds"]) == len(results["overlap"]["folds"]) == 6


def test_the_audit_says_why(folder):
    def findings(split):
        audit = cli_json("audit", f"emersk/gemep-{split}", "--data", folder / "actors")
        return {finding["code"]: finding for finding in audit["findings"]}

    found = findings("overlap")
    assert found["group-overlap"]["count"] == 6
    assert "96 of 96 test samples show an actor who is in" in found["overlap"]["message"]
    assert "96 with the same emotion" in found["overlap"]["message"]
    assert not {"overlap", "group-overlap"} & findings("loso").keys()


def test_the_mark_stands_beside_the_score_everywhere(folder, results):
    assert "[OVERLAP]" in cli("score", "emersk/gemep-overlap", folder / "overlap").stdout
    assert "OVERLAP" not in cli("score", "emersk/gemep-loso", folder / "loso").stdout
    cli("score", "emersk/gemep-overlap", folder / "overlap", "--name", "B", "--out", folder / "b")
    assert cli_json("compare", folder / "overlap", folder / "b")["marks"] == ["overlap"]
    assert '<span class="mark">overlap</span>' in report(folder, ".html", "overlap")
    assert re.search(r"\] \(overlap\)", report(folder, ".md", "overlap").replace("\\", ""))
    assert r"{\scriptsize overlap}" in report(folder, ".tex", "overlap")
    rows = pl.read_csv(report(folder, ".csv", "loso", "overlap").encode()).filter(kind="score")
    marks = dict(rows.select("benchmark", "marks").iter_rows())
    assert marks == {"emersk/gemep-loso@2": None, "emersk/gemep-overlap@2": "overlap"}


def test_a_file_with_its_own_gold_is_marked_too(tmp_path):
    gold = ["joy", "relief"] * 3
    result = scored(tmp_path, benchmark="emersk/gemep-overlap", gold=gold, prediction=gold)
    assert result["overlap"]
    assert "new people" in notice(result, "overlap")


def test_the_report_gives_the_gap_of_each_model_with_both_runs(folder, results):
    flags = ("--model", "majority", "--data", folder / "actors", "--out", folder / "floor")
    cli("run", "emersk/gemep-loso", *flags)
    text = report(folder, ".md", "floor", "overlap", "loso").replace("\\", "")
    table = text.partition("Leave one subject out")[2].partition("\n\n")[0]
    [row] = table.splitlines()[2:]
    name, *cells = (cell.strip() for cell in row.strip("|").split("|"))
    apart, overlapping = (100 * found["correct"] / 96 for found in results.values())
    assert name == "Nearest"
    assert [cell.split()[0] for cell in cells] == [
        f"{apart:.1f}",
        f"{overlapping:.1f}",
        f"{overlapping - apart:+.1f}",
    ]
    low, high = map(float, re.search(r"\[(.+), (.+)\]", cells[2]).groups())
    assert 0 < low < overlapping - apart < high
    for suffix in (".html", ".tex"):
        assert "Leave one subject out" in report(folder, suffix, "loso", "overlap")
    assert "Leave one subject out" not in report(folder, ".md", "floor", "overlap")
