"""An option is declared once, and is then a flag, a study key and a part of the repeat command."""

import json
import shlex
from dataclasses import fields

import pytest
from command_line import cli, cli_json, refusal
from toy_models import write_subjects

import affectbench
from affectbench import DataOptions, ExecutorOptions, ModelOptions, ScoringOptions

RUN = ("run", "custom/emotion", "--model", "majority")


@pytest.mark.parametrize("group", [DataOptions, ModelOptions, ScoringOptions, ExecutorOptions])
def test_the_help_of_run_or_score_explains_every_option(group):
    shown = "".join((cli("run", "--help").stdout + cli("score", "--help").stdout).split())
    assert all("".join(field.metadata["help"].split()) in shown for field in fields(group))


@pytest.mark.parametrize("verb", ["run", "score", "export", "audit", "crops"])
def test_a_verb_that_takes_classes_takes_a_scale(verb):
    assert "--scale LOW,HIGH" in cli(verb, "--help").stdout


def test_a_verb_has_no_flag_for_what_it_would_ignore():
    assert "--partial" not in cli("run", "--help").stdout
    assert "--folds" not in cli("crops", "--help").stdout
    assert "--seeds" not in cli("predict", "--help").stdout


@pytest.mark.parametrize("scale", ["9,1", "1,1", "1", "1,2,3", "a,b", "0,inf", "nan,1", ""])
def test_a_scale_is_two_finite_numbers_in_order(scale):
    assert "--scale takes two finite numbers" in refusal(*RUN, "--scale", scale)


def test_a_scale_from_python_is_checked_and_becomes_a_pair():
    assert DataOptions(scale=[1, 9]).scale == (1.0, 9.0)
    with pytest.raises(affectbench.InputError, match="--scale takes"):
        DataOptions(scale="19")


def test_a_judges_option_needs_the_judge():
    assert "options need --judge openai:NAME" in refusal(*RUN, "--judge-repeats", 2)


def test_a_study_key_reaches_the_repeat_command_and_is_read_back(tmp_path):
    manifest, study = write_subjects(tmp_path / "data", 2), tmp_path / "study.toml"
    lines = ['benchmarks = ["custom/emotion"]', 'models = ["majority"]', 'report = "report.md"']
    study.write_text("\n".join([*lines, f"data = '{manifest}'", "folds = 2", "seeds = [0, 1]"]))
    cli("study", study, "--out", tmp_path / "out")
    [scores] = tmp_path.glob("out/*/scores.json")
    command = json.loads(scores.read_text())["command"]
    assert "--folds 2 --seeds 0,1 --out" in command
    assert cli_json(*shlex.split(command)[1:])["command"] == command
