"""Every method through the command line, on drawn faces."""

import json
import shutil

import numpy as np
import pytest
import torch
from command_line import cli, cli_json, codes, refusal
from PIL import Image
from prediction_files import notice
from tiny_torch import FIT, history, model_file, same_weights, stored_scores, weights
from two_domains import (
    ADAPTING,
    CORAL,
    SOURCE_ONLY,
    adapting,
    first_batch,
    model_of,
    sample,
    stage_of,
)

from affectbench.core import registry
from affectbench.suites.cd_fer.backbones import make_backbone
from affectbench.suites.cd_fer.classifier import hardly_adapted
from affectbench.synthetic import draw_face, write_faces
from affectbench.training import loop
from affectbench.training.supervised import Supervised

METHODS = (*SOURCE_ONLY, *ADAPTING)


@pytest.fixture(scope="module")
def domains(tmp_path_factory):
    """28 source faces, and 21 darker target faces."""
    folder = tmp_path_factory.mktemp("domains")
    source, target = write_faces(folder / "lab", 4, 1), write_faces(folder / "dark", 3, 1)
    for file in target.parent.glob("*/*.png"):
        Image.open(file).point(lambda value: value // 2).save(file)
    return source, target


@pytest.fixture(scope="module")
def floor(domains, tmp_path_factory):
    out = tmp_path_factory.mktemp("floor") / "run"
    cli(*adapting("source-only", domains, out, source_epochs=0))
    return out


def record(run):
    return json.loads((run / "run.json").read_text())["model"]


def evaluated(run, target, out, *more):
    words = ("--model", model_file(run), "--data", f"target={target}", "--out", out)
    return cli_json("run", "custom/cross-domain", *words, "--detect", "none", *more)


@pytest.mark.parametrize("method", [*METHODS, pytest.param(CORAL, id="own")])
def test_scrambled_target_labels_change_no_weight_and_the_model_loads_again(
    method, domains, tmp_path
):
    source, target = domains
    header, *rows = (line.split(",") for line in target.read_text().splitlines())
    labels = np.random.default_rng(0).permutation([row[1] for row in rows])
    lines = [",".join([row[0], label, *row[2:]]) for row, label in zip(rows, labels, strict=True)]
    scrambled = target.with_name("scrambled.csv")
    scrambled.write_text("\n".join([",".join(header), *lines]))
    cli(*adapting(method, domains, tmp_path / "true"))
    cli(*adapting(method, (source, scrambled), tmp_path / "scrambled"))
    assert same_weights(tmp_path / "true", tmp_path / "scrambled")
    evaluated(tmp_path / "true", target, tmp_path / "again", "--batch-size", 4)
    scores = stored_scores(tmp_path / "again"), stored_scores(tmp_path / "true")
    np.testing.assert_allclose(*scores, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_other_target_images_change_the_weights_of_just_those_that_adapt(method, domains, tmp_path):
    cli(*adapting(method, domains, tmp_path / "dark"))
    cli(*adapting(method, (domains[0], write_faces(tmp_path / "light", 3, 1)), tmp_path / "run"))
    assert same_weights(tmp_path / "dark", tmp_path / "run") == (method in SOURCE_ONLY)
    assert model_of(method).adapts == (method in ADAPTING)


class Killed(BaseException):
    pass


@pytest.mark.parametrize(
    ("method", "steps"),
    [
        ("agra", 5),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in (("agra", 1), ("ecan", 5), ("lpl", 5), ("swd", 11))
        ),
    ],
)
def test_training_killed_inside_an_epoch_resumes_exactly(
    method, steps, domains, tmp_path, monkeypatch
):
    settings = {"epochs": 3} | ({"clusters": 1, "reversal_steps": 5} if method == "agra" else {})
    clean, killed = (
        adapting(method, domains, tmp_path / name, "--select", "last", **settings)
        for name in ("clean", "killed")
    )
    cli(*clean)
    descend, taken = Supervised.descend, []

    def dying(*arguments):
        if len(taken) == steps:
            raise Killed
        taken.append(None)
        return descend(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
        patch.setattr(Supervised, "descend", dying)
        with pytest.raises(Killed):
            cli(*killed)
    assert f"Resuming training at epoch {1 + (steps > 1)}, step 2" in cli(*killed).stderr
    assert same_weights(tmp_path / "clean", tmp_path / "killed")


def test_source_validation_passes_the_sources_half_and_the_target_its_own():
    model, face = model_of("cada"), draw_face("happiness", "a", 0)
    model.network.heads.adapter.target.running_mean += 1
    source, target = model.predict([sample(face, "sadness"), sample(face)])
    model.network.heads.adapter.target.running_mean += 1
    again = model.predict([sample(face, "sadness"), sample(face)])
    assert (np.allclose(again[0], source), np.allclose(again[1], target)) == (True, False)


def test_an_own_method_starts_from_the_floor_and_is_compared_with_it(domains, floor, tmp_path):
    start = shutil.copytree(floor / FIT / "model", tmp_path / "start")
    own = {"start": start, "source_epochs": 0, "entropy": 0.2, "learning_rate": 1e-9}
    result = cli_json(*adapting(CORAL, domains, tmp_path / "own", **own))
    before, after = weights(floor), weights(tmp_path / "own")
    assert all(after[name].allclose(before[name], atol=1e-6) for name in before if "weight" in name)
    assert [row["stage"] for row in history(tmp_path / "own")] == ["adaptation"]
    described = record(tmp_path / "own")
    assert (tmp_path / "own" / FIT / "model/model.seen").stat().st_size == 8 * (
        28 + 4
    )  # Subjects too.
    assert described["choices"]["backbone"] == record(floor)["choices"]["backbone"]
    assert described["choices"]["start"].startswith("source-only (")
    [pair] = cli_json("compare", tmp_path / "own", floor)["pairs"]
    assert pair["metrics"]["accuracy"]["first"] == result["metrics"]["accuracy"]["value"]

    shutil.copy(tmp_path / "own" / FIT / "model" / "weights.safetensors", start)
    assert "the model changed" in refusal(*adapting(CORAL, domains, tmp_path / "own", **own))
    shutil.rmtree(start)
    evaluated(tmp_path / "own", domains[1], tmp_path / "again")
    assert record(tmp_path / "again")["choices"] == described["choices"] | {"training data": "lab"}


def test_after_a_start_agra_first_trains_its_graphs_alone(floor):
    start = floor / FIT / "model"
    assert [model_of(n, start=start).recipe.source_epochs for n in ("agra", "cada")] == [4, 0]
    stage = stage_of("agra", 0, start=start)
    batch = first_batch(stage)
    before = {name: tensor.clone() for name, tensor in stage.network.state_dict().items()}
    stage.update(batch, 0.5)
    moved = {n for n, tensor in stage.network.state_dict().items() if not tensor.equal(before[n])}
    assert "heads.adapter.widen.weight" in moved
    assert all(name.startswith("heads.") for name in moved)


def test_the_first_releases_agra_keeps_its_lookup(tmp_path):
    def loaded():
        model = registry.load("models", "agra")("cpu")
        model.load(tmp_path)
        return model.network.heads.adapter.settings.standardise_lookup

    model_of("agra").save(tmp_path)
    assert loaded()
    described = json.loads((tmp_path / "network.json").read_text())
    del described["standardises"]
    (tmp_path / "network.json").write_text(json.dumps(described))
    assert not loaded()


def test_a_short_cada_measures_its_target_norm_and_reaches_full_reversal():
    stage = stage_of("cada", epochs=10)
    stage.begin_epoch(0)
    target = stage.surveyed_features()[1]
    assert stage.network.heads.adapter.target.running_var.allclose(target.var(0, correction=0))
    assert stage.reversal_after(10 * stage.steps) > 0.99


def test_a_method_that_hardly_adapted_says_so(domains, floor, tmp_path):
    said = notice(cli_json(*adapting("cada", domains, tmp_path)), "hardly-trained")
    assert "only 1 step " in said
    compared = cli_json("compare", tmp_path, floor)["notes"]
    assert f"cada: {said}" in [note["message"] for note in compared]
    assert notice(evaluated(tmp_path, domains[1], tmp_path.with_suffix(".2")), "hardly-trained")
    assert "hardly-trained" not in codes(cli_json("score", "custom/cross-domain", floor))
    rows = [{"adaptation_steps": 100, "reversal": r, "selected": False} for r in (0.3, 0.6)]
    assert "0.30" in hardly_adapted([rows[0] | {"selected": True}, rows[1]])
    assert hardly_adapted([rows[0], rows[1] | {"selected": True}]) is None


@pytest.mark.slow
def test_a_papers_backbone_without_weights_warns(domains, tmp_path):
    words = adapting("source-only", domains, tmp_path, backbone="mobilenet-v2", size=32)
    assert "timm:" in notice(cli_json(*words), "random-backbone")


def test_a_start_of_another_size_or_source_is_warned_of(domains, floor, tmp_path):
    start, both = floor / FIT / "model", {"other-source"}
    assert not both & codes(cli_json(*adapting("safn", domains, tmp_path / "same", start=start)))
    other = write_faces(tmp_path / "studio", 4, 1, size=40), domains[1]
    result = cli_json(*adapting("safn", other, tmp_path / "other", start=start, size=64))
    said = " ".join(w["message"] for w in result["warnings"] if w["code"] in both)
    assert "--set size=48" in said
    assert "beyond this run's source" in said


def test_a_run_folder_is_a_start(domains, floor, tmp_path):
    for name, start in (("run", floor), ("model", floor / FIT / "model")):
        cli_json(*adapting("safn", domains, tmp_path / name, start=start))
    assert same_weights(tmp_path / "run", tmp_path / "model")


def test_a_start_that_does_not_fit_is_refused(domains, floor, tmp_path):
    def refused(start, data=domains, **settings):
        return refusal(*adapting("agra", data, tmp_path / "run", start=start, **settings))

    start = floor / FIT / "model"
    assert "holds no finished cross-domain model" in refused(floor / "logs")
    assert "--set backbone=small --set local=true --set size=48" in refused(start, backbone="ir-18")
    assert "Drop --set weights" in refused(start, weights="faces.pth")
    cli(*adapting("safn", domains, tmp_path / "adapted"))
    assert "already adapted" in refused(model_file(tmp_path / "adapted"))
    fewer = [manifest.with_name("fewer.csv") for manifest in domains]
    for manifest, part in zip(domains, fewer, strict=True):
        part.write_text("\n".join(r for r in manifest.read_text().split() if "fear" not in r))
    assert "has the classes" in refused(start, fewer)


def test_given_weights_are_loaded_named_and_checked(domains, tmp_path):
    given, file = make_backbone("small").state_dict(), tmp_path / "faces.pth"
    torch.save(given, file)
    words = adapting(
        "lpl", domains, tmp_path / "run", weights=file, source_epochs=0, learning_rate=1e-9
    )
    cli(*words)
    name = "body.3.0.weight"
    assert weights(tmp_path / "run")[f"features.backbone.{name}"].allclose(given[name], atol=1e-6)
    assert record(tmp_path / "run")["choices"]["backbone"].startswith("small, weights ")
    torch.save(given | {name: torch.zeros(3)}, file)
    assert "the model changed" in refusal(*words)
    shutil.rmtree(tmp_path / "run")
    assert f"{name} is [3] instead of [64, 64, 3, 3]" in refusal(*words)
    torch.save({key: value for key, value in given.items() if key != name}, file)
    assert f"missing: {name}" in refusal(*words)
    file.unlink()
    assert "is no file" in refusal(*words)


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["test_resnet", "test_vit"])
def test_a_timm_backbone_brings_its_weights_and_input(architecture, domains, tmp_path):
    import timm

    network = timm.create_model(architecture)
    timm.models.save_for_hf(network, tmp_path / "timm", safe_serialization=True)
    settings = {"backbone": f"timm:{tmp_path / 'timm'}", "learning_rate": 1e-9, "source_epochs": 0}
    cli(*adapting("cada", domains, tmp_path / "run", **settings))
    name, first = next((n, w) for n, w in network.named_parameters() if w.ndim == 4)
    assert weights(tmp_path / "run")[f"features.backbone.model.{name}"].allclose(first, atol=1e-6)
    choices = record(tmp_path / "run")["choices"]
    assert ("pretrained weights" in choices["backbone"], choices["input"][:7]) == (True, "160×160")
    evaluated(tmp_path / "run", domains[1], tmp_path / "again")
    scores = stored_scores(tmp_path / "again"), stored_scores(tmp_path / "run")
    np.testing.assert_allclose(*scores, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    "ablation",
    [
        {"local": False},
        {"adjacency": "random"},
        {"adjacency": "ones"},
        {"adversary": "dann"},
        {"size": 32},
        {"light": 1, "erase": 0.5},
        {"training_precision": "bf16", "precision": "bf16"},
    ],
    ids=str,
)
def test_each_setting_changes_what_agra_predicts(ablation, domains, tmp_path):
    plain = {"training_precision": "fp32", "batch_size": 8}  # The first step reverses nothing.
    cli(*adapting("agra", domains, tmp_path / "plain", **plain))
    cli(*adapting("agra", domains, tmp_path / "run", **plain | ablation))
    assert stored_scores(tmp_path / "plain") != stored_scores(tmp_path / "run")


def test_wrong_uses_are_explained(domains, tmp_path):
    assert "ir-50" in refusal(*adapting("agra", domains, tmp_path / "a", backbone="resnet-50"))
    assert "no setting 'clusters'" in refusal(
        *adapting("cada", domains, tmp_path / "a", clusters=1)
    )
    plain = ("run", "custom/emotion", "--data", domains[0], "--split", "holdout", "--no-audit")
    assert "five landmarks" in refusal(*plain, "--model", "lpl", "--out", tmp_path / "b")
    holistic = ("--model", "safn", "--set", "local=false", "--out", tmp_path / "c")
    assert "unlabelled target" in refusal(*plain, *holistic)
