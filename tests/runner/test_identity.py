"""Stored answers and trainings serve only the model that made them."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tomli_w
from command_line import cli, cli_json, codes, process, refusal
from toy_models import CLASSES, Counting, Perfect, write_colours, write_model, write_subjects

import affectbench
from affectbench import InputError

REUSED = "reused-after-change"
# It learns its shift in `fit`, so that predicting stored samples again could not show a change.
LEARNER = """
class Mine(Perfect):
    files = ()
    settings = {{"kind": "toy"}}
    def __init__(self, shift=0, device="cpu"):
        self.wanted = shift
    def fit(self, train, validation, adapt, context):
        {fit}
    def predict(self, samples):
        return np.roll(super().predict(samples), self.shift, axis=1)
    def save(self, folder):
        (folder / "shift").write_text(str(self.shift))
    def load(self, folder):
        self.shift = int((folder / "shift").read_text())
"""
NETWORK = """
from torch import nn
from affectbench import ImageSpec
from affectbench.models.torch.classifier import TorchClassifier
class Mine(TorchClassifier):
    input = ImageSpec((4, 4))
    def __init__(self, width=4, dropout=0.0, **settings):
        super().__init__(**{"epochs": 1, "device": "cpu"} | settings)
        self.width, self.p = width, dropout
    def build(self, classes):
        hidden = nn.Flatten(), nn.Linear(48, self.width), nn.Dropout(self.p)
        return nn.Sequential(*hidden, nn.Linear(self.width, classes))
"""


@pytest.fixture
def data(tmp_path):
    return write_colours(tmp_path / "data", train=2, test=2)


def learner(folder, fit="self.shift = self.wanted", before="", after="", name="Mine"):
    folder.mkdir(exist_ok=True)
    return write_model(folder, f"{before}\n{LEARNER.format(fit=fit)}\n{after}", name)


def run(model, data, *more):
    return (
        "run",
        "custom/emotion",
        "--model",
        model,
        "--data",
        data,
        "--out",
        data.parent / "out",
        *more,
    )


def study(folder, **keys):
    usual = {"benchmarks": ["custom/emotion"], "models": ["mine.py:Mine"], "data": "data"}
    (folder / "study.toml").write_text(tomli_w.dumps(usual | {"report": "report.md"} | keys))
    return [result["correct"] for result in cli_json("study", folder / "study.toml")["results"]]


def as_first_release(out):
    record = json.loads((out / "run.json").read_text())
    for key in ("settings", "modules", "code"):
        record["fingerprints"].pop(key, None)
    del record["watched"]
    for parts in out.glob("jobs/*/parts.txt"):
        parts.unlink()
    (out / "run.json").write_text(json.dumps(record))


def test_variants_of_a_networks_own_argument_train_apart(data, tmp_path):
    write_model(tmp_path, NETWORK)
    study(tmp_path, variants=[{"dropout": 0.0}, {"dropout": 0.9}])
    weights = {file.read_bytes() for file in tmp_path.glob("runs/**/weights.safetensors")}
    assert len(weights) == 2
    records = [json.loads(file.read_text()) for file in tmp_path.glob("runs/*/*/run.json")]
    assert {record["model"]["settings"]["dropout"] for record in records} == {0.0, 0.9}


@pytest.mark.parametrize("old", [False, True])
def test_another_width_is_refused_and_a_default_or_device_is_not(data, tmp_path, old):
    command = run(write_model(tmp_path, NETWORK), data)
    first = cli_json(*command, "--set", "width=4")
    if old:
        as_first_release(tmp_path / "out")
    assert "the settings or arguments" in refusal(*command, "--set", "width=16")
    assert "the settings or arguments" in refusal(*command)
    again = cli_json(*command, "--set", "width=4", "--set", "device=cpu", "--set", "patience=0")
    assert again["metrics"] == first["metrics"]
    assert (REUSED in codes(again)) == old


def test_declared_settings_hide_no_given_one(data, tmp_path):
    command = run(learner(tmp_path), data)
    assert study(tmp_path, variants=[{"shift": 0}, {"shift": 1}]) == [14, 0]
    cli(*command, "--tune", "shift=0,1")
    assert "the model changed" in refusal(*command, "--tune", "shift=2,1")


def test_two_functions_of_one_file_are_two_models(data, tmp_path):
    model = learner(
        tmp_path, after="right = lambda: Mine(0)\nwrong = lambda: Mine(1)", name="right"
    )
    assert study(tmp_path, models=["mine.py:right", "mine.py:wrong"]) == [14, 0]
    cli(*run(model, data))
    other = run(model.replace(":right", ":wrong"), data)
    assert "the model changed" in refusal(*other)
    as_first_release(tmp_path / "out")
    assert "the model changed" in refusal(*other)


class Threshold(Counting):
    def __init__(self, least=0.5):
        super().__init__()
        self._least = least


class Trains(Perfect):
    files = ()

    def __init__(self, rate=0.1):
        self.config = {"step": rate}

    def fit(self, train, validation, adapt, context):
        self.config["seen"] = len(train)


@pytest.mark.parametrize("kind", [Threshold, Trains])
def test_an_objects_constructor_arguments_count(data, tmp_path, kind):
    model = kind(0.25)
    for same in (model, model, kind(0.25)):
        assert affectbench.run("custom/emotion", same, data, tmp_path / "out").correct == 14
    with pytest.raises(InputError, match="the settings or arguments"):
        affectbench.run("custom/emotion", kind(0.75), data, tmp_path / "out")


IMPORTS = {
    "at the top": ("import cfg", "self.shift = cfg.SHIFT"),
    "a constant": ("from cfg import SHIFT", "self.shift = SHIFT"),
    "inside fit": ("", "import cfg; self.shift = cfg.SHIFT"),
    "through a package": ("from parts.inner import SHIFT", "self.shift = SHIFT"),
    "by a computed name": ("cfg = __import__('gfc'[::-1])", "self.shift = cfg.SHIFT"),
}


@pytest.mark.parametrize("way", IMPORTS)
def test_an_edited_module_is_refused_and_a_new_run_uses_it(data, tmp_path, way):
    before, fit = IMPORTS[way]
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/__init__.py").touch()
    (tmp_path / "parts/inner.py").write_text("from .deeper import SHIFT")
    (tmp_path / "parts/deeper.py").write_text("from cfg import SHIFT")
    (tmp_path / "cfg.py").write_text("SHIFT = 0")
    command = run(learner(tmp_path, fit, before), data)
    assert cli_json(*command)["correct"] == 14
    (tmp_path / "unrelated.py").write_text("SHIFT = 5")
    assert REUSED not in codes(cli_json(*command))
    (tmp_path / "cfg.py").write_text("SHIFT = 1 ")
    assert "cfg.py" in refusal(*command).partition("a file that it reads: ")[2]
    assert cli_json(*command, "--out", tmp_path / "new")["correct"] == 0


@pytest.mark.parametrize("way", ["at the top", "inside fit"])
def test_each_model_of_a_study_gets_its_own_neighbour(data, tmp_path, way):
    before, fit = IMPORTS[way]
    for shift, name in enumerate("ab"):
        learner(tmp_path / name, fit, before)
        (tmp_path / name / "cfg.py").write_text(f"SHIFT = {shift}")
    runs = [{"models": [f"{name}/mine.py:Mine"], "name": name} for name in "ab"]
    assert study(tmp_path, runs=runs) == [14, 0]


def test_a_folder_from_before_modules_counted_is_tested(data, tmp_path):
    source = "import cfg\nclass Mine(Counting):"
    source += "\n    def predict(self, s): return np.roll(super().predict(s), cfg.SHIFT, axis=1)"
    command = run(write_model(tmp_path, source), data)
    (tmp_path / "cfg.py").write_text("SHIFT = 0")
    cli(*command)
    as_first_release(tmp_path / "out")
    (tmp_path / "cfg.py").write_text("SHIFT = 1")
    assert "answers differently" in refusal(*command)
    (tmp_path / "cfg.py").write_text("SHIFT = 0")
    assert cli_json(*command)["correct"] == 14
    (tmp_path / "cfg.py").write_text("SHIFT = 7")  # It is watched from now on.
    assert "cfg.py" in refusal(*command)


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize(
    "read",
    [
        "Path(self.wanted).read_text()",
        "np.loadtxt('config.json')",
        "open(Path(__file__).with_name('config.json')).read()",
    ],
)
def test_a_file_that_fit_reads_counts(data, tmp_path, monkeypatch, read, old):
    monkeypatch.chdir(tmp_path)
    (config := tmp_path / "config.json").write_text("0")
    given = ("--set", f"shift={config}") if "wanted" in read else ()
    command = run(learner(tmp_path, f"self.shift = int({read})"), data, *given)
    assert cli_json(*command)["correct"] == cli_json(*command)["correct"] == 14
    if old:
        as_first_release(tmp_path / "out")
    config.write_text("1")
    assert ("answers differently" if old else "config.json") in refusal(*command)
    config.write_text("0")
    assert cli_json(*command)["correct"] == 14


def test_files_that_a_model_or_its_tools_write_do_not_count(data, tmp_path):
    fit = (
        "self.shift = 0; here = Path(__file__).parent; (here / 'log').open('a').write('x'); "
        "(here / 'log').read_text(); import time; time.sleep(0.02); "
        "os.system(f'date +%N > {here}/made'); (here / 'made').read_text()"
    )
    command = run(learner(tmp_path, fit, "import os"), data)
    for seeds in ("0", "0,1", "0,1,2"):
        assert cli_json(*command, "--seeds", seeds)["metrics"]["accuracy"]["value"] == 1


def test_a_model_may_move_with_its_files(data, tmp_path):
    fit = "self.shift = int(Path(__file__).with_name('config.json').read_text())"
    model = learner(tmp_path / "here", fit)
    (tmp_path / "here/config.json").write_text("0")
    cli(*run(model, data))
    shutil.copytree(tmp_path / "here", tmp_path / "there")
    moved = run(model.replace("/here/", "/there/"), data)
    assert cli_json(*moved)["correct"] == 14
    (tmp_path / "there/config.json").write_text("1")
    assert "there/config.json" in refusal(*moved)


CELL = LEARNER.format(fit="self.shift = {shift}").replace('{"kind": "toy"}', "dict()")


def in_a_notebook(source):
    names = {"__name__": "__main__", "Perfect": Perfect, "np": np}
    exec(compile(source, "<ipython-input-1>", "exec"), names)
    return names


@pytest.mark.parametrize(
    ("before", "shift", "named"),
    [
        ("", "{}", "Mine.fit"),
        ("K = {}", "K", "K"),
        ("shift = {}", "shift", "shift"),
        ("def k(): return {}", "k()", "k"),
        ("class C: pass\nc = C(); c.k = {}", "c.k", "c"),
        ("from functools import partial\np = partial(int, {})", "p()", "p"),
        ("import sklearn.svm\nS = sklearn.svm.SVC(degree={})", "S.degree", "S"),
        (
            "import functools\nclass C:\n @functools.cached_property\n def k(s): return {}",
            "C().k",
            "C.k.*",
        ),
    ],
)
def test_a_notebooks_code_and_variables_count(data, tmp_path, before, shift, named):
    def correct(value):
        source = f"{before}\n{CELL.format(shift=shift)}".format(value)
        model = in_a_notebook(source)["Mine"]
        return affectbench.run("custom/emotion", model, data, tmp_path / "out").correct

    assert correct(0) == correct(0) == 14
    with pytest.raises(InputError, match=f"that it reads: ({named})\\)"):
        correct(1)


def test_a_scripts_fit_counts_and_its_other_lines_do_not(data, tmp_path):
    def script(shift, more=""):
        last = f"affectbench.run('custom/emotion', Mine, {str(data)!r}, {str(tmp_path / 'out')!r})"
        learner(tmp_path, f"self.shift = {shift}", "import affectbench", f"{more}\n{last}")
        return subprocess.run(
            [sys.executable, tmp_path / "mine.py"], capture_output=True, text=True
        )

    assert script(0).returncode == script(0, "print('Now plot it.')").returncode == 0
    assert "that it reads: Mine.fit)" in script(1).stderr


def test_a_bare_function_counts_beyond_the_samples_that_are_asked_again(tmp_path):
    data = write_colours(tmp_path / "data", test=30)
    source = (
        "def f(batch): return [(round(x[0, 0, 0] * 8.5) + (x[1, 0, 0] > {})) % 7 for x in batch]"
    )

    def correct(limit):
        function = in_a_notebook(source.format(limit))["f"]
        described = {"classes": CLASSES, "input": affectbench.ImageSpec((4, 4))}
        return affectbench.run(
            "custom/emotion", function, data, tmp_path / "out", **described
        ).correct

    assert correct(1) == correct(1) == 210
    with pytest.raises(InputError, match="that it reads: f"):
        correct(0.818)


def test_a_file_that_a_transform_reads_counts(data, tmp_path):
    (gain := tmp_path / "gain.txt").write_text("1")
    source = f"def t(image): return np.asarray(image)[:1, :1] * int(open({str(gain)!r}).read())"
    names = in_a_notebook(f"{source}\ndef f(batch): return ['fear'] * len(batch)")
    given = "custom/emotion", names["f"], data, tmp_path / "out"
    affectbench.run(*given, classes=CLASSES, input=names["t"])
    gain.write_text("2")
    with pytest.raises(InputError, match=r"gain\.txt"):
        affectbench.run(*given, classes=CLASSES, input=names["t"])


@pytest.mark.parametrize("edited", ["mine.py", "layers.py"])
def test_a_saved_network_is_refused_once_its_code_is_edited(data, tmp_path, edited):
    (tmp_path / "layers.py").write_text("from torch.nn import Dropout as Middle")
    source = NETWORK.replace("nn.Dropout(self.p)", "__import__('layers').Middle()")
    cli(*run(write_model(tmp_path, source), data))
    [saved] = tmp_path.glob("out/jobs/*/model/model.toml")
    command = (
        "predict",
        data / "test/fear",
        "--model",
        saved,
        "--detect",
        "none",
        "--out",
        tmp_path / "p",
    )
    cli(*command)
    code = (tmp_path / edited).read_text()
    (tmp_path / edited).write_text(
        code.replace("Dropout as", "ReLU as").replace("Flatten()", "Flatten(1)")
    )
    assert f"{edited} has changed since" in refusal(*command)


HIDING_PLACES = """
import threading
SEEN = dict()
def cache():
    if not hasattr(cache, "kept"):
        cache.kept = dict()
    return cache.kept
class Held:
    def __init__(self):
        self.seen, self.lock = dict(), threading.Lock()
HELD = Held()
"""
REMEMBERS = """
class Mine:
    classes = CLASSES
    files = ()
    {attribute}
    def fit(self, train, validation, adapt, context):
        {imports}
        {memory}.update({{shown_number(s.image): s.label for s in [*train, *validation]}})
    def predict(self, samples):
        {imports}
        return [{memory}.get(shown_number(s.image), "fear") for s in samples]
"""


@pytest.mark.parametrize("more", [(), ("--perturb", "blur:1-2")])
@pytest.mark.parametrize("imports", ["pass", "import store"])
def test_a_modules_state_does_not_reach_the_next_fold(tmp_path, imports, more):
    (tmp_path / "store.py").write_text("SEEN = {}")
    source = REMEMBERS.format(attribute="", imports=imports, memory="store.SEEN")
    model = write_model(tmp_path, ("import store" if imports == "pass" else "") + source)
    result = cli_json(*run(model, write_subjects(tmp_path / "data"), "--detect", "none", *more))
    assert [part["correct"] for part in result["parts"] or [result]] in ([4], [4, 4, 4])


@pytest.mark.parametrize(
    ("attribute", "memory"),
    [("", "SEEN"), ("seen = dict()", "self.seen"), ("", "cache()"), ("", "HELD.seen")],
)
def test_a_notebooks_state_reaches_no_other_fold_or_run(tmp_path, attribute, memory):
    source = REMEMBERS.format(attribute=attribute, imports="pass", memory=memory)
    names = in_a_notebook(f"from toy_models import *\n{HIDING_PLACES}\n{source}")
    data = write_subjects(tmp_path / "data")
    for _ in range(2):
        assert affectbench.run("custom/emotion", names["Mine"], data, False).correct == 4
    assert names["SEEN"] == {}


def test_two_threads_each_get_their_own_config(data, tmp_path):
    fit = "import time; time.sleep(0.3); import config; self.shift = config.SHIFT"
    models = [learner(tmp_path / name, fit) for name in "ab"]
    for shift, name in enumerate("ab"):
        (tmp_path / name / "config.py").write_text(f"SHIFT = {shift}")
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(
            lambda model: affectbench.run("custom/emotion", model, data, False), models
        )
    assert [result.correct for result in results] == [14, 0]


def test_a_ready_network_that_lists_no_files_is_tested(data, tmp_path):
    ready = """
class Ready(Mine):
    pretrained = True
    def __init__(self):
        super().__init__()
        import os, torch
        torch.manual_seed(int(os.popen(f"cat {Path(__file__).parent}/weights").read()))
        self.use(self.build(7), CLASSES)
"""
    command = run(write_model(tmp_path, NETWORK + ready, "Ready"), data)
    (tmp_path / "weights").write_text("1")
    assert cli_json(*command) == cli_json(*command)
    (tmp_path / "weights").write_text("2")  # Another program reads it, which can't be watched.
    assert "answers differently" in refusal(*command)


def test_a_change_in_a_built_in_models_code_is_noticed(data, tmp_path):
    package = tmp_path / "next" / "affectbench"
    shutil.copytree(Path(affectbench.__file__).parent, package)
    source, command = package / "models/majority.py", run("majority", data, "--json")
    path = os.pathsep.join([str(package.parent), *sys.path])
    code, environment = source.read_text(), os.environ | {"PYTHONPATH": path}
    cli(*command)
    source.write_text(code.replace("[self.answer] * len", "['fear'] * len"))
    refused = process(*command, env=environment)
    assert (refused.returncode, "answers differently" in refused.stderr) == (2, True)
    source.write_text(code + "# An edit that moves no answer.\n")
    assert REUSED in codes(json.loads(process(*command, env=environment).stdout))


def test_targets_trained_under_other_settings_have_no_mean(data, tmp_path):
    from affectbench.benchmarks.means import method_of

    model = learner(tmp_path)
    results = [
        affectbench.run(
            "custom/emotion",
            model,
            data,
            tmp_path / f"out{number}",
            model_options=affectbench.ModelOptions({"shift": shift}),
        )
        for number, shift in enumerate((0, 0, 1))
    ]
    assert method_of(results[0]) == method_of(results[1]) != method_of(results[2])


WANDERER = """
import os
HERE = Path(__file__).parent
{at_import}
class Mine(Perfect):
    {declared}
    def predict(self, samples):
        {in_predict}
        assert Path("weights.txt").read_text() == "mine"
        return super().predict(samples)
"""


@pytest.mark.parametrize(
    "parts",
    [
        {"at_import": "os.chdir(HERE)", "declared": "files = ['weights.txt']", "in_predict": ""},
        {"at_import": "", "declared": "batch_size = 1", "in_predict": "os.chdir(HERE)"},
    ],
)
def test_a_model_may_change_the_working_folder(data, tmp_path, monkeypatch, parts):
    (home := tmp_path / "model").mkdir()
    (home / "weights.txt").write_text("mine")
    write_model(home, WANDERER.format(**parts))
    monkeypatch.chdir(tmp_path)
    model = ("--model", "model/mine.py:Mine")
    for _ in range(2):
        result = cli_json("run", "custom/emotion", *model, "--data", "data", "--out", "out")
        assert (result["correct"], result["run"]) == (14, "out")
    assert study(tmp_path, models=["model/mine.py:Mine"]) == [14]
    rows = cli_json("predict", "data/test/fear", *model, "--detect", "none")["rows"]
    assert [row["prediction"] for row in rows] == ["fear", "fear"]
    assert Path.cwd() == tmp_path
    assert sorted(file.name for file in home.iterdir()) == ["mine.py", "weights.txt"]


def test_a_model_may_change_the_working_folder_while_it_trains(data, tmp_path, monkeypatch):
    learner(tmp_path / "model", "os.chdir('..'); self.shift = 0", "import os; os.chdir('model')")
    monkeypatch.chdir(tmp_path)
    common = ("run", "custom/emotion", "--data", "data", "--out")
    assert (
        cli_json(*common, "a", "--model", "model/mine.py:Mine", "--seeds", "0,1")["samples"] == 14
    )
    trained = "a/jobs/fit-fold01-seed1/model/model.toml"
    assert cli_json(*common, "b", "--model", trained)["correct"] == 14


def test_a_settings_file_counts_when_the_model_lists_no_files(tmp_path, data):
    source = """
class Mine(Perfect):
    files = ()
    def __init__(self, config):
        self.shift = int(open(config).read())
    def predict(self, samples):
        return np.roll(super().predict(samples), self.shift, axis=1)
"""
    config = tmp_path / "shift.json"
    command = run(write_model(tmp_path, source, "Mine"), data, "--set", f"config={config}")
    config.write_text("0")
    cli(*command)
    config.write_text("1")
    assert "shift.json" in refusal(*command)


def test_a_module_that_fit_finds_in_a_subfolder_counts(tmp_path, data):
    (tmp_path / "lib").mkdir()
    helper = tmp_path / "lib" / "tucked_away.py"
    fit = f"import sys; sys.path.insert(0, {str(helper.parent)!r})"
    fit += "; import tucked_away; self.shift = tucked_away.K"
    command = run(learner(tmp_path, fit), data)
    helper.write_text("K = 0")
    assert process(*command).returncode == 0
    helper.write_text("K = 1")
    assert "tucked_away.py" in process(*command).stderr


@pytest.mark.parametrize("way", ["link", "folder", "archive"])
def test_a_file_that_fit_finds_in_a_roundabout_way_counts(data, tmp_path, monkeypatch, way):
    def arrange(shift):
        (file := tmp_path / "conf" / f"{shift}.json").write_text(str(shift))
        (tmp_path / "latest").unlink(missing_ok=True)
        (tmp_path / "latest").symlink_to(file)
        with zipfile.ZipFile(tmp_path / "lib.zip", "w") as archive:
            archive.writestr("zipped.py", f"K = {shift}")

    reads = {
        "link": "int(Path('latest').resolve().read_text())",
        "folder": "max(int(file.read_text()) for file in Path('conf').glob('*.json'))",
        "archive": "sys.path.append(str(Path('lib.zip').absolute())) or __import__('zipped').K",
    }
    monkeypatch.chdir(tmp_path)
    (tmp_path / "conf").mkdir()
    command = run(learner(tmp_path, f"self.shift = {reads[way]}"), data)
    arrange(0)
    assert cli_json(*command)["correct"] == cli_json(*command)["correct"] == 14
    arrange(1)
    assert "the model changed" in refusal(*command)
