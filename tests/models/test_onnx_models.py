import numpy as np
import pytest
from command_line import cli_json, codes, refusal
from toy_models import CLASSES, journal_rows, write_colours, write_onnx


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_colours(tmp_path_factory.mktemp("colours"), test=5)


def run(model, data, out="out"):
    return ("run", "custom/emotion", "--model", model, "--data", data, "--out", model.parent / out)


@pytest.mark.parametrize("graph", [{}, {"batch": 1}, {"batch": 4}, {"layout": "nhwc"}])
def test_each_image_gets_its_own_scores_at_any_batch_size(data, tmp_path, graph):
    model = write_onnx(tmp_path, **graph)
    centres = 30 * np.arange(7) / 255
    for size in (1, 2, 5):
        result = cli_json(*run(model, data, f"{size}"), "--batch-size", size)
        assert (result["correct"], result["samples"]) == (35, 35)
        for row in journal_rows(tmp_path / f"{size}"):
            red = centres[CLASSES.index(row["id"].split("/")[1])]
            assert row["scores"] == pytest.approx(2 * red * centres - centres**2, abs=1e-5)
    assert result["choices"]["input"].startswith("4×6 rgb, bilinear")
    assert result["choices"]["precision"] == "fp32"


def test_bgr_puts_blue_first(data, tmp_path):
    result = cli_json(*run(write_onnx(tmp_path, input={"color": "bgr"}), data))
    assert result["per_class"]["neutral"]["predicted"] == 35


def test_synonyms_name_the_same_classes(data, tmp_path):
    names = ["Angry", "disgusted", "FEAR", "happy", "sad", "surprised", "neutral"]
    assert cli_json(*run(write_onnx(tmp_path, classes=names), data))["correct"] == 35


def test_exchanged_class_names_are_warned_of_and_never_corrected(data, tmp_path):
    model = write_onnx(tmp_path, classes=["disgust", "anger", *CLASSES[2:]])
    result = cli_json(*run(model, data))
    assert result["correct"] == 25
    assert "class-order" in codes(result)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"outputs": 8}, ["net.onnx", "8 scores", "7 classes"]),
        ({"classes": None}, ["net.toml", "'classes'"]),
        ({"classes": list("0123456")}, ["list of names"]),
        ({"classes": ["happy", *CLASSES[1:]]}, ["twice"]),
        ({"classes": list("abcdefg")}, ["none of the benchmark's classes"]),
        ({"path": "gone.onnx"}, ["gone.onnx does not exist"]),
        ({"path": "net.toml"}, ["no usable ONNX model"]),
        ({"kind": "onx"}, ["onnx"]),
        ({"clases": ["a"]}, ["'clases'"]),
        ({"input": {"color": "gray"}}, ["[3, 4, 6]", "[1, 4, 6]"]),
        ({"input": {"mean": [0.5, 0.5]}}, ["one per channel"]),
        ({"input": {"colour": "bgr"}}, ["input.colour"]),
    ],
)
def test_a_bad_model_file_is_refused_before_anything_is_written(data, tmp_path, keys, words):
    message = refusal(*run(write_onnx(tmp_path, **keys), data))
    assert all(word in message for word in words), message
    assert not (tmp_path / "out").exists()


def test_a_bare_graph_is_refused_for_its_unknown_class_order(data, tmp_path):
    assert "class order" in refusal(*run(write_onnx(tmp_path).with_suffix(".onnx"), data))


def test_a_model_file_saved_on_windows_reads_the_same(data, tmp_path):
    model = write_onnx(tmp_path)
    model.write_text(model.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert cli_json(*run(model, data))["correct"] == 35


@pytest.mark.parametrize("weights_file", [None, "net.onnx.data", "any name.bin", "w" * 140])
def test_changed_weights_are_never_resumed_wherever_they_lie(data, tmp_path, weights_file):
    model = write_onnx(tmp_path, weights_file=weights_file)
    assert cli_json(*run(model, data))["correct"] == 35
    write_onnx(tmp_path, weights_file=weights_file, tilt=1)
    assert "the model changed" in refusal(*run(model, data))


def test_another_resize_filter_is_another_model(data, tmp_path):
    cli_json(*run(write_onnx(tmp_path), data))
    model = write_onnx(tmp_path, input={"resize": "bicubic"})
    assert "the model changed" in refusal(*run(model, data))
