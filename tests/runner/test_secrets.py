"""Credentials are neither stored nor printed, and a report names no folder of the user's."""

import json
import zipfile

import polars as pl
import pytest
import tomli_w
from command_line import cli, cli_json, refusal
from toy_models import Perfect, forget_digests, write_model, write_subjects

import affectbench
from affectbench.core import secrets
from affectbench.core.secrets import hidden

SECRET = "Plant3dSecret99"
QUOTES_IT = """
from affectbench import SampleError
class Mine(Perfect):
    files = ()
    def __init__(self, fails=False, **given):
        self.given, self.fails, self.choices = given, fails, {"server": f"with {given}"}
    def fit(self, train, validation, adapt, context):
        if self.fails:
            raise RuntimeError(f"401 for {self.given}")
        context.record_history([{"with": str(self.given)}])
        context.warn("slow", f"Slow with {self.given}")
    def predict(self, samples):
        denied = SampleError("denied", f"403 for {self.given}")
        return [scores_for(s.image) if shown_number(s.image) else denied for s in samples]
    def save(self, folder): ...
    def load(self, folder): ...
"""


@pytest.fixture(autouse=True)
def _nothing_known(monkeypatch):
    monkeypatch.setattr(secrets, "_known", set())


def text_of(file):
    if file.suffix == ".parquet":
        return str(pl.read_parquet(file).rows())
    if file.suffix == ".xlsx":
        return str([zipfile.ZipFile(file).read(name) for name in zipfile.ZipFile(file).namelist()])
    return file.read_bytes().decode("latin-1")


def holding(text, folder):
    files = [file for file in folder.rglob("*") if file.is_file()]
    assert files
    return [file.name for file in files if text in text_of(file).replace("\\_", "_")]


def run_with(setting, model, data, out):
    cli("run", "custom/emotion", "--data", data, "--model", model, "--set", setting, "--out", out)


def write_reports(runs, folder):
    printed = [
        cli("report", *runs, "--out", folder / f"a.{end}").output
        for end in ("html", "md", "tex", "csv")
    ]
    return [*printed, cli("report", *runs, "--per-sample", "--out", folder / "b.xlsx").output]


@pytest.mark.parametrize(
    "setting",
    [
        f"api_key={SECRET}",
        f"hf-token={SECRET}",
        f"key={SECRET}",
        f"clientSecret={SECRET}",
        f'headers={{"Authorization": "Bearer {SECRET}"}}',
        f"url=https://me:{SECRET}@127.0.0.1/v1",
        f"url=https://127.0.0.1/v1?a=1&key={SECRET}",
        f'headers=[["Authorization", "Basic {SECRET}"]]',
        f'argv=["--password", "{SECRET}"]',
        f"line=--api-key {SECRET}",
        f'text=x {{"api_key": "{SECRET}"}}',
        f"login=sk-proj-{SECRET}",
    ],
)
def test_a_planted_secret_is_nowhere(tmp_path, setting):
    model, data, out = (
        write_model(tmp_path, QUOTES_IT),
        write_subjects(tmp_path / "data"),
        tmp_path / "out",
    )
    command = "run", "custom/emotion", "--data", data, "--model", model, "--set", setting
    printed = [
        cli(*command, "--out", out / "run").output,
        cli(*command, "--out", out / "run", "--json").output,
        cli(*command, "--set", "fails=true", "--out", out / "failed", status=1).output,
        cli("status", out / "failed").output,
        *write_reports([out / "run"], out),
    ]
    assert SECRET not in "".join(printed)
    assert holding(SECRET, out) == []
    assert "run.json" in holding("[hidden]", out)


class Client(Perfect):
    def __init__(self, api_key):
        self._k = api_key

    def fit(self, train, validation, adapt, context): ...


class Ready(Perfect):
    def __init__(self, api_key):
        self.api_key = api_key


@pytest.mark.parametrize("kind", [Client, Ready])
def test_a_constructors_argument_is_nowhere(tmp_path, kind):
    result = affectbench.run(
        "custom/emotion", kind(SECRET), write_subjects(tmp_path / "data"), tmp_path / "out"
    )
    write_reports([result.run], tmp_path / "out")
    assert SECRET not in str(result.to_json())
    assert holding(SECRET, tmp_path / "out") == []


def test_a_renewed_key_resumes_and_harmless_settings_stay(tmp_path):
    model, data = (
        write_model(tmp_path, QUOTES_IT.replace("{given}", "it")),
        write_subjects(tmp_path / "data"),
    )
    plain = {"max_tokens": 512, "state_key": "state_dict_ema", "author": "someone", "token": "cls"}
    command = ["run", "custom/emotion", "--data", data, "--model", model, "--out", tmp_path / "out"]
    command += [f"--set={key}={value}" for key, value in plain.items()]
    for key in ("first-key", "second-key"):
        cli(*command, "--set", f"api_key={key}")
    stored = json.loads((tmp_path / "out/run.json").read_text())["model"]["settings"]
    assert stored == plain | {"api_key": "[hidden]"}


def test_an_older_folders_secret_is_not_printed(tmp_path):
    model, data, run = (
        write_model(tmp_path, QUOTES_IT),
        write_subjects(tmp_path / "data"),
        tmp_path / "run",
    )
    run_with("api_key=abcdefg", model, data, run)
    forget_digests(run)
    for file in [*run.rglob("*.json"), *run.rglob("*.jsonl")]:
        file.write_text(file.read_text().replace("[hidden]", SECRET))
    assert "predictions.jsonl" in holding(SECRET, run)
    printed = [
        cli("score", "custom/emotion", run, "--json", "--out", tmp_path / "out/again").output
    ]
    printed += [
        cli("compare", run, tmp_path / "out/again").output,
        *write_reports([run], tmp_path / "out"),
    ]
    assert SECRET not in "".join(printed)
    assert holding(SECRET, tmp_path / "out") == []


def test_a_report_names_no_folder(tmp_path):
    home = tmp_path / "Jo Private"
    data = write_subjects(home / "data")
    (home / "data/fear_0.png").write_bytes(b"broken")
    (home / "data/fear_1.png").unlink()
    model = write_model(home, QUOTES_IT)
    runs = [home / name / "run" for name in "ab"]
    for run in runs:
        run_with(f"file={data}", model, data, run)
    write_reports(runs, out := tmp_path / "out")
    assert holding("Private", out) == holding(tmp_path.parent.name, out) == []
    assert "fear_0.png: " in (out / "a.html").read_text()


def test_a_studys_variants_name_no_secret_and_no_folder(tmp_path):
    write_model(tmp_path, QUOTES_IT)
    variants = [{"api_key": SECRET}, {"url": f"http://me:{SECRET}@127.0.0.1/"}]
    variants += [{"file": f"/Private/{name}/w.npy", "sizes": [1]} for name in "ab"]
    study = {"benchmarks": ["custom/emotion"], "models": ["mine.py:Mine"], "variants": variants}
    data = str(write_subjects(tmp_path / "data", 2))
    (tmp_path / "s.toml").write_text(tomli_w.dumps(study | {"data": data, "report": "r.md"}))
    assert SECRET not in cli("study", tmp_path / "s.toml").output + str([*tmp_path.rglob("*")])
    assert holding(SECRET, tmp_path / "runs") == []
    assert "r.md" not in holding("Private", tmp_path / "runs")


def test_a_model_that_saves_its_key_is_refused(tmp_path):
    saves = "def save(self, folder): (folder / 'all').write_text(str(self.given))"
    model = write_model(tmp_path, QUOTES_IT.replace("def save(self, folder): ...", saves))
    command = "run", "custom/emotion", "--data", write_subjects(tmp_path / "data"), "--model", model
    assert "save() wrote" in refusal(
        *command, "--set", f"api_key={SECRET}", "--out", tmp_path / "out"
    )
    assert holding(SECRET, tmp_path / "out") == []


def test_a_saved_model_keeps_a_null_among_its_settings(tmp_path):
    model, out = write_model(tmp_path, QUOTES_IT), tmp_path / "out"
    command = "run", "custom/emotion", "--data", write_subjects(tmp_path / "data")
    cli(*command, "--model", model, "--set", "sizes=[1, null]", "--out", out)
    saved = out / "jobs/fit-fold01-seed0/model/model.toml"
    again = cli_json(*command, "--model", saved, "--out", tmp_path / "again")
    assert again["choices"]["server"] == "with {'sizes': [1, None]}"


def test_a_short_token_under_a_longer_name_is_hidden():
    assert hidden({"user_token": "TOKSECRET88", "eos_token": "<|endoftext|>"}) == {
        "user_token": "[hidden]",
        "eos_token": "<|endoftext|>",
    }
