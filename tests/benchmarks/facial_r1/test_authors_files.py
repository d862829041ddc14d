"""Facial-R1's own JSON Lines, its published figures, and telling its data sets apart."""

import facial_r1_look_alikes as look_alikes
import pytest
from command_line import cli_json, codes, refusal
from facial_r1_look_alikes import EMOTIONS_MODEL, TEXT_MODEL, UNITS_MODEL, authors_lines

import affectbench
from affectbench.benchmarks.catalog import find_benchmark, suite_members
from affectbench.benchmarks.task import load_task
from affectbench.core import registry
from affectbench.core.action_units import Units
from affectbench.core.errors import DataNotFoundError
from affectbench.core.options import DataOptions
from affectbench.suites.facial_r1 import splits as facial_r1_splits


def run(tmp_path, name, model, data):
    words = ("--model", model, "--data", data, "--out", tmp_path / "run")
    return cli_json("run", f"facial-r1/{name}", *words)


def task_of(name, data, **options):
    benchmark = find_benchmark(f"facial-r1/{name}")
    return load_task(benchmark, data, DataOptions(**options), trains=True)


@pytest.mark.parametrize(
    ("name", "dataset", "model", "headline"),
    [
        ("disfa", "DISFA", UNITS_MODEL, "au_f1"),
        ("bp4d:fold1", "BP4D", UNITS_MODEL, "au_f1"),
        ("raf-au:extended", "RAF-AU", TEXT_MODEL, "au_f1"),
        ("fer2013", "FER2013", EMOTIONS_MODEL, "accuracy"),
        ("affectnet", "AffectNet", EMOTIONS_MODEL, "accuracy"),
        ("raf-db", "RAF_DB", TEXT_MODEL, "accuracy"),
        ("faba", "FABA", TEXT_MODEL, "sege"),
        ("faba:emotion", "FABA-Instruct", TEXT_MODEL, "sege"),
        ("fea-20k", "FEA-20K", TEXT_MODEL, "rouge_l"),
    ],
)
def test_every_benchmark_runs_on_the_authors_files(tmp_path, name, dataset, model, headline):
    result = run(tmp_path, name, model, authors_lines(tmp_path / "d", dataset))
    assert (result["samples"], result["metrics"][headline]["value"]) == (7, pytest.approx(1))
    assert result["choices"]["packaging"] == "Facial-R1 JSON Lines"
    assert "count-differs" in codes(result)
    assert "other-test-set" not in codes(result)


@pytest.mark.parametrize(
    ("variant", "comparable"), [("extended", ["Facial-R1"]), ("conventional", [])]
)
def test_a_figure_is_comparable_with_its_own_file_and_units(
    tmp_path, monkeypatch, variant, comparable
):
    monkeypatch.setitem(facial_r1_splits.PAPER_COUNTS, "disfa", (7, 7))
    result = run(tmp_path, f"disfa:{variant}", UNITS_MODEL, authors_lines(tmp_path / "d", "DISFA"))
    assert [
        figure["method"] for figure in result["published"] if figure["comparable"]
    ] == comparable


def test_rows_become_records(tmp_path):
    file = authors_lines(tmp_path, "DISFA") / "test.jsonl"
    task = task_of("disfa", file, detect="viola-jones")
    [fold] = task.folds
    assert [record.id for record in fold.train] == [f"train/{k}" for k in range(7)]
    assert "Left out 1 row" in str(task.notices)
    first, second = fold.test[:2]
    assert (first.id, first.group, first.path) == ("0", "SN001", "test/SN001/0.png")
    assert (first.target.action_units, list(first.inputs)) == (Units(frozenset()), ["image"])
    assert second.inputs["question"].load() == "What does this face feel?"


def test_fea_20k_scores_each_metric_where_it_has_gold(tmp_path):
    def blend(k):
        return {"dataset": "DISFA", "labels": []} if k < 4 else {"dataset": "RAF-DB", "AUs": []}

    data = authors_lines(tmp_path / "d", "", blend)
    targets = [record.target for record in task_of("fea-20k", data).test]
    assert [target.action_units is None for target in targets] == [False] * 4 + [True] * 3
    metrics = run(tmp_path, "fea-20k", TEXT_MODEL, data)["metrics"]
    assert [metrics[key]["value"] for key in ("rouge_l", "au_f1", "accuracy")] == [1, 1, 1]


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("raf-db", {"labels": []}, "test.jsonl, row 3: 'labels' is empty"),
        ("raf-db", {"labels": ["bored"]}, "test.jsonl, row 3: the gold label 'bored'"),
        ("disfa", {"AUs": ["smile"]}, "test.jsonl, row 3: 'smile' is no list of action units"),
        ("disfa", {"id": 0}, "test.jsonl, row 3: this id is already in row 1"),
        ("fea-20k", {"description": ""}, "test.jsonl, row 3: 'description' is empty"),
    ],
)
def test_a_bad_row_is_named(tmp_path, name, change, message):
    data = authors_lines(tmp_path, name, lambda k: change if k == 2 else {})
    assert message in refusal("run", f"facial-r1/{name}", "--model", TEXT_MODEL, "--data", data)


@pytest.mark.parametrize(
    ("file", "message"),
    [("test.jsonl", "a file of bp4d, not of disfa"), ("train.jsonl", "training")],
)
def test_the_wrong_file_is_refused(tmp_path, file, message):
    words = ("--model", TEXT_MODEL, "--data", authors_lines(tmp_path, "BP4D") / file)
    assert message in refusal("run", "facial-r1/disfa", *words)


def fer2013_folders(root):
    for split, prefix in (("train", "Training"), ("test", "PrivateTest")):
        look_alikes.save(root / split / "happy" / f"{prefix}_1.jpg", look_alikes.picture(1, 48))
    look_alikes.write(root / "validation.csv", ["path,label", "test/happy/PrivateTest_1.jpg,happy"])
    return root


@pytest.mark.parametrize(
    ("write_data", "owner"),
    [
        (fer2013_folders, "fer2013"),
        (look_alikes.disfa_frames, "disfa"),
        (look_alikes.bp4d, "bp4d"),
        (look_alikes.raf_au, "raf-au"),
        (look_alikes.affectnet_csv, "affectnet"),
        (look_alikes.affectnet_npy, "affectnet"),
        (look_alikes.affectnet_folders, "affectnet"),
        (look_alikes.affectnet_yolo, "affectnet"),
        (look_alikes.faba, "faba"),
        (lambda root: authors_lines(root, "RAF-AU"), "raf-au"),
        (lambda root: authors_lines(root / "RAF_DB", ""), "raf-db"),
    ],
)
def test_only_one_reader_of_the_suite_takes_a_folder(tmp_path, write_data, owner):
    def is_taken_by(name):
        try:
            return registry.load("datasets", name).read(tmp_path, DataOptions())
        except DataNotFoundError:
            return None

    write_data(tmp_path)
    names = [member.removeprefix("facial-r1/") for member in suite_members("facial-r1")]
    assert list(filter(is_taken_by, names)) == [owner]


def test_variants_counts_and_figures_are_declared():
    shown = {name: affectbench.show(f"facial-r1/{name}") for name in ("affectnet", "bp4d", "faba")}
    assert [info.variants for info in shown.values()] == [
        ["7", "8"],
        ["conventional", "fold1", "extended"],
        ["au", "emotion"],
    ]
    assert [info.counts["test"] for info in shown.values()] == [3_500, 146_847, 325]
    assert affectbench.show("facial-r1/bp4d:fold1").counts == {"train": 100_813, "test": 46_034}
    lengths = [
        len(find_benchmark(f"facial-r1/{name}:{variant}").action_units)
        for variant in ("conventional", "extended")
        for name in ("disfa", "bp4d", "raf-au")
    ]
    assert lengths == [8, 12, 13, 12, 27, 27]
    figures = [f for name in suite_members("facial-r1") for f in find_benchmark(name).published]
    ours = sorted(figure.value for figure in figures if figure.method == "Facial-R1")
    assert ours == [0.373, 0.652, 0.674, 0.683, 0.698, 0.702, 0.731, 0.921, 6.09, 95.5]
    assert all(f.caveat for f in figures if "zero-shot" in f.method or f.metric == "judge")
