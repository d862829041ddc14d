"""`score` and `run` on what a researcher has in memory."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from command_line import cli_json, refusal
from PIL import Image
from scipy.special import softmax
from sklearn.metrics import average_precision_score, f1_score

import affectbench
from affectbench import ImageSpec, InputError

CLASSES = ["sad", "angry", "happy"]  # Not in the alphabet's order, which the harness uses.
RANDOM = np.random.default_rng(0)
GOLD = RANDOM.integers(0, 3, 90)
LOGITS = RANDOM.normal(size=(90, 3)) + np.eye(3)[GOLD]
SAID = LOGITS.argmax(axis=1)
NAMES = np.array(CLASSES)
GREY = ImageSpec((4, 4), "gray")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "given",
    [
        {"gold": GOLD, "prediction": SAID},
        {"gold": GOLD[:, None], "prediction": torch.tensor(SAID)[:, None]},
        {"labels": torch.tensor(GOLD), "logits": torch.tensor(LOGITS, requires_grad=True)},
        {"y_true": list(torch.tensor(GOLD)), "y_pred": list(torch.tensor(LOGITS))},
        {"gold": GOLD, "probabilities": softmax(LOGITS, axis=1).tolist()},
        {"gold": GOLD, "prediction": np.eye(3, dtype=int)[SAID]},
        {"gold": GOLD, "prediction": np.argsort(-LOGITS, axis=1)},
        {"gold": GOLD, "prediction": torch.tensor(LOGITS).topk(2).indices},
        {"y_true": GOLD, "y_prob": softmax(LOGITS, axis=1)},
        {"y_true": np.eye(3)[GOLD], "y_pred": SAID},
        {"gold": GOLD, "logits": np.where(LOGITS.min(1, keepdims=True) == LOGITS, -np.inf, LOGITS)},
        [{"gold": NAMES[g], "scores": row} for g, row in zip(GOLD, LOGITS, strict=True)],
        [
            {"gold": g, "scores": dict(zip(CLASSES[::-1], row[::-1], strict=True))}
            for g, row in zip(GOLD, LOGITS, strict=True)
        ],
        pd.DataFrame({"gold": pd.Categorical(NAMES[GOLD]), "prediction": SAID.astype(float)}),
        pd.DataFrame({"gold": GOLD, "logits": list(LOGITS)}).rename_axis("id"),
        pl.DataFrame({"gold": GOLD, "logits": LOGITS}),
        {"gold": pd.Series(GOLD, index=range(90, 0, -1)), "prediction": pl.Series(SAID)},
    ],
)
def test_every_form_gives_the_same_score_and_writes_nothing(given, tmp_path):
    result = affectbench.score("custom/emotion", given, classes=CLASSES)
    assert result.correct == (GOLD == SAID).sum()
    assert result.metrics["uf1"].value == pytest.approx(f1_score(GOLD, SAID, average="macro"))
    assert result.per_class["sadness"].gold == (GOLD == 0).sum()
    assert not list(tmp_path.iterdir())


def test_logits_go_through_a_softmax():
    result = affectbench.score("custom/emotion", {"gold": GOLD, "logits": LOGITS}, classes=CLASSES)
    expected = average_precision_score(np.eye(3)[GOLD], softmax(LOGITS, axis=1))
    assert result.metrics["map"].value == pytest.approx(expected)
    frame = result.to_frame().sort(pl.col("id").cast(int))
    assert frame["confidence"].to_numpy() == pytest.approx(softmax(LOGITS, axis=1).max(axis=1))
    assert frame["correct"].to_list() == (GOLD == SAID).tolist()


def test_a_missing_value_is_a_missing_answer():
    said = pd.array(["sad", None, "sad", "happy"], "string")
    frame = pd.DataFrame({"gold": ["sad", "sad", "happy", "happy"], "prediction": said})
    result = affectbench.score("custom/emotion", frame)
    assert (result.correct, result.failures["unparsed"]) == (2, 1)


def test_matrices_of_other_kinds():
    gold, said = RANDOM.integers(0, 2, (2, 40, 3))
    given = {"gold": [{[1, 4, 12][i] for i in np.flatnonzero(row)} or "none" for row in gold]}
    units = ["AU1", "AU4", "AU12"]
    result = affectbench.score("custom/au", given | {"prediction": said}, classes=units)
    assert result.value == pytest.approx(f1_score(gold, said, average="macro"))
    values = RANDOM.uniform(-1, 1, (40, 2))
    given = {"gold": values, "prediction": values * [1, 0.75]}
    result = affectbench.score("custom/valence-arousal", given, classes=["arousal", "valence"])
    assert result.metrics["rmse_arousal"].value == 0
    assert result.metrics["rmse_valence"].value == pytest.approx(
        np.sqrt(np.mean(values[:, 1] ** 2)) / 4
    )
    assert result.to_frame().columns[:3] == ["id", "valence", "arousal"]


@pytest.mark.parametrize(
    ("given", "classes", "words"),
    [
        (LOGITS, CLASSES, "a dict of columns"),
        (None, None, "a dict of columns"),
        ([], None, "a dict of columns"),
        ({"gold": NAMES[GOLD], "logits": LOGITS}, None, "no classes are named"),
        ({"gold": GOLD, "logits": LOGITS}, [*CLASSES, "fear"], "4 classes are named"),
        ({"gold": GOLD, "prediction": SAID}, None, "integer code"),
        ({"gold": GOLD, "prediction": SAID[:5]}, CLASSES, "'gold' 90, 'prediction' 5"),
        ({"gold": GOLD, "logits": list(LOGITS.reshape(3, 30, 3))}, CLASSES, "join batches"),
        ({"gold": GOLD, "prediction": "sad"}, CLASSES, "not a column"),
        ({"gold": GOLD, "logits": LOGITS * np.nan}, CLASSES, "row 0"),
        ({"prediction": SAID}, CLASSES, "no 'id' column"),
    ],
)
def test_other_predictions_are_refused_in_words(given, classes, words):
    with pytest.raises(InputError, match=words):
        affectbench.score("custom/emotion", given, classes=classes)


def test_numpy_files_need_ids(tmp_path):
    ids = np.array([f"s{row}" for row in range(90)])
    np.savez("a.npz", ids=ids.astype(bytes), logits=LOGITS, gold=GOLD, classes=NAMES)
    fields = [("id", "U4"), ("gold", "U5"), ("scores", float, 3)]
    np.save("b.npy", np.array(list(zip(ids, NAMES[GOLD], LOGITS, strict=True)), fields))
    for words in (["a.npz"], ["b.npy", "--classes", ",".join(CLASSES)]):
        assert cli_json("score", "custom/emotion", *words)["correct"] == (GOLD == SAID).sum()
    np.save("plain.npy", LOGITS)
    np.savez("objects.npz", id=ids.astype(object), scores=LOGITS)
    (tmp_path / "empty.npz").touch()
    assert "has no ids" in refusal("score", "custom/emotion", "plain.npy")
    assert "Python objects" in refusal("score", "custom/emotion", "objects.npz")
    assert "damaged" in refusal("score", "custom/emotion", "empty.npz")


def test_a_result_shows_itself_and_survives_json_and_pickle():
    given = {"gold": GOLD, "logits": LOGITS}
    result = affectbench.score("custom/emotion", given, classes=CLASSES, name="<b>$x$")
    assert f"Accuracy {100 * np.mean(GOLD == SAID):.1f}% [" in repr(result)
    assert len(str(result)) < 200
    page = result._repr_html_()
    assert "&lt;b&gt;" in page
    assert page.count("<tr>") == len(result.metrics)  # A header, and UAR's twin left out.
    assert result.flat_metrics()["test/accuracy"] == result.value
    assert "rows" not in json.loads(json.dumps(result.to_json()))
    assert pickle.loads(pickle.dumps(result)).to_frame().equals(result.to_frame())


IMAGES = np.broadcast_to((SAID * 100).astype(np.uint8)[:, None, None], (90, 6, 8))


def brightness(batch):
    return np.eye(3)[np.rint(np.asarray(batch).reshape(len(batch), -1).mean(1) * 2.55).astype(int)]


@pytest.mark.parametrize(
    "data",
    [
        (IMAGES, GOLD),
        (torch.tensor(IMAGES.copy())[:, None].expand(-1, 3, -1, -1), torch.tensor(GOLD)),
        {"images": [Image.fromarray(one) for one in IMAGES], "labels": NAMES[GOLD]},
        [
            {"image": one[..., None].astype(int), "gold": g}
            for one, g in zip(IMAGES, GOLD, strict=True)
        ],
    ],
)
def test_a_function_runs_on_arrays(data, tmp_path):
    result = affectbench.run("custom/emotion", brightness, data, classes=CLASSES, input=GREY)
    assert (result.model, result.correct) == ("brightness", (GOLD == SAID).sum())
    assert result.run is None
    assert result.to_frame().height == 90
    assert not list(tmp_path.iterdir())


def test_arrays_take_a_manifests_columns_and_train_a_built_in_model():
    data = {"image": IMAGES, "gold": NAMES[SAID], "subject": np.arange(90) // 9}
    result = affectbench.run("custom/emotion", "majority", data, "kept")
    assert (result.interval.units, len(result.folds), result.run) == (10, 5, "kept")


@pytest.mark.parametrize(
    ("benchmark", "data", "words"),
    [
        ("custom/emotion", IMAGES, "Give a path"),
        ("custom/emotion", 5, "Give a path"),
        ("custom/emotion", {"x": IMAGES, "y": GOLD}, "under 'image'"),
        ("custom/emotion", torch.utils.data.TensorDataset(torch.zeros(3)), "Give a path"),
        ("custom/emotion", (IMAGES / 255, GOLD), "whole numbers from 0"),
        ("custom/emotion", (IMAGES[:, 0], GOLD), "row 0: the picture has the shape"),
        ("custom/emotion", (IMAGES, GOLD[:3]), "one entry per sample"),
        ("facial-r1/fer2013", (IMAGES, GOLD), "reads its data from files"),
    ],
)
def test_other_data_is_refused_in_words(benchmark, data, words):
    with pytest.raises(InputError, match=words):
        affectbench.run(benchmark, brightness, data, classes=CLASSES, input=GREY)


def test_a_module_is_left_as_it_was_and_is_known_by_its_weights():
    nn = torch.nn
    torch.manual_seed(0)
    net = nn.Sequential(nn.BatchNorm2d(1), nn.Flatten(), nn.BatchNorm1d(16), nn.Linear(16, 3))
    net.double()[0].eval()
    before, random = (
        pickle.dumps(net.state_dict()["2.running_mean"].tolist()),
        torch.get_rng_state(),
    )
    how = {"classes": CLASSES, "input": GREY}
    result = affectbench.run("custom/emotion", net, (IMAGES, GOLD), "kept", **how)
    assert [part.training for part in net] == [False, True, True, True]
    assert before == pickle.dumps(net.state_dict()["2.running_mean"].tolist())
    assert torch.equal(random, torch.get_rng_state())
    own = net.eval()(torch.tensor(IMAGES[:, None, :4, :4] / 255)).argmax(1).numpy()
    assert result.correct == (own == GOLD).sum()
    assert result.choices["output"] == "logits"
    net[3].bias.data += 1e-6
    with pytest.raises(InputError, match="the model changed"):
        affectbench.run("custom/emotion", net, (IMAGES, GOLD), "kept", **how)
    with pytest.raises(InputError, match=r"Add classes=\["):
        affectbench.run("custom/emotion", net, (IMAGES, GOLD))
