"""A result is one score, a set holds several, and both have the documented keys."""

import json
import shutil
from types import SimpleNamespace

import pytest
from released import replay
from report_runs import answers, csv_records, page, scored

import affectbench
from affectbench import Result, ResultSet
from affectbench.core import registry
from affectbench.extend import ReportTable

MEAN = "cd-fer/raf-db"


@pytest.fixture
def old_mean(tmp_path):
    return shutil.copytree(replay.RELEASES[-1] / "runs/mean", tmp_path / "old")


def test_a_breakdown_is_one_mapping_and_keeps_its_keys(tmp_path):
    run = scored(tmp_path / "run", "m", answers(70))
    result = affectbench.score("custom/emotion", run)
    stored = json.loads((run / "scores.json").read_text())
    assert type(result) is Result
    assert result.breakdown["confusion"] == result.confusion == stored["confusion"]
    assert stored["confusion"] == [[35, 15, 0], [15, 35, 0]]
    assert stored["per_class"]["anger"]["recall"] == result.per_class["anger"].recall == 0.7
    assert [stored[key] for key in ("per_au", "floor", "parts", "details")] == [{}, None, [], {}]
    assert (
        affectbench.report(run, tmp_path / "r.md").to_json()["results"][0].keys() == stored.keys()
    )


def test_a_mean_is_a_set_of_results(old_mean):
    mean = affectbench.score(MEAN, old_mean)
    assert (type(mean), {type(part) for part in mean.parts}) == (ResultSet, {Result})
    assert mean.value == pytest.approx(sum(part.value for part in mean.parts) / 5)
    assert mean.to_frame().height == mean.samples == 87
    written = mean.to_json()
    assert written["parts"] == [part.to_json() for part in mean.parts]
    assert written.keys() == written["parts"][0].keys()


def test_a_mean_bears_the_version_of_its_parts(old_mean, tmp_path):
    again = shutil.copytree(old_mean, tmp_path / "again")
    assert affectbench.show(MEAN).version > 1
    assert affectbench.score(MEAN, old_mean).benchmark == f"{MEAN}@1"
    assert affectbench.compare([old_mean, again]).benchmark == f"{MEAN}@1"
    assert str(tmp_path) not in page([old_mean, again], tmp_path / "r.md").text
    replay.replace_in_files(again, '@1"', '@2"')
    rows = csv_records([old_mean, again], tmp_path / "r.csv")
    assert [row["ranked_in"] for row in rows if row["kind"] == "mean"] == [
        f"{MEAN}@{version}, ready models" for version in (1, 2)
    ]


def test_a_kind_without_a_section_has_its_breakdown_listed(tmp_path, monkeypatch):
    run = scored(tmp_path / "run", "m", answers(70))
    monkeypatch.setattr("affectbench.reporting.kinds._SECTIONS", {})
    monkeypatch.setattr("affectbench.kinds.labels.Labels.breakdown", lambda *_: {"odd": [1, "<b>"]})
    monkeypatch.setattr("affectbench.kinds.labels.Labels.checks", lambda *_: [])
    assert affectbench.score("custom/emotion", run).to_json()["details"] == {"odd": [1, "<b>"]}
    assert "Breakdown odd: [1, '<b>']" in page([run], tmp_path / "r.md").text


def test_a_registered_section_is_shown_for_its_kind(tmp_path, monkeypatch):
    run, groups = scored(tmp_path / "run", "m", answers(70)), registry._group

    def section(joined, result):
        return {"Mine": [ReportTable("Right", ["Model", "Count"], [[result.model, "70"]])]}

    own = {"labels": SimpleNamespace(load=lambda: section)}
    monkeypatch.setattr(
        registry, "_group", lambda kind: own if kind == "sections" else groups(kind)
    )
    assert ["m", "70"] in page([run], tmp_path / "r.html").rows
