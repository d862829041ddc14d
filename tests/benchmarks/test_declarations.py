"""A plug-in's benchmarks behave as they declare, whatever their ids."""

import json
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from command_line import cli, cli_json, refusal
from micro_look_alikes import frame_numbers, number_of, write_frames

import affectbench
from affectbench.benchmarks.base import Benchmark
from affectbench.benchmarks.custom import AU, EMOTION, arrange_own_data
from affectbench.benchmarks.task import load_task
from affectbench.core import registry
from affectbench.core.emotions import BASIC_SEVEN
from affectbench.core.errors import InputError
from affectbench.extend import ClipFormat, Domains
from affectbench.kinds.labels import Labels
from affectbench.kinds.values import Values
from affectbench.metrics.classification import ECE

PLAIN = Benchmark(
    id="lab/plain",
    title="",
    datasets=("custom",),
    classes=None,
    split="as given",
    arrange=arrange_own_data,
)


def forget_entry_points():
    for function in vars(registry).values():
        if hasattr(function, "cache_clear"):
            function.cache_clear()


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(*benchmarks, kind=None):
        named = {f"b{number}": benchmark for number, benchmark in enumerate(benchmarks)}
        monkeypatch.setitem(sys.modules, "lab", SimpleNamespace(**named, kind=kind))
        info = tmp_path / "site" / "lab-1.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text("Name: lab\nVersion: 1\n")
        entries = [f"{benchmark.id} = lab:{name}" for name, benchmark in named.items()]
        entries += ["[affectbench.kinds]", f"{kind.name} = lab:kind"] if kind else []
        (info / "entry_points.txt").write_text("\n".join(["[affectbench.benchmarks]", *entries]))
        monkeypatch.syspath_prepend(info.parent)
        forget_entry_points()

    monkeypatch.chdir(tmp_path)
    yield install
    forget_entry_points()


def mean_of(base, headline, first, second):
    parts = [
        replace(base, id=f"lab/{name}", datasets=(dataset,), **own)
        for name, dataset, own in (("a", "source", first), ("b", "target", second))
    ]
    return *parts, replace(base, id="lab/mean", parts=("lab/a", "lab/b"), headline=headline)


def scored(name, rows, benchmark="lab/mean"):
    """Each row is a data set, a gold answer and a prediction."""
    table = pl.DataFrame(rows, ["dataset", "gold", "prediction"], orient="row").with_row_index("id")
    table.with_columns(fold=pl.col("id") % 2).write_csv(f"{name}.csv")
    return cli_json("score", benchmark, f"{name}.csv", "--out", name)


def reported(tmp_path, *runs):
    for suffix in ("html", "tex", "csv", "md"):
        cli("report", *runs, "--out", f"report.{suffix}")
    return (tmp_path / "report.md").read_text(encoding="utf-8")


# Accuracy is 0.8 and 0.5. UAR is 1/2 and, over three classes, 1/3.
LABELS = [
    *[("source", "anger", "anger")] * 16,
    *[("source", "fear", "anger")] * 4,
    *[("target", "sadness", "sadness")] * 6,
    *[("target", "fear", "sadness"), ("target", "anger", "sadness")] * 3,
]
# AU F1 is the mean of 1 and 0, and of 1, 1 and 0.
UNITS = [*[("source", "AU1 AU2", "AU1")] * 10, *[("target", "AU4 AU6 AU12", "AU4 AU6")] * 6]
FOLD_MEAN = {"aggregation": "fold-mean"}


@pytest.mark.parametrize(
    ("base", "key", "own", "rows", "value"),
    [
        (EMOTION, "uar", {}, LABELS, 5 / 12),
        (EMOTION, "uar", {"domains": Domains("films", "photos")}, LABELS, 5 / 12),
        (AU, "au_f1", {}, UNITS, 7 / 12),
        (AU, "au_f1", FOLD_MEAN, UNITS, 7 / 12),
    ],
)
def test_a_mean_uses_its_own_headline(install, tmp_path, base, key, own, rows, value):
    install(*mean_of(base, key, own, own))
    result = scored("weak", rows)
    assert (result["headline"], list(result["metrics"])) == (key, [key])
    assert result["metrics"][key]["value"] == pytest.approx(value)
    scored("right", [(dataset, gold, gold) for dataset, gold, _ in rows])
    compared = cli_json("compare", "weak", "right")
    [pair] = compared["pairs"]
    assert (compared["headline"], pair["better"]) == (key, "right")
    assert pair["metrics"][key]["difference"] == pytest.approx(value - 1)
    text = reported(tmp_path, "weak", "right")
    row = text.partition("| Method")[2].partition("| weak")[2].partition("\n")[0]
    assert [cell.split()[0] for cell in row.split("|")[1:4:2]] == ["50.0", f"{100 * value:.1f}"]


def test_a_run_of_a_mean_uses_its_headline(install, drawn_faces):
    install(*mean_of(EMOTION, "uf1", {}, {}))
    data = [word for name in ("source", "target") for word in ("--data", f"{name}={drawn_faces}")]
    result = cli_json("run", "lab/mean", "--model", "majority", *data, "--no-audit", "--out", "r")
    parts = [part["metrics"]["uf1"]["value"] for part in result["parts"]]
    assert result["metrics"]["uf1"]["value"] == pytest.approx(np.mean(parts))


def test_parts_that_make_no_folds_of_one_run_get_no_paired_test(install, tmp_path):
    install(*mean_of(AU, "au_f1", FOLD_MEAN, {}))
    for name in ("one", "two"):
        scored(name, UNITS)
    assert "has no paired test" in refusal("compare", "one", "two")
    assert "58.3" in reported(tmp_path, "one", "two")


def test_a_part_without_the_means_headline_is_refused(install):
    install(*mean_of(EMOTION, "uar", {}, {"metrics": ("accuracy",)}))
    table = pl.DataFrame(LABELS, ["dataset", "gold", "prediction"], orient="row")
    table.with_row_index("id").write_csv("p.csv")
    assert "lab/b@2 has no value for it" in refusal("score", "lab/mean", "p.csv")


def test_overlap_is_declared_and_never_read_from_an_id(install, tmp_path):
    apart = {"id": "lab/faces-no-overlap"}
    overlapping = {"id": "lab/seen", "subjects_overlap": True, "pairs_with": apart["id"]}
    install(replace(PLAIN, **apart), replace(PLAIN, **overlapping))
    (tmp_path / "m.csv").write_text("id,gold,prediction\na,fear,fear\nb,anger,fear\n")
    marked = [
        cli_json("score", fields["id"], "m.csv", "--out", out)["overlap"]
        for out, fields in (("a", apart), ("b", overlapping))
    ]
    assert marked == [False, True]
    assert "new subjects against subjects seen" in reported(tmp_path, "a", "b")


@pytest.mark.parametrize(
    ("fields", "splits"),
    [
        ({}, False),
        ({"own_data": True}, True),
        ({"id": "custom/lab"}, False),
    ],
)
def test_own_data_is_declared_and_never_read_from_an_id(drawn_faces, fields, splits):
    def task():
        options = affectbench.DataOptions(folds=2)
        return load_task(replace(PLAIN, **fields), drawn_faces, options, trains=True)

    if splits:
        assert len(task().folds) == 2
    else:
        with pytest.raises(affectbench.InputError, match="has a fixed split"):
            task()


def test_an_older_folders_declarations_are_derived(install, tmp_path):
    domains = Domains("films", "photos")
    install(replace(PLAIN, id="lab/x-overlap", split=domains.split, domains=domains))
    before = scored("run", LABELS, "lab/x-overlap")
    file = tmp_path / "run" / "run.json"
    record = json.loads(file.read_text())
    for name in ("domains", "subjects_overlap", "pairs_with"):
        del record["protocol"][name]
    record["format"] = 1
    record["protocol"]["classes"] = record["protocol"].pop("kinds")["labels"]["classes"]
    file.write_text(json.dumps(record))
    after = cli_json("score", "lab/x-overlap", "run")
    assert after["domains"] == before["domains"] == {"source": "films", "target": "photos"}
    assert after["overlap"]


def test_clips_follow_the_declared_format(tmp_path):
    write_frames(tmp_path / "a", range(29))
    write_frames(tmp_path / "b", range(29))
    rows = "subject,filename,emotion,onset,apex,offset", "s,a,anger,0,/,28", "t,b,fear,0,2,28"
    (tmp_path / "sheet.csv").write_text("\n".join(rows))
    videos = replace(PLAIN, datasets=("custom-micro",), clips=ClipFormat(frames=8))
    task = load_task(videos, tmp_path, affectbench.DataOptions(), trains=False)
    assert [frame_numbers(record) for record in task.test] == [list(range(0, 29, 4))] * 2
    assert [number_of(record.inputs["image"].load()) for record in task.test] == [12, 12]
    assert not any(record.inputs["clip"].fallbacks() for record in task.test)
    assert "8 frames by uniform sampling, resized whole" in task.packaging
    sheet = affectbench.crops(videos, tmp_path, tmp_path / "sheet.png")
    assert [(len(one.frames), one.apex) for one in sheet.shown] == [(8, None)] * 2
    with pytest.raises(affectbench.InputError, match="not 16 by adaptive"):
        ClipFormat(sampling="adaptive")


def test_parts_on_the_same_data_say_no_more_than_one_of_them(install, drawn_faces):
    parts = [replace(EMOTION, id=f"lab/{name}") for name in "ab"]
    mean = replace(EMOTION, id="lab/mean", parts=("lab/a", "lab/b"))
    install(*parts, mean)
    for name, model in (("first", "majority"), ("second", "lbp-linear")):
        result = affectbench.run(mean, model, drawn_faces, name, limit=42, audit=False)
    whole, part = (one.metrics["accuracy"] for one in (result, result.parts[0]))
    assert whole.interval == pytest.approx(part.interval)
    compared = affectbench.compare(["first", "second"])
    whole, part = (one.pairs[0].metrics["accuracy"] for one in (compared, compared.parts[0]))
    assert whole.p_value == pytest.approx(part.p_value)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ({"arrange": lambda *_: []}, "must return Arrangement"),
        ({"headline": "nope"}, "headline of lab/plain"),
        ({"aggregation": "mean"}, "aggregation of lab/plain"),
    ],
)
def test_a_mistake_in_a_declaration_is_named(drawn_faces, tmp_path, mistake, words):
    with pytest.raises(affectbench.InputError, match=words):
        affectbench.run(replace(PLAIN, **mistake), "majority", drawn_faces, tmp_path)


def test_an_installed_kind_with_the_names_of_emotions_moves_no_other_score(install, tmp_path):
    class Shares(Values):
        name, names = "shares", BASIC_SEVEN

    scores = np.random.default_rng(0).dirichlet(np.ones(7), 90)
    gold = np.array(BASIC_SEVEN[:3])[scores[:, :3].argmax(axis=1)]
    columns = {f"p_{name}": column for name, column in zip(BASIC_SEVEN, scores.T, strict=True)}
    pl.DataFrame({"id": range(90), "gold": gold, **columns}).write_csv(tmp_path / "p.csv")
    right = int(np.sum(scores.argmax(axis=1) < 3))
    assert cli_json("score", "custom/emotion", "p.csv", "--out", "run")["correct"] == right < 60
    install(kind=Shares)
    assert cli_json("score", "custom/emotion", "p.csv")["correct"] == right
    assert cli_json("score", "custom/emotion", "run")["correct"] == right


def test_a_metric_that_needs_a_misspelt_field_is_refused():
    with pytest.raises(InputError, match="Did you mean 'confidence'"):
        replace(ECE, needs="confidense")


def test_kinds_are_declared_as_objects_and_stored_with_their_settings(install, tmp_path):
    install(replace(PLAIN, kinds=(Labels(("fear", "anger", "sadness")),)))
    rows = {"id": [1, 2], "gold": ["anger", "fear"], "prediction": ["anger", "anger"]}
    pl.DataFrame(rows).write_csv("p.csv")
    result = cli_json("score", "lab/plain", "p.csv", "--out", "run")
    assert (result["classes"], result["correct"]) == (["fear", "anger", "sadness"], 1)
    record = json.loads((tmp_path / "run" / "run.json").read_text())
    assert record["protocol"]["kinds"]["labels"]["classes"] == result["classes"]
    line = (tmp_path / "run/jobs/imported/predictions.jsonl").read_text().splitlines()[0]
    assert json.loads(line)["answers"] == {"labels": {"value": "anger"}}
