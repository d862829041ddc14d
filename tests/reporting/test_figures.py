"""One figure alone."""

import re

import pytest
from command_line import cli, refusal
from PIL import Image
from report_runs import answers, scored

import affectbench
from affectbench.reporting import figures


@pytest.fixture
def run(tmp_path):
    rows = answers(70, classes=("anger", "fear", "happiness"))
    rows[0]["prediction"] = ""
    return scored(tmp_path / "run", "m", rows)


@pytest.fixture
def drawn(monkeypatch):
    """The figures that matplotlib is given."""
    kept, draw = [], figures._drawn
    monkeypatch.setattr(figures, "_drawn", lambda *given: kept.append(draw(*given)) or kept[-1])
    return kept


def test_each_format_holds_one_figure(run, tmp_path):
    for suffix in ("png", "svg", "pdf"):
        cli("report", run, "--figure", "confusion", "--out", tmp_path / f"m.{suffix}")
    assert Image.open(tmp_path / "m.png").info["dpi"] == pytest.approx((300, 300), abs=0.1)
    assert "<!-- happiness -->" in (tmp_path / "m.svg").read_text()
    assert re.search(rb"/Count 1\b", (tmp_path / "m.pdf").read_bytes())


def test_the_counts_move_with_the_users_classes(run, drawn, tmp_path):
    flags = "--figure", "confusion", "--title", "Ours, $5", "--class-order", "Happy,anger,fear"
    cli("report", run, *flags, "--out", tmp_path / "m.svg")
    [axes] = drawn[0].axes
    assert drawn[0].get_suptitle() == "Ours, $5"
    assert [label.get_text() for label in axes.get_yticklabels()] == ["Happy", "anger", "fear"]
    columns = [label.get_text() for label in axes.get_xticklabels()]
    assert columns == ["Happy", "anger", "fear", "no valid answer"]
    assert [int(text.get_text()) for text in axes.texts] == [
        23,
        10,
        0,
        0,
        0,
        23,
        10,
        1,
        10,
        0,
        23,
        0,
    ]


def test_a_title_keeps_the_marks_and_one_legend_covers_nothing(trained, drawn, tmp_path):
    affectbench.report(trained.run, tmp_path / "c.svg", figure="Learning curves", title="Curves")
    [figure] = drawn
    assert figure.get_suptitle() == "Curves (oracle, synthetic)"
    [legend] = figure.legends
    assert (len(figure.axes), len(legend.texts)) == (3, 4)
    for axes in figure.axes:
        assert not axes.get_legend()
        assert not legend.get_window_extent().overlaps(axes.get_tightbbox())


@pytest.mark.parametrize(
    ("flags", "out", "said"),
    [
        ("", "m.png", "--figure is missing. These runs have: ranking, confusion."),
        ("--title x", "m.pdf", "--figure is missing"),
        ("--figure confusoin", "m.svg", "Did you mean 'confusion'?"),
        ("--figure confusion", "m.html", "ends in .png, .svg or .pdf"),
        ("--figure confusion --metric uar", "m.png", "only --row"),
        ("--figure confusion --class-order anger,fear", "m.png", "once: anger,fear,happiness"),
        ("--figure ranking --shares", "m.png", "go with --figure confusion"),
    ],
)
def test_what_makes_no_figure_is_refused(run, tmp_path, flags, out, said):
    assert said in refusal("report", run, *flags.split(), "--out", tmp_path / out)
    assert not (tmp_path / out).exists()


def test_a_figure_of_several_runs_is_not_guessed(run, tmp_path):
    other = scored(tmp_path / "other", "n", answers(80, classes=("anger", "fear", "happiness")))
    flags = "--out", tmp_path / "m.png", "--figure"
    assert "Give the runs of one" in refusal("report", run, other, *flags, "confusion")
    cli("report", run, other, *flags, "ranking")
    assert Image.open(tmp_path / "m.png").width > 1000
