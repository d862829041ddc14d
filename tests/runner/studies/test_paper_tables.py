"""One study file gives a paper's tables, and no row is renamed by hand."""

import shutil
import tomllib

import pytest
import tomli_w
from command_line import cli, cli_json, refusal
from study_files import fits, write_learner, write_study
from tiny_torch import EXAMPLES
from toy_models import CLASSES, write_colour, write_colours, write_subjects

ON_OWN = {"benchmarks": ["custom/emotion"]}


def write_others(folder, first):
    for index, label in enumerate(CLASSES):
        write_colour(folder / label / "face.png", label, first + index)


def tables(report):
    """The rows of each table that opens a Markdown report."""
    blocks = report.read_text().partition("\n## ")[0].split("\n\n")
    found = (block.splitlines() for block in blocks if block.startswith("|"))
    return [
        [[cell.strip() for cell in line.strip("|").split("|")] for line in (header, *rows)]
        for header, _, *rows in found
    ]


def test_the_example_gives_four_tables(tmp_path):
    """As it stands, but with toys for its networks and its data."""
    text = (EXAMPLES / "paper.toml").read_text()
    assert len(text.splitlines()) <= 30
    for old, new in {
        "own_network.py:SmallCnn": "mine.py:Base",
        "own_loss.py:CentreLoss": "mine.py:Mine",
        "standard/fer2013": "custom/emotion",
        "{ pull = 0 }, { pull = 1 }": "{ shift = 1 }",
        "{ epochs = 6 }": "{}",
        "/index.csv": "",
        ', detect = "yunet"': "",
    }.items():
        assert old in text
        text = text.replace(old, new)
    file = tmp_path / "paper.toml"
    file.write_text(tomli_w.dumps(tomllib.loads(text) | {"report": "report.md"}))
    write_learner(tmp_path)
    with (tmp_path / "mine.py").open("a") as source:
        source.write("\nclass Base(Mine):\n    pass\n")
    write_colours(tmp_path / "fer2013", train=3, test=1)
    write_others(tmp_path / "london", 100)
    write_others(tmp_path / "cmu-faces", 200)

    assert "those that follow" in cli("study", file, "--dry-run").stdout
    cli("study", file)
    assert len(fits(tmp_path)) == 3 * (2 + 1 + 4)  # No test on other data has trained again.
    main, ablation, across, noise = tables(tmp_path / "runs/paper/report.md")
    assert [row[0] for row in main] == ["Model", "Base", "Mine"]
    assert [(row[0], row[1][:4]) for row in ablation[1:]] == [
        ("Mine", "100."),
        ("Mine (shift=1)", "0.0 "),
    ]
    assert across[0] == ["Model", "Trained on", "fer2013", "london", "cmu-faces"]
    assert [row[:2] for row in across[1:]] == [["Base", "fer2013"], ["Mine", "fer2013"]]
    assert all("100.0" in cell and "3 seeds" in cell for row in across[1:] for cell in row[2:])
    assert noise[0][1:] == ["0%", "10%", "30%"]
    assert [row[0] for row in noise[1:]] == ["Base", "Mine"]
    assert all("100.0" in cell for row in noise[1:] for cell in row[1:])


@pytest.fixture
def place(tmp_path):
    write_subjects(tmp_path / "data")
    write_others(tmp_path / "wild", 100)
    return tmp_path


def test_one_model_on_two_own_data_sets_is_one_row(place):
    write_others(place / "lab", 200)
    runs = [{"data": "wild"}, {"data": "lab"}, {"data": "lab"}]
    file = place / "study.toml"
    write_learner(place)
    study = ON_OWN | {"models": ["mine.py:Perfect"], "runs": runs, "report": "report.md"}
    file.write_text(tomli_w.dumps(study))
    assert len(cli_json("study", file)["results"]) == 2
    [main] = tables(place / "runs/study/report.md")
    assert [row[0] for row in main] == ["Model", "Perfect"]
    assert main[0][1:] == ["wild", "lab"]


def test_a_ready_model_is_tested_as_it_is_and_a_failure_is_passed_on(place):
    tests, models = [{"data": "wild"}], ["mine.py:Perfect", "mine.py:Mine"]
    file = write_study(place, models=models, test_on=tests)
    file.write_text(file.read_text().replace("folds = 2", 'split = "holdout"'))
    study = tomllib.loads(file.read_text())
    file.write_text(tomli_w.dumps(study | {"test_on": [{"data": "wild", "split": "all"}]}))
    (place / "raise-fit-fold01-seed0").touch()
    assert "It takes the model of" in cli("study", file, status=1).stdout
    (place / "raise-fit-fold01-seed0").unlink()
    results = cli_json("study", file)["results"]
    assert [(r["model"], r["correct"]) for r in results] == [("Perfect", 7)] * 2 + [("Mine", 7)] * 2
    shutil.rmtree(place / "wild")
    assert "wild" in refusal("study", file, "--dry-run")


def test_a_key_of_the_training_is_refused_in_a_test(place):
    file = write_study(place, test_on=[{"data": "wild", "label_noise": 0.1}])
    assert "'label_noise' is for the training" in refusal("study", file)


def test_a_dry_run_sees_that_a_cross_validated_run_has_no_model_to_test(place):
    file = write_study(place, test_on=[{"data": "wild"}])
    assert "is cross-validated" in refusal("study", file, "--dry-run")
