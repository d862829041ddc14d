import inspect
import json
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import get_args, get_origin

import pytest
import typer
from command_line import cli, cli_json, codes, refusal
from PIL import Image
from skimage.data import astronaut
from toy_models import CLASSES, write_colour, write_model, write_onnx, write_subjects

import affectbench
from affectbench.cli import app
from affectbench.synthetic import write_faces

VERBS = typer.main.get_command(app).commands


@pytest.mark.parametrize("verb", VERBS)
def test_each_verb_has_json_and_an_example_that_parses(verb):
    text = cli(verb, "--help").stdout
    assert "--json" in text
    example = shlex.split(text.partition("Example:")[2].strip().splitlines()[0])
    assert example[:2] == ["affectbench", verb]
    VERBS[verb].make_context(verb, example[2:])


def modules_after(*commands):
    script = (
        "import json, sys\nfrom affectbench.cli import app\n"
        "for words in json.loads(sys.argv[1]): assert not app(words, standalone_mode=False)\n"
        "print(); print(*sys.modules)"
    )
    command = [sys.executable, "-c", script, json.dumps(commands, default=str)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return set(done.stdout.splitlines()[-1].split())


def test_help_imports_no_numerics():
    modules = modules_after(["--help"], *([verb, "--help"] for verb in VERBS))
    assert not modules & {"numpy", "polars", "PIL", "scipy", "onnxruntime"}


def test_the_core_imports_no_torch(tmp_path):
    manifest, out = write_subjects(tmp_path / "data", 2), tmp_path / "out"
    given = ["custom/emotion", "--data", manifest]
    modules = modules_after(
        ["list"],
        ["run", *given, "--model", "lbp-linear", "--out", out],
        ["run", *given, "--model", write_onnx(tmp_path), "--out", tmp_path / "onnx"],
        ["score", "custom/emotion", out],
        ["audit", *given],
        ["export", *given, "--out", tmp_path / "exported"],
    )
    assert "onnxruntime" in modules
    assert not modules & {"torch", "matplotlib", "jinja2"}


def test_the_demo_trains_says_that_it_is_synthetic_and_names_next_commands(tmp_path, monkeypatch):
    text = cli("demo", "--out", tmp_path).stdout
    assert "synthetic" in text
    monkeypatch.chdir(tmp_path)
    Image.fromarray(astronaut()).save("photo.jpg")
    show, predict = (line for line in text.splitlines() if line.startswith("  affectbench "))
    cli(*shlex.split(show)[1:])
    assert "happiness" in cli(*shlex.split(predict)[1:]).stdout.splitlines()[1]
    learned, floor = cli_json("demo", "--out", tmp_path)["results"]
    assert learned["synthetic"]
    assert learned["correct"] > 3 * floor["correct"]


def test_every_listed_benchmark_is_shown():
    listed = cli_json("list")
    assert {"gimefive/fer2013", "custom/emotion"} <= {entry["id"] for entry in listed}
    for entry in listed:
        assert entry["id"] in cli("list").stdout
        assert cli_json("show", entry["id"]) == entry
        assert "Layout" in cli("show", entry["id"]).stdout


def test_a_misspelt_benchmark_gets_a_suggestion():
    assert "gimefive/fer2013" in refusal("show", "gimefive/fer2031")


def test_the_recorded_command_repeats_the_run(tmp_path):
    source = """
    class Mine(Perfect):
        def __init__(self, **given):
            assert given == {"a": "5", "b": 5, "c": "True", "d": [1, "x y"], "e": "it's", "f": None}
        def fit(self, train, validation, adapt, context):
            pass
    """
    settings = {"a": "5", "b": 5, "c": "True", "d": [1, "x y"], "e": "it's", "f": None}
    first = affectbench.run(
        "custom/emotion",
        write_model(tmp_path, source),
        write_subjects(tmp_path / "my data"),
        tmp_path / "my run",
        limit=20,
        audit=False,
        data_options=affectbench.DataOptions(columns={"group": "subject"}, folds=2, split_seed=4),
        model_options=affectbench.ModelOptions(settings, True, range(2), "last", 3, 2),
        scoring=affectbench.ScoringOptions("wrong", "zero", "fold-mean", ("mood",)),
    )
    shutil.rmtree(tmp_path / "my run")
    again, timed = cli_json(*shlex.split(first.command)[1:]), {"cost": None}
    assert again | timed == json.loads(json.dumps(first.to_json())) | timed


@pytest.fixture
def small_fer2013(tmp_path):
    for number, label in enumerate(CLASSES):
        for name in ("train/{}/Training_1{}", "test/{}/PublicTest_2{}", "test/{}/PrivateTest_3{}"):
            file = tmp_path / "data/fer2013" / f"{name.format(label, number)}.png"
            write_colour(file, label, number + int(name[-3]) * 10, (48, 48))
    return tmp_path / "data"


def test_a_suite_runs_the_members_whose_data_is_present(small_fer2013, tmp_path, monkeypatch):
    monkeypatch.setenv("AFFECTBENCH_DATA", str(small_fer2013))
    members = ["gimefive/fer2013", "custom/emotion", "facial-r1/fer2013"]
    monkeypatch.setattr("affectbench.runner.spec.suite_members", lambda _: members)
    model = write_model(tmp_path, "Mine = Perfect")
    result = cli_json("run", "some", "--model", model, "--out", tmp_path / "out")
    assert [(part["samples"], part["correct"]) for part in result["parts"]] == [(12, 12), (7, 7)]
    assert "data-absent" in codes(result)
    assert len(list(tmp_path.glob("out/*/scores.json"))) == 2


def test_a_suites_name_stands_for_its_benchmarks(small_fer2013, tmp_path):
    command = ("run", "gimefive", "--model", "majority", "--out", tmp_path / "out")
    assert "No benchmark of gimefive has its data" in refusal(*command)
    assert "gimefive/fer2013@1" in cli(*command, "--data", small_fer2013).stdout


def test_the_package_exports_its_version_and_what_each_verb_returns():
    assert cli("--version").stdout == f"affectbench {affectbench.__version__}\n"
    public = [getattr(affectbench, name) for name in affectbench.__all__]
    for verb in filter(inspect.isfunction, public):
        returned = verb.__annotations__["return"]
        for kind in get_args(returned) or [returned]:
            assert kind in (*public, Path, None) or get_origin(kind) is Callable, verb.__name__


def test_a_score_is_short_and_names_the_users_data(tmp_path):
    write_faces(tmp_path / "lab", subjects=4, takes=1)
    words = "run", "custom/emotion", "--data", tmp_path / "lab", "--model", "majority"
    words += "--out", tmp_path / "run"
    short, long = cli(*words).stdout, cli(*words, "--verbose").stdout
    assert short.startswith("majority on lab (custom/emotion@")
    assert len(short.splitlines()) <= 24
    assert ("packaging" in short, "packaging" in long, "Recall" in long) == (False, True, True)


def test_help_groups_the_flags_by_purpose():
    sections = re.split(r"(?m)^(\S.*):$", cli("run", "--help").stdout)
    flags = dict(zip(sections[1::2], sections[2::2], strict=True))
    assert "--subjects" in flags["Splitting the data"]
    assert "--base-url" in flags["Language models"]
    assert max(text.count("\n  --") for text in flags.values()) <= 12
