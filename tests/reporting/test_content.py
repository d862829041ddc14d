"""What a report says, in each format."""

import json
import shutil
from pathlib import Path

import look_alikes
import pytest
from report_runs import answers, csv_records, page, scored

import affectbench
from affectbench.benchmarks.catalog import find_benchmark
from affectbench.core.secrets import without_places
from affectbench.metrics.intervals import Estimate
from affectbench.reporting.details import learning_curves
from affectbench.reporting.document import Cell, RankedScore, Ranking
from affectbench.reporting.leaderboards import leaderboards, read_entries
from affectbench.scoring.wording import bounds, percent, shown

readable = pytest.mark.parametrize("suffix", ["html", "md"])


@pytest.fixture
def three(tmp_path):
    return [
        scored(tmp_path / name, name, answers(right))
        for name, right in (("weak", 60), ("strong", 90), ("close", 89))
    ]


@readable
def test_verdicts_come_first_and_agree_with_compare(three, tmp_path, suffix):
    found = page(three, tmp_path / f"r.{suffix}")
    ranked = [row[0] for row in found.rows if row[0] in ("weak", "strong", "close")]
    assert ranked[:3] == ["strong", "close", "weak"]
    for pair in affectbench.compare([three[1], three[2], three[0]]).pairs[:2]:
        assert found.text.index(pair.verdict) < found.text.index("Confusion matrix")
    (row,) = (row for row in found.rows if row[0] == "close against weak")
    assert row[1].startswith("+29.00 [")
    assert "Holm-corrected" in found.text


def with_interval(key, estimate):
    return f"{shown(key, estimate.value)} {bounds(key, estimate.interval)}"


def test_only_a_clear_winner_is_bold(three, tmp_path):
    def table(runs):
        return affectbench.report(runs, tmp_path / "r.tex").file.read_text()

    assert r"\textbf{90.0}" in table(three[:2])
    assert r"\textbf" not in table(three)


@readable
def test_runs_on_other_samples_get_a_column_of_their_own(three, tmp_path, suffix):
    other = scored(tmp_path / "other", "other", answers(50, samples=50))
    found = page([*three[:2], other], tmp_path / f"r.{suffix}")
    header, _, weak, apart = found.rows[:4]
    assert header == ["Model", "our own data, ranking 1", "our own data, ranking 2"]
    assert (weak[1][:4], weak[2], apart[1], apart[2][:5]) == ("60.0", "–", "–", "100.0")
    assert "Not ranked with custom/emotion@2, ranking 1: they differ in samples" in found.text
    assert "other is better" not in found.text
    assert "other against" not in found.text


def test_a_run_joins_a_set_only_if_it_matches_every_member(tmp_path):
    runs = [
        scored(tmp_path / "ready", "ready", answers(70)),
        scored(tmp_path / "halves", "halves", answers(70, fold=lambda row: row // 50)),
        scored(tmp_path / "fifths", "fifths", answers(70, fold=lambda row: row // 20)),
    ]
    sets = [[entry.name for entry in s.entries] for s in leaderboards(read_entries(runs))]
    assert sets == [["ready", "halves"], ["fifths"]]


@readable
def test_a_run_is_taken_apart(trained, tmp_path, suffix):
    found, accuracy = page([trained.run], tmp_path / f"r.{suffix}"), trained.metrics["accuracy"]
    assert [
        "Accuracy (headline)",
        with_interval("accuracy", accuracy),
        percent(accuracy.seed_sd, 2),
        percent(trained.aggregations["fold-mean"]["accuracy"]),
    ] in found.rows
    for name, counts in zip(trained.classes, trained.confusion, strict=True):
        assert [name, *map(str, counts[:-1])] in found.rows
        figures = trained.per_class[name]
        start = [name, "20", percent(figures.precision), percent(figures.recall)]
        assert start in [row[:4] for row in found.rows]
    by_name = {row[0].replace("(small)", "small"): row for row in found.rows}
    for part in trained.slices["glasses"]:
        assert by_name[f"{part.name} small"][2] == with_interval(
            "accuracy", part.metrics["accuracy"]
        )
    for fold in trained.folds:
        assert by_name[fold.name][2] == percent(fold.metrics["accuracy"])
    assert by_name["pooled (reported)"][3] == percent(trained.aggregations["pooled"]["uf1"])
    assert by_name["fold-mean"][3] == percent(trained.aggregations["fold-mean"]["uf1"])
    for part in trained.reliability:
        assert [percent(part.confidence), percent(part.accuracy), str(part.samples)] in found.rows
    assert [row[1:] for row in found.rows].count(["3", "2", "63.0"]) == 4
    for text in (
        without_places(trained.command),
        *(n.message for n in (*trained.warnings, *trained.notes)),
    ):
        assert text in found.text
    assert all(choice in found.text for choice in trained.choices.values())


def test_the_page_draws_reliability_and_every_numeric_curve(trained, tmp_path):
    found = page([trained.run], tmp_path / "r.html")
    titles = ["Reliability", "Accuracy by share answered"]
    titles += ["Accuracy on the test set (oracle)", "Training loss", "$_lr$"]
    assert [image["alt"] for image in found.images] == [f"Plot: {title}" for title in titles]
    assert not found.faces


@pytest.mark.parametrize(
    ("rows", "x", "y", "kept"),
    [
        ([{"epoch": 5, "score": 0.5}, {"epoch": 10, "score": 0.25}], [5, 10], [50, 25], None),
        ([{"epoch": 1}, {"epoch": 1, "score": 0.5, "selected": True}], [2], [50], 0),
        ([{"loss": 2, "done": False}, {"loss": float("inf")}], [1], [2], None),
    ],
)
def test_curves_survive_gaps_and_stages(tmp_path, rows, x, y, kept):
    run = scored(tmp_path / "run", "m", answers(70))
    (run / "jobs/fit-a").mkdir()
    (run / "jobs/fit-a/history.json").write_text(json.dumps(rows))
    (plot,) = learning_curves(read_entries([run])[0]).plots
    assert [(line.x, line.y, line.kept) for line in plot.lines] == [(x, y, kept)]


@pytest.mark.parametrize("interval", [(0, 0), (1, 1), (0, 1), (0.641, 0.672), (0.5, 0.5), None])
def test_the_scale_encloses_the_interval(interval):
    low, high = interval or (0.33, 0.33)
    ticks = Ranking(
        "Accuracy", "accuracy", [RankedScore("m", Estimate(low, interval), Cell(""), 1)]
    ).ticks
    assert 0 <= ticks[0] <= 100 * low <= 100 * high <= ticks[-1] <= 100
    assert 2 <= len(ticks) <= 6


def test_marks_stand_beside_the_score_in_every_format(trained, tmp_path):
    rows = answers(70, seed=lambda row: 0) + answers(70, seed=lambda row: 1)[:80]
    runs = [trained.run, scored(tmp_path / "cut", "cut", rows, partial=True)]
    for suffix, both in (("html", "oracle synthetic"), ("md", "(oracle, synthetic)")):
        _, first, second = page(runs, tmp_path / f"r.{suffix}").rows[:3]
        assert f"{with_interval('accuracy', trained.metrics['accuracy'])} {both}" in first[1]
        assert "over 2 seeds" in first[1]
        assert "partial" in second[2]
    latex = affectbench.report(runs, tmp_path / "r.tex").file.read_text(encoding="utf-8")
    assert "oracle, synthetic}" in latex
    assert "partial}" in latex
    methods = (tmp_path / "r-methods.tex").read_text(encoding="utf-8")
    assert "an oracle result" in methods
    assert "The result is partial" in methods
    marks = {(row["model"], row["marks"]) for row in csv_records(runs, tmp_path / "r.csv")}
    assert marks == {("Guesser", "oracle synthetic"), ("cut", "partial")}


@readable
def test_leaks_and_failures(leaky, tmp_path, suffix):
    found, clean = page([leaky.run], tmp_path / f"r.{suffix}"), leaky.without_leaks
    assert f"{percent(clean.metrics['accuracy'].value)} without 3 leaked images" in found.text
    assert [
        "UF1",
        *(with_interval("accuracy", r.metrics["uf1"]) for r in (leaky, clean)),
    ] in found.rows
    assert ["s04/sadness_0.png", "unreadable input"] in [row[:2] for row in found.rows]
    assert any(row[-1] == "no valid answer" for row in found.rows)
    assert "counted as wrong (unreadable input: 1)" in found.text
    assert "not checked for" not in found.text


def test_the_methods_paragraph_states_the_figure_and_its_limits(tmp_path):
    run = scored(tmp_path / "run", "net", answers(70, group=lambda row: f"p{row % 25}"))
    low, high = map(percent, affectbench.score("custom/emotion", run).metrics["accuracy"].interval)
    text = page([run], tmp_path / "r.md").text
    for words in (
        "We evaluated net on our own data with affectbench",
        "We scored 100 test samples of 2 classes",
        f"was 70.0% (95% CI {low} to {high})",
        "a jackknife over the 25 groups",
        "not checked for copies of training images",
    ):
        assert words in text


def test_a_published_figure_is_context_if_any_run_is_in_doubt(tmp_path):
    benchmark = find_benchmark("standard/raf-db")
    gold = [name for name, count in benchmark.counts["test"].items() for _ in range(count)]
    rows = [{"id": f"i{n}", "gold": name, "prediction": name} for n, name in enumerate(gold)]
    unchecked = scored(tmp_path / "unchecked", "unchecked", rows, benchmark.id)
    checked = Path(shutil.copytree(unchecked, tmp_path / "checked"))
    record = json.loads((checked / "run.json").read_text())
    record["notices"], record["model"]["name"] = [], "checked"
    (checked / "run.json").write_text(json.dumps(record))
    figure = next(figure for figure in benchmark.published if not figure.caveat)

    def standing(found):
        return next(row[3] for row in found.rows if row[0] == figure.method).split()[0]

    assert standing(page([checked], tmp_path / "r.html")) == "comparable"
    both = page([checked, unchecked], tmp_path / "r.html")
    assert standing(both) == "context"
    assert "for unchecked, the gold was not checked" in both.text
    assert figure.source in both.text
    row = next(r for r in csv_records([unchecked], tmp_path / "r.csv") if r["kind"] == "published")
    assert (row["standing"], float(row["value"])) == ("context", benchmark.published[0].value)


def test_the_csv_holds_unrounded_fractions(trained, leaky, tmp_path):
    rows = csv_records([trained.run, leaky.run], tmp_path / "r.csv")
    # A report leaves out the folders that its runs share.
    first, second = ("/".join(Path(result.run).parts[-2:]) for result in (trained, leaky))
    expected = {
        (first, "score", ""): trained.metrics,
        (second, "score", ""): leaky.metrics,
        (second, "without-copies", ""): leaky.without_leaks.metrics,
        **{(first, "slice", p.name): p.metrics for p in trained.slices["glasses"]},
    }
    rows = [row for row in rows if row["kind"] != "cost"]
    assert len(rows) == sum(map(len, expected.values()))
    for row in rows:
        found = expected[row["run"], row["kind"], row["slice"]][row["metric"]]
        cells = [float(row[k]) if row[k] else None for k in ("value", "low", "high", "seed_sd")]
        assert cells == [found.value, *(found.interval or (None, None)), found.seed_sd]


def test_the_pdf_is_vector_with_a_page_per_figure(trained, tmp_path):
    content = affectbench.report([trained.run], tmp_path / "r.pdf").file.read_bytes()
    assert b"/Count 7" in content  # Ranking, confusion, two of calibration and three curves.
    assert b"/Subtype /Image" not in content
    assert b"/Type3" not in content


@pytest.mark.slow
def test_each_pdf_figure_carries_the_marks(trained, tmp_path, pdf_text):
    text = pdf_text(affectbench.report([trained.run], tmp_path / "r.pdf").file)
    assert text.count("(oracle, synthetic)") == 7
    assert with_interval("accuracy", trained.metrics["accuracy"]) in text


@readable
@pytest.mark.parametrize("metric", ["accuracy", "uar"])
def test_a_model_that_has_seen_the_test_set_is_marked_beside_its_score(tmp_path, suffix, metric):
    data, runs = look_alikes.kaggle_folders(tmp_path / "data"), []
    for split in ("train", "private_test"):
        model = look_alikes.GreyReader()
        model.name, model.trained_on = split, [f"fer2013:{split}"]
        runs.append(affectbench.run("standard/fer2013", model, data, out=tmp_path / split))
    table = affectbench.TableOptions(metrics=[metric])
    _, clean, exposed, *_ = page(runs, tmp_path / f"r.{suffix}", table=table).rows
    assert (clean[0], exposed[0]) == ("train", "private_test")
    assert "has seen test samples" in exposed[1]
    assert "seen" not in clean[1]
    [said] = (n.message for n in affectbench.compare(runs).notes if n.code == "trained-on-test")
    assert said.startswith("private_test: ")


def test_only_a_real_gap_between_slices_is_in_the_summary(tmp_path):
    columns = {"site": lambda row: "ab"[row >= 200], "desk": lambda row: "xy"[row // 2 % 2]}
    run = scored(tmp_path / "run", "m", answers(360, 400, **columns), by=("site", "desk"))
    summary = page([run], tmp_path / "r.html").text.partition("Run 1 of 1")[0]
    assert "20.00 points worse" in summary
    assert "desk" not in summary


def test_the_opening_table_is_ranked(three, tmp_path):
    table = affectbench.TableOptions(metrics=("accuracy", "uar"))
    found = page(three, tmp_path / "r.html", table=table)
    assert [row[0] for row in found.rows[1:4]] == ["strong", "close", "weak"]


def test_a_model_that_has_seen_the_test_set_is_not_bold(three, tmp_path):
    assert "strong" in page(three[:2], tmp_path / "r.html").tags
    record = json.loads((file := three[1] / "run.json").read_text())
    record["notices"].append({"code": "trained-on-test", "message": "Seen.", "level": "warning"})
    file.write_text(json.dumps(record))
    found = page(three[:2], tmp_path / "r.html")
    assert "has seen test samples" in found.text
    assert "strong" not in found.tags
