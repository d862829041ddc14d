"""Run folders and model files that a release wrote still give what they gave then."""

import json
from pathlib import Path

import pytest
from mock_server import serving
from released import replay


def recorded(*verbs):
    return [
        pytest.param(release, row, id=f"{release.name} {label(row['command'])}")
        for release in replay.RELEASES
        for row in map(json.loads, (release / "commands.jsonl").read_text().splitlines())
        if row["command"].split()[0] in verbs
    ]


def label(line):
    verb, *words = line.split()
    folders = [word.split("/")[1] for word in words if word.startswith("runs/")]
    files = [Path(word).name for word in words if word.endswith(".toml")]
    return " ".join([verb, *folders, *files])


def contents(pattern):
    """Each file's bytes and time, so that writing the same bytes again shows too."""
    files = filter(Path.is_file, Path().glob(pattern))
    return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in files}


@pytest.mark.usefixtures("copy")
@pytest.mark.parametrize(("release", "row"), recorded("score", "compare", "status", "predict"))
def test_it_gives_the_same_figures_and_leaves_the_runs_alone(release, row):
    before = contents("runs/**/*.*[!k]")  # All but the locks.
    assert list(replay.differences(row["output"], replay.printed(row["command"]))) == []
    assert contents("runs/**/*.*[!k]") == before


@pytest.mark.usefixtures("copy")
@pytest.mark.parametrize(("release", "row"), recorded("run"))
def test_a_run_ends_with_the_same_figures_and_keeps_its_finished_work(release, row):
    answers, models = replay.answers("runs"), contents("runs/**/model/*")
    with serving(replay.judge) as server:
        result = replay.printed(row["command"], server.url)
    assert list(replay.differences(*map(replay.unversioned, (row["output"], result)))) == []
    now = replay.answers("runs")
    assert {key: now.get(key) for key in answers} == answers
    assert models.items() <= contents("runs/**/model/*").items()


@pytest.mark.usefixtures("copy")
@pytest.mark.parametrize(("release", "row"), recorded("report"))
def test_a_report_has_the_same_figures(release, row):
    replay.printed(row["command"])
    assert list(replay.differences(row["rows"], replay.report_rows("report.csv"))) == []


@pytest.mark.usefixtures("copy")
@pytest.mark.parametrize("suffix", [".html", ".md", ".tex"])
@pytest.mark.parametrize("release", replay.RELEASES, ids=lambda release: release.name)
def test_every_kind_of_run_is_written_up(release, suffix):
    scores = sorted(Path("runs").glob("*/scores.json"))
    runs = [*(file.parent for file in scores), "runs/mean"]
    replay.command("report", *runs, "--out", f"report{suffix}")
    text = Path(f"report{suffix}").read_text(encoding="utf-8")
    assert len(scores) > 5
    for result in (json.loads(file.read_text()) for file in scores):
        value = result["metrics"][result["headline"]]["value"]
        assert (
            f"{abs(value):.3f}" if result["headline"] == "ccc" else f"{100 * value:.1f}"
        ) in text


@pytest.mark.usefixtures("copy")
@pytest.mark.parametrize(
    ("run", "was", "becomes"),
    [("half-own", "side=8", "side=4"), ("half", "grid=1", "grid=2")],
)
@pytest.mark.parametrize("release", replay.RELEASES, ids=lambda release: release.name)
def test_a_changed_setting_is_still_refused(release, run, was, becomes):
    rows = map(json.loads, (release / "commands.jsonl").read_text().splitlines())
    line = next(row["command"] for row in rows if row["command"].endswith(f"--out runs/{run}"))
    before = replay.answers("runs")
    replay.command(*line.replace(was, becomes).split(), status=2)
    assert replay.answers("runs") == before


def test_the_comparison_allows_additions_only():
    old = {"value": 0.5, "folds": [1], "notes": [{"code": "a", "message": "Old words."}]}
    notes = [{"code": "b", "message": ""}, {"code": "a", "message": "New words."}]
    assert list(replay.differences(old, old | {"notes": notes, "added": 1})) == []
    assert list(
        replay.differences(old, {"value": 0.5001, "folds": [1, 2], "notes": notes[:1]})
    ) == [
        "/value was 0.5, and is 0.5001",
        "/folds had 1 items, and has 2",
        "/notes/by code/a is gone",
    ]
