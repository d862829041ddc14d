import json
import shutil

import numpy as np
import pytest
from command_line import cli_json
from report_runs import page
from safetensors.numpy import load_file
from stream_toys import EIGHT, explanations, model_file, people, run, streams
from toy_models import forget_digests

from affectbench.core.errors import InputError
from affectbench.suites.emersk.skeletons import affective_features

SMALL = people("train", 16) + people("test", 8)


def stream_table(folder):
    """Each row's accuracy in the report."""
    rows = page([folder / "run"], folder / "report.md").rows
    start = next(n for n, row in enumerate(rows) if row[0] == "Streams") + 1
    end = next(n for n, row in enumerate(rows) if row[0] in ("fusion", "joined")) + 1
    return {row[0]: float(row[2].split()[0]) for row in rows[start:end]}


@pytest.mark.slow
def test_fusion_beats_every_single_stream_and_works_with_one_missing(tmp_path):
    run(tmp_path, people("train", 128) + people("test", 64), epochs=24, batch_size=32)
    table = stream_table(tmp_path)
    assert table["fusion"] >= 95
    for name in ("face", "posture", "gait", "context"):
        assert 15 < table[f"{name} alone"] < 40  # One bit of three is worth 25%; chance is 12.5%.
        lacking = run(tmp_path / name, people("test", 64, lacks=name), model_file(tmp_path))
        assert lacking.metrics["accuracy"].value >= 0.9
        assert table[f"all but {name}"] >= 90


def test_a_sample_without_a_usable_stream_is_wrong_and_tallied(fused):
    folder, result = fused
    assert (result.samples, result.failures["no_stream"]) == (12, 2)
    assert [failed.id for failed in result.failed_samples] == ["p026", "p027"]
    assert sum(row[-1] for row in result.confusion) == 2
    assert len(explanations(folder)) == 10


def test_a_stream_that_training_lacked_has_no_weights_and_is_left_out(fused):
    folder, _ = fused
    weights = load_file(model_file(folder).with_name("weights.safetensors"))
    assert not any("context" in name for name in weights)
    whole, faceless = (explanations(folder)[name] for name in ("p016", "p024"))
    assert list(whole["streams"]) == ["face", "posture", "gait"]
    assert "Left out: context (no trained weights)." in whole["sentence"]
    assert faceless["left_out"] == {"face": "missing", "context": "untrained"}


def test_features_are_scaled_on_the_training_samples_only(fused):
    labels = ["fear"] * 6 + ["anger"] * 2 + list(EIGHT)
    gaits = [streams(label, f"p{n:03}")["gait"] for n, label in enumerate(labels)]
    features = np.array([affective_features(gait.reshape(-1, 16, 3)) for gait in gaits])
    weights = load_file(model_file(fused[0]).with_name("weights.safetensors"))
    middle, gain = (weights[f"streams.gait.scaling.{name}"] for name in ("middle", "gain"))
    scaled = (features - middle) * gain
    assert scaled.min(axis=0) == pytest.approx(-np.ones(29), abs=1e-3)
    assert scaled.max(axis=0) == pytest.approx(np.ones(29), abs=1e-3)


def test_alone_and_without_are_what_the_model_says_from_those_streams(fused, tmp_path):
    def scores(chosen):
        rows = people("train", 16) + people("test", 8)
        run(tmp_path / chosen, rows, model_file(fused[0]), streams=chosen)
        return explanations(tmp_path / chosen)["p016"]

    whole = explanations(fused[0])["p016"]
    face, others = scores("face"), scores("gait,pose")
    assert whole["streams"]["face"]["alone"] == pytest.approx(face["scores"], abs=1e-5)
    assert whole["streams"]["face"]["without"] == pytest.approx(others["scores"], abs=1e-5)
    assert whole["scores"] != pytest.approx(others["scores"], abs=1e-3)
    assert "face (not chosen)" in others["sentence"]


def test_the_table_of_streams_agrees_with_the_stored_explanations(fused, tmp_path):
    shutil.copytree(fused[0] / "run", tmp_path / "run")
    found, table = explanations(tmp_path), stream_table(tmp_path)
    gold = dict(zip(sorted(found), [*EIGHT, *EIGHT[:2]], strict=True))
    for name in ("face", "posture", "gait"):
        said = {i: e["streams"][name]["alone"] for i, e in found.items() if name in e["streams"]}
        right = sum(max(scores, key=scores.get) == gold[i] for i, scores in said.items())
        assert table[f"{name} alone"] == round(100 * right / 12, 1)
    assert table["fusion"] == round(100 * fused[1].metrics["accuracy"].value, 1)
    assert "context alone" not in table


def test_a_damaged_explanation_is_named(fused, tmp_path):
    shutil.copytree(fused[0] / "run", tmp_path / "run")
    forget_digests(tmp_path / "run")
    [journal] = tmp_path.glob("run/jobs/*/predictions.jsonl")
    journal.write_text(journal.read_text().replace('\\"alone\\"', '\\"lone\\"'))
    with pytest.raises(InputError, match="damaged explanation"):
        stream_table(tmp_path)


def test_streams_that_rarely_occur_still_train(tmp_path):
    rows = people("train", 9, lacks="face") + people("train", 1, lacks="gait") + people("test", 8)
    run(tmp_path, rows, streams="gait,face", batch_size=2, training_precision="fp16")
    assert list(explanations(tmp_path)["p010"]["streams"]) == ["face", "gait"]


def test_fine_tuning_keeps_the_streams_and_takes_new_classes(fused, tmp_path):
    two = ("anger", "fear")
    rows = people("train", 4, two) + people("test", 2, two)
    run(tmp_path, rows, model_file(fused[0]), train=True, learning_rate=1e-9)
    before, after = (
        load_file(model_file(folder).with_name("weights.safetensors"))
        for folder in (fused[0], tmp_path)
    )
    name = "streams.gait.lstm.weight_hh_l0"
    assert after[name] == pytest.approx(before[name], abs=1e-6)
    assert list(explanations(tmp_path)["p004"]["scores"]) == list(two)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "classes", "lacks", "settings"),
    [
        ("step", ("anger", "happiness"), "gait", {"gait_frames": 12, "learning_rate": 0.005}),
        ("caer-net-s", EIGHT[:2], "face context", {}),
    ],
)
def test_the_baselines_learn_and_never_guess(tmp_path, model, classes, lacks, settings):
    test = people("test", 8, classes) + people("test", 2, classes, lacks=lacks)
    result = run(tmp_path, people("train", 8, classes) + test, model, epochs=25, **settings)
    assert (result.correct, result.failures["no_stream"]) == (8, 2)
    again = run(tmp_path / "again", people("train", 8, classes) + test, model_file(tmp_path))
    assert again.metrics["ece"].value == pytest.approx(result.metrics["ece"].value)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"streams": "face,gate"}, "can't have 'gate'"),
        ({"streams": ""}, "List some of: face,posture,gait,context"),
        ({"streams": "face", "views": 2}, "take one image"),
        ({"stream_dropout": 1}, "stream_dropout=1"),
        ({"place_model": "compact"}, "can't name a scene"),
        ({"place_settings": "x"}, "takes a JSON object"),
    ],
)
def test_wrong_settings_are_refused(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        run(tmp_path, SMALL, **settings)


def test_choosing_only_streams_without_data_or_weights_is_refused(fused, tmp_path):
    with pytest.raises(InputError, match="Of 8 training samples, 0 can be read"):
        run(tmp_path / "a", people("train", 8, lacks="gait") + people("test", 8), streams="gait")
    with pytest.raises(InputError, match="and none for context"):
        run(tmp_path / "b", SMALL, model_file(fused[0]), streams="context")


def test_joined_streams_add_their_probabilities_over_the_shared_classes(joined, tmp_path):
    shared = ("anger", "fear", "sadness")
    rows = people("test", 6, shared) + people("test", 1, shared, lacks="face")
    result = run(tmp_path, rows, joined)
    assert "trained apart" in result.choices["joined"]
    own = {}
    for name in ("face", "gait"):
        run(tmp_path / name, rows, model_file(joined.parent / name))
        own[name] = explanations(tmp_path / name)["p000"]["scores"]
    found, faceless = (explanations(tmp_path)[name] for name in ("p000", "p006"))
    sums = np.array([own["face"][name] + own["gait"][name] for name in shared])
    assert found["scores"] == pytest.approx(dict(zip(shared, sums / sums.sum(), strict=True)))
    assert found["streams"]["face"]["alone"] == pytest.approx(own["face"])
    gait = np.array([own["gait"][name] for name in shared])
    assert list(found["streams"]["face"]["without"].values()) == pytest.approx(gait / gait.sum())
    assert "trained apart" in found["sentence"]
    assert "(anger, fear, sadness)" in found["sentence"]
    assert faceless["left_out"] == {
        "face": "missing",
        "posture": "untrained",
        "context": "untrained",
    }
    assert list(stream_table(tmp_path)) == ["face alone", "gait alone", "joined"]


def test_a_changed_part_never_reuses_a_joined_models_answers(joined, tmp_path):
    copy = shutil.copytree(joined.parent, tmp_path / "models")
    run(tmp_path, people("test", 8), copy / joined.name)
    situations = model_file(copy / "gait").with_name("situations.json")
    situations.write_text(json.dumps([{"counts": {"fear": 1}, "place": "a"}]))
    with pytest.raises(InputError, match="the model changed"):
        run(tmp_path, people("test", 8), copy / joined.name)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (["face", "face"], "two parts have a face stream"),
        (["face"], "at least 2 items"),
        (["face", "itself.toml"], "is no trained emersk model"),
        (["face", "absent.toml"], "absent.toml does not exist"),
    ],
)
def test_parts_that_do_not_fit_together_are_refused(joined, tmp_path, parts, message):
    files = [name if "." in name else str(model_file(joined.parent / name)) for name in parts]
    (tmp_path / "itself.toml").write_text(f'kind = "joined"\nparts = {files}\n')
    with pytest.raises(InputError, match=message):
        run(tmp_path, SMALL, tmp_path / "itself.toml")


def test_the_table_of_streams_is_among_the_latex_tables(fused, tmp_path):
    cli_json("report", fused[0] / "run", "--out", tmp_path / "table.tex")
    row = next(
        line
        for line in (tmp_path / "table.tex").read_text().splitlines()
        if line.startswith("face alone")
    )
    shutil.copytree(fused[0] / "run", tmp_path / "run")
    assert f"{stream_table(tmp_path)['face alone']:.1f}" in row
