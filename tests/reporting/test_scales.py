"""Every view takes a headline's range, scale and direction from its metric."""

import math
import re
from dataclasses import replace

import pytest
from command_line import cli
from report_runs import answers, csv_records, page, scored

import affectbench
from affectbench.benchmarks.catalog import find_benchmark
from affectbench.core import registry
from affectbench.metrics.classification import ACCURACY
from affectbench.metrics.intervals import Estimate
from affectbench.reporting.document import Cell, RankedScore, Ranking


def from_accuracy(key, change, **declared):
    def finish(counts, outcomes):
        return change(ACCURACY.finish(counts, outcomes))

    return replace(ACCURACY, key=key, label=key, finish=finish, right_or_wrong=False, **declared)


METRICS = {
    "marks": from_accuracy("marks", lambda a: 100 * a, top=100),
    "agreement": from_accuracy("agreement", lambda a: 2 * a - 1, bottom=-1),
    "error": from_accuracy("error", lambda a: 4 * (1 - a), top=math.inf, higher_is_better=False),
}


def benchmark_of(key):
    return replace(find_benchmark("custom/emotion"), headline=key, metrics=(key, "accuracy"))


@pytest.fixture(autouse=True)
def _as_plug_ins(monkeypatch):
    load, names = registry.load, registry.names
    added = {"metrics": list(METRICS)}
    monkeypatch.setattr(registry, "names", lambda kind: names(kind) + added.get(kind, []))
    monkeypatch.setattr(registry, "load", lambda kind, name: METRICS.get(name) or load(kind, name))


@pytest.mark.parametrize(
    ("key", "good", "poor", "gap"),
    [
        ("marks", "90.0", "15.0", "75.00 points"),
        ("agreement", "0.800", "-0.700", "1.500"),
        ("error", "0.400", "3.400", "3.000"),
    ],
)
def test_a_headline_is_shown_on_its_own_scale(key, good, poor, gap, tmp_path):
    named = (("poor", 15), ("good", 90))
    runs = [scored(tmp_path / name, name, answers(n), benchmark_of(key)) for name, n in named]
    verdict = f"good is better than poor ({key}: by {gap}, p < 0.001)."
    printed = cli("compare", *runs).stdout
    assert verdict in printed
    assert re.search(rf"\n{key} +{poor} +{good} .*\nAccuracy, % +15.0 +90.0 ", printed)

    found = page(runs, tmp_path / "r.md")
    assert [(row[0], row[1].split()[0]) for row in found.rows[1:3]] == [
        ("good", good),
        ("poor", poor),
    ]
    assert f"was {good} (95% CI" in found.text
    assert ("lower is better" in found.text) == (key == "error")
    assert not re.search(rf"(Scores|metrics|{key}),? (in )?%", found.text)

    latex = affectbench.report(runs, tmp_path / "r.tex").file.read_text()
    assert rf"\textbf{{{good}}}" in latex
    assert r"in \%" not in latex

    drawn = affectbench.report(runs, tmp_path / "r.html").file.read_text()
    ticks = [float(tick) for tick in re.findall(r'y="16">([^<]+)', drawn)]
    places = [float(place) / 100 for place in re.findall(r'circle cx="([^%]+)', drawn)]
    values = [ticks[0] + place * (ticks[-1] - ticks[0]) for place in places]
    assert values == pytest.approx([float(good), float(poor)], abs=0.01)
    assert METRICS[key].bottom <= ticks[0] < ticks[-1] <= METRICS[key].top

    rows = [row for row in csv_records(runs, tmp_path / "r.csv") if row["metric"] == key]
    assert [float(row["value"]) for row in rows] == pytest.approx([float(good), float(poor)])


@pytest.mark.parametrize(
    ("key", "interval", "ticks"),
    [
        ("agreement", (-0.71, 0.12), [-1, -0.5, 0, 0.5]),
        ("agreement", (-1, -1), [-1, -0.98]),
        ("agreement", (1, 1), [0.98, 1]),
        ("error", (0, 0), [0, 0.02]),
        ("error", (130, 420), [100, 200, 300, 400, 500]),
    ],
)
def test_an_axis_has_round_ticks_within_the_metrics_range(key, interval, ticks):
    assert (
        Ranking(key, key, [RankedScore("m", Estimate(interval[0], interval), Cell(""), 1)]).ticks
        == ticks
    )


def test_a_learning_curve_shows_an_error_without_a_minus_sign(drawn_faces, tmp_path):
    class Constant:
        classes = ("anger", "disgust", "fear", "happiness", "sadness", "surprise", "neutral")

        def fit(self, train, validation, adapt, context):
            context.record_history([{"score": context.score(self.predict), "selected": True}])

        def predict(self, samples):
            return ["anger"] * len(samples)

    options = affectbench.DataOptions(split="holdout")
    run = tmp_path / "run"
    affectbench.run(benchmark_of("error"), Constant, drawn_faces, run, data_options=options)
    rows = page([run], tmp_path / "r.md").rows
    kept = rows[rows.index(["Fit", "Epochs", "Kept", "error on validation data"]) + 1]
    assert kept[-1] == f"{4 * 6 / 7:.3f}"


def test_the_terminal_prints_the_reports_tables(trained, tmp_path):
    printed = cli("score", "custom/emotion", trained.run, "--verbose").stdout
    lines = [re.split(r" {2,}", line) for line in printed.splitlines()]
    rows = page([trained.run], tmp_path / "r.md").rows
    scores = [row for row in rows if row[0] in ("Accuracy (headline)", "UF1", "UAR")]
    assert len(scores) == 3
    assert all(row in lines for row in scores)
    assert ["Class", "Samples", "Precision", "Recall", "F1", "AP"] in lines
