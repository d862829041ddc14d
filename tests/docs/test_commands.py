"""The manual's commands and Python blocks: all are parsed, and each page's are run in order."""

import os
import re
import socket
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest
from command_line import cli
from doc_pages import PAGES, ROOT, Step, steps
from doc_scenes import SCENES, Scene
from mock_server import judging, serving
from typer.main import get_command

from affectbench import DataOptions, ExecutorOptions, JudgeOptions, ModelOptions, ScoringOptions
from affectbench.benchmarks.catalog import find_benchmark, suite_members
from affectbench.cli import app, flags
from affectbench.core import registry
from affectbench.models.named import named_model_files

VERBS = get_command(app).commands
NEEDS_OUTSIDE = re.compile(r"(^|=)(hf:|timm:|zero-shot:|camera\b|slurm$)|=openai:")
TUTORIAL = "tutorial.md"
ANY_RUN = "affectbench run custom/emotion --model majority"
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]


def is_ours(step):
    return step.words[:1] == ["affectbench"]


def is_file(step):
    return step.language in ("toml", "csv")


def needs_scene(page):
    return any(is_ours(s) or is_file(s) or s.language == "python" for s in steps(page))


def parsed(step):
    _, verb, *words = step.words
    return VERBS[verb].make_context(verb, words).params


def check_our_command(step):
    given = parsed(step)
    if name := given.get("benchmark"):
        assert suite_members(name) or find_benchmark(name)
    if (model := given.get("model")) and not re.search(r"^runs/|\.toml$|\.py:", model):
        prefix, colon, _ = model.partition(":")
        built_in = [*registry.names("models"), *named_model_files()]
        assert prefix in (registry.names("adapters") if colon else built_in)
    flags.data_paths(given.get("data"))
    for group in (DataOptions, ModelOptions, ScoringOptions, JudgeOptions, ExecutorOptions):
        flags.read_group(group, given)


def check_other_command(program, first="", *rest):
    """What it names in the repository is there."""
    if program == "pip":
        path, _, extras = rest[-1].rstrip("]").partition("[")
        assert (ROOT / path / "pyproject.toml").is_file()
        assert set(filter(None, extras.split(","))) <= EXTRAS.keys()
    elif program == "make":
        assert f"\n{first}:" in (ROOT / "Makefile").read_text()
    elif program == "python":
        assert (ROOT / first).is_file()
    else:
        assert (program, first) == ("transformers", "serve")


@pytest.mark.parametrize("name", PAGES)
def test_every_command_and_block_parses(name):
    for step in steps(PAGES[name]):
        print(step.where, step.text)
        if is_ours(step):
            check_our_command(step)
        elif step.language == "sh" and step.text.startswith("--"):
            check_our_command(replace(step, text=f"{ANY_RUN} {step.text}"))
        elif step.language == "sh":
            check_other_command(*step.words)
        elif step.language == "python":
            compile(step.text, step.where, "exec")
        elif step.language == "toml":
            tomllib.loads(step.text)


@pytest.mark.parametrize("name", sorted(PAGES.keys() | SCENES.keys()))
def test_each_page_is_provided_for(name):
    page, scene = PAGES[name], SCENES.get(name, Scene())
    assert needs_scene(page) == (name in SCENES), "See tests/doc_scenes.py."
    found = list(steps(page))
    words = {word for step in filter(is_ours, found) for word in step.words}
    assert set(filter(NEEDS_OUTSIDE.search, words)) <= set(scene.outside) <= words
    assert [step.where for step in found if is_file(step) and not saved_as(step, scene)] == []
    assert {saved_as(step, scene) for step in found} >= set(scene.shown.values())
    assert all(any(text in step.text for step in found) for text in scene.instead)


def saved_as(step, scene):
    return next((name for start, name in scene.shown.items() if step.text.startswith(start)), None)


def shrunk(words, model):
    """A network trains for one epoch in each of its stages."""
    trainable = registry.load("models", model) if model in registry.names("models") else None
    if not (hasattr(trainable, "recipe") or model.startswith("examples/own_")):
        return words
    staged = model in ("agra", "cada", "detn", "ecan") and not any("start=" in w for w in words)
    words = [re.sub(r"^(\w*epochs)=\d+$", r"\1=1", word) for word in words]
    for setting in ("epochs=1", *["source_epochs=1"] * staged):
        words += [] if setting in words else ["--set", setting]
    return words


def run_command(step, url):
    given = parsed(step)
    words = [re.sub(r"^~(?=/)", str(Path.home()), word) for word in step.words[1:]]
    # Of an option that is given twice, the last counts.
    if (given.get("model") or "").startswith("openai:"):
        words += ["--base-url", url]
    if given.get("judge"):
        words += ["--judge-base-url", url]
    cli(*(shrunk(words, given["model"]) if words[0] == "run" else words))


@pytest.fixture
def server(monkeypatch):
    """The mock, which is then all that this process can reach."""
    connect, look_up, judge = socket.socket.connect, socket.getaddrinfo, judging({})

    def answer(request):
        is_judged = isinstance(request.body["messages"][-1]["content"], str)
        return judge(request) if is_judged else "happiness"

    def look_up_only_the_mock(host, port, *more, **options):
        assert (host, port) == mock.server_address
        return look_up(host, port, *more, **options)

    def connect_only_to_the_mock(self, address):
        assert address == mock.server_address
        return connect(self, address)

    with serving(answer) as mock:
        for name in [n for n in os.environ if n.startswith("OPENAI_") or n.endswith("_API_KEY")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(socket, "getaddrinfo", look_up_only_the_mock)
        monkeypatch.setattr(socket.socket, "connect", connect_only_to_the_mock)
        yield mock


def run_page(name, server, tmp_path, monkeypatch, models=None):
    scene, names = SCENES[name], dict(SCENES[name].names)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    for variable in ("HOME", "XDG_CACHE_HOME", "AFFECTBENCH_CACHE"):
        monkeypatch.setenv(variable, str(tmp_path / variable.lower()))
    if models:
        cli("fetch", "yunet", "--from", models)
    for path, write in scene.files.items():
        write(Path(path).expanduser())
    for step in [*steps(PAGES[name]), *(Step("then", "sh", text) for text in scene.then)]:
        print(step.where, step.text)
        for text, smaller in scene.instead.items():
            step = replace(step, text=step.text.replace(text, smaller))
        if path := saved_as(step, scene):
            Path(path).parent.mkdir(exist_ok=True)
            Path(path).write_text(step.text, encoding="utf-8")
        if step.language == "python":
            exec(compile(step.text, step.where, "exec"), names)
        elif is_ours(step) and not set(step.words) & set(scene.outside):
            assert not any(map(NEEDS_OUTSIDE.search, step.words))
            run_command(step, server.url)


def test_the_tutorial_runs(server, tmp_path, monkeypatch):
    run_page(TUTORIAL, server, tmp_path, monkeypatch)
    assert "NearestMean" in (tmp_path / "report.html").read_text(encoding="utf-8")
    [excerpt] = (step.text for step in steps(PAGES[TUTORIAL]) if step.language == "text")
    assert (tmp_path / "affectbench-demo/faces/manifest.csv").read_text().startswith(excerpt)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in SCENES if name != TUTORIAL])
def test_each_page_runs(name, mediapipe_models, real_data, server, tmp_path, monkeypatch):
    run_page(name, server, tmp_path, monkeypatch, real_data / "models")
