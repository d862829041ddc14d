"""Training through the command line, on drawn faces."""

import json
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
from command_line import cli, cli_json, refusal
from look_alikes import kaggle_folders
from tiny_torch import FIT, history, model_file, same_weights, stored_scores, training

from affectbench.synthetic import write_faces
from affectbench.training import feeds

# Checkpoints after every step, and dies without any clean-up at the start of one.
KILLED_RUN = """
import os, signal, sys
from affectbench.cli import main
from affectbench.training import loop, supervised
loop.SECONDS_BETWEEN_CHECKPOINTS = 0
update = supervised.Supervised.update
def dying(self, batch, progress):
    if progress > 0.5:
        os.kill(os.getpid(), signal.SIGKILL)
    return update(self, batch, progress)
supervised.Supervised.update = dying
main()
"""


def evaluation(model, manifest, out, *more):
    return ["run", "custom/emotion", "--model", model, "--data", manifest, "--out", out, *more]


@pytest.fixture(scope="module")
def split_faces(drawn_faces, tmp_path_factory):
    """The drawn faces at another size, with subjects 1 to 3 as a given test split."""
    folder = write_faces(tmp_path_factory.mktemp("split") / "faces", 10, 2, size=50).parent
    header, *rows = drawn_faces.read_text().splitlines()
    rows = [f"{row},{'test' if row[:3] <= 's03' else 'train'}" for row in rows]
    (folder / "manifest.csv").write_text("\n".join([f"{header},split", *rows]))
    return folder / "manifest.csv"


def test_a_network_learns_and_the_run_records_its_recipe(trained_cnn):
    result, record = (
        json.loads((trained_cnn / n).read_text()) for n in ("scores.json", "run.json")
    )
    assert result["metrics"]["accuracy"]["value"] > 0.5
    assert result["choices"]["precision"] == "fp32"
    assert record["model"]["settings"].items() >= {"epochs": 25, "learning_rate": 0.003}.items()
    rows = history(trained_cnn)
    assert [row["epoch"] for row in rows] == list(range(1, 26))
    assert [row["score"] for row in rows if row["selected"]] == [max(row["score"] for row in rows)]
    # Of eight training subjects with 14 pictures each, one whole subject validates.
    fit = json.loads((trained_cnn / FIT / "fit.json").read_text())
    assert (fit["train"], fit["validation"]) == (98, 14)


def test_the_report_shows_the_learning_curves(trained_cnn, tmp_path):
    cli("report", trained_cnn, "--out", tmp_path / "report.html")
    assert "Learning curve" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    "optimizer",
    ["sgd", *(pytest.param(name, marks=pytest.mark.slow) for name in ("muon", "adamw"))],
)
def test_training_killed_inside_an_epoch_resumes_to_the_same_weights(
    drawn_faces, tmp_path, optimizer
):
    settings = {"epochs": 3, "batch_size": 16, "optimizer": optimizer, "warp": 1, "erase": 0.5}
    clean, killed = tmp_path / "clean", tmp_path / "killed"
    cli(*training(drawn_faces, clean, "--select", "last", **settings))
    words = list(map(str, training(drawn_faces, killed, "--select", "last", **settings)))
    died = subprocess.run([sys.executable, "-c", KILLED_RUN, *words], check=False)
    assert died.returncode == -signal.SIGKILL
    assert "Resuming training at epoch 2, step 5" in cli(*words).stderr
    assert same_weights(clean, killed)
    assert stored_scores(clean) == stored_scores(killed)


def test_scrambled_test_labels_change_no_weight_unless_the_oracle_chooses(split_faces, tmp_path):
    header, *rows = (line.split(",") for line in split_faces.read_text().splitlines())
    tested = [row for row in rows if row[-1] == "test"]
    # Every label is made wrong. After a mere shuffle, the best epoch can be the same by chance.
    classes = sorted({row[1] for row in tested})
    for row in tested:
        row[1] = classes[classes.index(row[1]) - 1]
    scrambled = split_faces.with_name("scrambled.csv")
    scrambled.write_text("\n".join(map(",".join, [header, *rows])))
    for rule in ("validation", "oracle"):
        for manifest in (split_faces, scrambled):
            more = ("--split", "given", "--select", rule)
            result = cli_json(
                *training(manifest, tmp_path / rule / manifest.stem, *more, epochs=12)
            )
            assert result["oracle"] == (rule == "oracle")
        unchanged = same_weights(tmp_path / rule / "manifest", tmp_path / rule / "scrambled")
        assert unchanged == (rule == "validation")


def test_seeds_differ_and_a_set_too_large_for_memory_trains_alike(
    drawn_faces, tmp_path, monkeypatch
):
    result = cli_json(*training(drawn_faces, tmp_path / "kept", "--seeds", "0,1", epochs=2))
    assert result["metrics"]["map"]["seed_sd"] > 0
    monkeypatch.setattr(feeds.Feed, "bytes_kept", 0)
    cli(*training(drawn_faces, tmp_path / "streamed", epochs=2))
    assert same_weights(tmp_path / "kept", tmp_path / "streamed")


@pytest.mark.parametrize(
    "setting",
    [
        {"class_weights": "balanced"},
        pytest.param({"training_precision": "bf16"}, marks=pytest.mark.slow),
    ],
)
def test_compact_trains_under_each_kind_of_setting(drawn_faces, tmp_path, setting):
    cli(
        *training(
            drawn_faces, tmp_path / "run", model="compact", epochs=2, batch_size=49, **setting
        )
    )
    first, second = (row["train_loss"] for row in history(tmp_path / "run"))
    assert second < first


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"epoch": 2}, "Did you mean 'epochs'"),
        ({"epochs": 0}, "epochs=0: Input should be greater than 0"),
        ({"optimizer": "sgd", "learning_rate": 1e30}, "The loss became nan"),
    ],
)
def test_a_bad_setting_is_named(drawn_faces, tmp_path, setting, message):
    assert message in refusal(*training(drawn_faces, tmp_path / "run", **setting))


def test_an_absent_device_is_named(drawn_faces, tmp_path):
    words = evaluation("compact", drawn_faces, tmp_path / "run", "--set", "device=cuda:99")
    assert "no device 'cuda:99'" in refusal(*words)


def test_a_changed_recipe_is_not_resumed(drawn_faces, tmp_path):
    cli(*training(drawn_faces, tmp_path / "run", epochs=1))
    assert "the model changed" in refusal(*training(drawn_faces, tmp_path / "run", epochs=2))


def test_the_saved_model_repeats_its_run_at_any_batch_size(trained_cnn, drawn_faces, tmp_path):
    more = ("--split", "holdout", "--batch-size", "3")
    result = cli_json(*evaluation(model_file(trained_cnn), drawn_faces, tmp_path / "again", *more))
    np.testing.assert_allclose(
        stored_scores(tmp_path / "again"), stored_scores(trained_cnn), atol=1e-5
    )
    assert not result["partial"]


def test_the_saved_model_is_fine_tuned_to_other_classes(trained_cnn, tmp_path):
    manifest = write_faces(tmp_path / "other", subjects=5, takes=1, size=50)
    rows = manifest.read_text().splitlines()
    manifest.write_text("\n".join(r for r in rows if "gold" in r or "happ" in r or "sadn" in r))
    words = training(manifest, tmp_path / "run", "--train", model=model_file(trained_cnn), epochs=1)
    result = cli_json(*words)
    assert (result["classes"], result["correct"]) == (["happiness", "sadness"], 2)


@pytest.mark.parametrize("precision", ["bf16", "int8"])
def test_reduced_precision_is_recorded_and_close(trained_cnn, split_faces, tmp_path, precision):
    for name in ("fp32", precision):
        words = evaluation(model_file(trained_cnn), split_faces, tmp_path / name)
        assert cli_json(*words, "--set", f"precision={name}")["choices"]["precision"] == name
    gap = np.abs(np.subtract(stored_scores(tmp_path / "fp32"), stored_scores(tmp_path / precision)))
    assert 1e-5 < gap.mean() < 0.02


def test_int8_never_calibrates_on_test_images(trained_cnn, split_faces, tmp_path):
    words = evaluation(model_file(trained_cnn), split_faces, tmp_path / "run", "--split", "kfold")
    assert "--calibrate" in refusal(*words, "--set", "precision=int8")


def test_the_onnx_export_gives_the_same_scores_without_torch(trained_cnn, drawn_faces, tmp_path):
    described = cli_json("convert", model_file(trained_cnn), "--out", tmp_path / "net.onnx")[
        "model_file"
    ]
    assert str(sys.prefix).encode() not in (tmp_path / "net.onnx").read_bytes()
    without_torch = (
        "import sys; sys.modules['torch'] = None; from affectbench.cli import main; main()"
    )
    words = evaluation(described, drawn_faces, tmp_path / "run", "--split", "holdout")
    subprocess.run([sys.executable, "-c", without_torch, *map(str, words)], check=True)
    np.testing.assert_allclose(
        stored_scores(tmp_path / "run"), stored_scores(trained_cnn), atol=1e-4
    )


def test_an_int8_export_says_so_in_its_runs(trained_cnn, drawn_faces, tmp_path):
    calibrated = ("--calibrate", drawn_faces.parent, "--set", "views=4")
    cli("convert", model_file(trained_cnn), "--out", tmp_path / "net.onnx", *calibrated)
    result = cli_json(*evaluation(tmp_path / "net.toml", drawn_faces, tmp_path / "run"))
    assert result["choices"]["precision"] == "int8"
    assert "mirror" in result["choices"]["views"]
    assert result["metrics"]["accuracy"]["value"] > 0.5


def test_an_untrained_model_is_not_converted(tmp_path):
    assert "not a trained" in refusal("convert", "compact", "--out", tmp_path / "net.onnx")


def test_without_torch_one_line_names_the_extra(drawn_faces, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    for name in [name for name in sys.modules if name.startswith("affectbench.models.torch")]:
        monkeypatch.delitem(sys.modules, name)
    [line] = refusal(*evaluation("compact", drawn_faces, tmp_path / "run")).splitlines()
    assert line.endswith(" -m pip install 'affectbench[torch]' [not-installed]")


@pytest.mark.may_skip
@pytest.mark.parametrize("device", ["cuda", "mps"])
def test_an_accelerator_trains_a_model_that_the_cpu_repeats(drawn_faces, tmp_path, device):
    if not {"cuda": torch.cuda, "mps": torch.backends.mps}[device].is_available():
        pytest.skip(f"no {device} device")
    words = evaluation("compact", drawn_faces, tmp_path / "run", "--split", "holdout")
    result = cli_json(
        *words, "--set", f"device={device}", "--set", "batch_size=16", "--set", "epochs=15"
    )
    assert result["metrics"]["accuracy"]["value"] > 0.5
    words = evaluation(
        model_file(tmp_path / "run"), drawn_faces, tmp_path / "cpu", "--split", "holdout"
    )
    cli(*words, "--set", "device=cpu")
    np.testing.assert_allclose(
        stored_scores(tmp_path / "cpu"), stored_scores(tmp_path / "run"), atol=1e-3
    )


def test_a_copy_without_its_validation_split_says_what_validated(tmp_path):
    data = kaggle_folders(tmp_path / "fer2013")
    for file in data.rglob("PublicTest_*"):
        file.unlink()
    words = "run", "fer2013", "--model", "compact", "--set", "epochs=1", "--data", data
    choices = cli_json(*words, "--out", tmp_path / "run")["choices"]
    assert choices["validation data"].startswith("4% of the training data")
