"""Users' own modules and checkpoints, hub models, and the wrapper example."""

import json
import sys
import types

import numpy as np
import pytest
import timm
import torch
import transformers
from command_line import cli, cli_json, refusal
from PIL import Image
from safetensors.torch import load_file, save_file
from tiny_torch import EXAMPLES, history, model_file, stored_scores, training
from torch import nn

CLASSES = ["neutral", "Happy", "Sad", "surprise", "fear", "disgust", "angry"]
NET = """
from torch import nn

class Net(nn.Module):
    def __init__(self, outputs):
        super().__init__()
        self.body, self.head = nn.Conv2d(3, 4, 8, 8), nn.Linear(16, outputs)

    def forward(self, images):
        return self.head(self.body(images).flatten(1))
"""
TOML = f"""
kind = "torch"
model = "net.py:Net"
path = "weights.pt"
classes = {json.dumps(CLASSES)}
[settings]
outputs = 7
[input]
size = [16, 16]
"""


def evaluation(model, manifest, out, *more):
    return ["run", "custom/emotion", "--model", model, "--data", manifest, "--out", out, *more]


def pictures(manifest):
    names = sorted(line.split(",")[0] for line in manifest.read_text().splitlines()[1:])
    return [Image.open(manifest.parent / name).convert("RGB") for name in names]


@pytest.fixture
def own(tmp_path):
    (tmp_path / "net.py").write_text(NET)
    (tmp_path / "net.toml").write_text(TOML)
    exec(NET, defined := {})
    return defined["Net"](7)


@pytest.mark.parametrize(
    "saved_as",
    [
        lambda weights: weights,
        lambda weights: {"epoch": 3, "state_dict": {f"module.{k}": v for k, v in weights.items()}},
    ],
)
def test_an_own_module_gives_its_own_scores(own, drawn_faces, tmp_path, saved_as):
    torch.save(saved_as(own.state_dict()), tmp_path / "weights.pt")
    cli(*evaluation(tmp_path / "net.toml", drawn_faces, tmp_path / "run"))
    small = np.stack([p.resize((16, 16), Image.Resampling.BILINEAR) for p in pictures(drawn_faces)])
    expected = own(torch.tensor(small).permute(0, 3, 1, 2) / 255).softmax(1).detach()
    np.testing.assert_allclose(stored_scores(tmp_path / "run"), expected, atol=1e-5)


def test_an_own_module_is_fine_tuned_and_saved(own, drawn_faces, tmp_path):
    torch.save(own.state_dict(), tmp_path / "weights.pt")
    cli(*training(drawn_faces, tmp_path / "run", "--train", model=tmp_path / "net.toml", epochs=1))
    cli(
        *evaluation(
            model_file(tmp_path / "run"), drawn_faces, tmp_path / "again", "--split", "holdout"
        )
    )
    np.testing.assert_allclose(
        stored_scores(tmp_path / "again"), stored_scores(tmp_path / "run"), atol=1e-6
    )


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (
            lambda w: {k.replace("head", "fc"): v for k, v in w.items()},
            "missing: head.weight, head.bias; not in the network: fc.weight, fc.bias",
        ),
        (
            lambda w: w | {"head.weight": torch.zeros(8, 16)},
            "head.weight is [8, 16] instead of [7, 16]",
        ),
        (lambda w: nn.Linear(1, 1), "Pickled objects are never loaded"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused_by_name(
    own, drawn_faces, tmp_path, damage, named
):
    torch.save(damage(own.state_dict()), tmp_path / "weights.pt")
    assert named in refusal(*evaluation(tmp_path / "net.toml", drawn_faces, tmp_path / "run"))


def leave_mark(file):
    file.touch()


class Logger:
    """Building it again would leave a file."""

    def __init__(self, mark):
        self.mark = mark

    def __reduce__(self):
        return leave_mark, (self.mark,)


class Meter:
    def __init__(self):
        self.losses = np.zeros((3, 2))


@pytest.mark.parametrize("zipped", [True, False])
def test_objects_beside_the_weights_are_never_built(own, drawn_faces, tmp_path, zipped):
    optimiser = torch.optim.Adam(own.parameters())
    own(torch.zeros(1, 3, 16, 16)).sum().backward()
    optimiser.step()
    torch.save(own.state_dict(), tmp_path / "weights.pt")
    cli(*evaluation(tmp_path / "net.toml", drawn_faces, tmp_path / "plain"))
    saved = {"log": Logger(tmp_path / "built"), "meter": Meter(), "best": {"f1": torch.ones(())}}
    saved |= {"optimizer": optimiser.state_dict(), "state_dict": own.state_dict()}
    torch.save(saved, tmp_path / "weights.pt", _use_new_zipfile_serialization=zipped)
    cli(*evaluation(tmp_path / "net.toml", drawn_faces, tmp_path / "run"))
    np.testing.assert_allclose(stored_scores(tmp_path / "run"), stored_scores(tmp_path / "plain"))
    assert not (tmp_path / "built").exists()


def test_two_sets_of_weights_for_the_network_are_refused(own, drawn_faces, tmp_path):
    average = own.state_dict() | {"head.bias": torch.arange(7.0)}
    saved = {"state_dict": own.state_dict(), "state_dict_ema": average}
    torch.save(saved, tmp_path / "weights.pt")
    said = refusal(*evaluation(tmp_path / "net.toml", drawn_faces, tmp_path / "run"))
    assert "state_dict, state_dict_ema" in said


def test_a_mean_for_pixels_up_to_255_is_refused(own, drawn_faces, tmp_path):
    (tmp_path / "net.toml").write_text(f"{TOML}mean = [127.5]\nstd = [127.5]")
    said = refusal(*evaluation(tmp_path / "net.toml", drawn_faces, tmp_path / "run"))
    assert "a mean of 127.5 can't apply to pixels from 0 to 1" in said


def test_other_weights_under_the_same_name_are_not_resumed(own, drawn_faces, tmp_path):
    words = evaluation(tmp_path / "net.toml", drawn_faces, tmp_path / "run")
    torch.save(own.state_dict(), tmp_path / "weights.pt")
    cli(*words)
    torch.save(type(own)(7).state_dict(), tmp_path / "weights.pt")
    assert "the model changed" in refusal(*words)


@pytest.fixture
def timm_folder(tmp_path):
    torch.manual_seed(0)
    network = timm.create_model("test_resnet", num_classes=7).eval()
    config = {"label_names": CLASSES}
    timm.models.save_for_hf(
        network, tmp_path / "timm", model_config=config, safe_serialization=True
    )
    return network, tmp_path / "timm"


def test_a_timm_model_is_evaluated_as_timm_would(timm_folder, drawn_faces, tmp_path):
    network, folder = timm_folder
    cli(*evaluation(f"timm:{folder}", drawn_faces, tmp_path / "run"))
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    with torch.no_grad():
        expected = network(torch.stack([transform(p) for p in pictures(drawn_faces)[:8]])).softmax(
            1
        )
    np.testing.assert_allclose(stored_scores(tmp_path / "run")[:8], expected, atol=1e-5)


def test_a_timm_model_without_its_head_is_refused(timm_folder, drawn_faces, tmp_path):
    file = timm_folder[1] / "model.safetensors"
    save_file({k: v for k, v in load_file(file).items() if k != "fc.weight"}, file)
    assert "fc.weight" in refusal(*evaluation(f"timm:{file.parent}", drawn_faces, tmp_path / "run"))


def save_transformers_model(folder, processor):
    torch.manual_seed(0)
    config = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8, 8], depths=[1, 1], id2label=dict(enumerate(CLASSES))
    )
    network = transformers.ResNetForImageClassification(config).eval()
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return network


@pytest.mark.parametrize(
    "processor",
    [
        lambda: transformers.ViTImageProcessor(size={"height": 64, "width": 64}),
        lambda: transformers.ConvNextImageProcessor(size={"shortest_edge": 56}, crop_pct=0.875),
        lambda: transformers.BitImageProcessor(size={"shortest_edge": 64}, crop_size=56),
    ],
)
def test_a_transformers_model_is_evaluated_as_its_processor_would(processor, drawn_faces, tmp_path):
    network = save_transformers_model(tmp_path / "hf", processor())
    cli(*evaluation(f"hf:{tmp_path / 'hf'}", drawn_faces, tmp_path / "run"))
    with torch.no_grad():
        expected = network(**processor()(pictures(drawn_faces)[:8], return_tensors="pt")).logits
    np.testing.assert_allclose(stored_scores(tmp_path / "run")[:8], expected.softmax(1), atol=1e-3)


@pytest.mark.parametrize(
    ("lost", "trainable"),
    [("classifier.1.weight", True), ("resnet.embedder.embedder.convolution.weight", False)],
)
def test_a_transformers_model_never_runs_on_random_weights(drawn_faces, tmp_path, lost, trainable):
    save_transformers_model(tmp_path / "hf", transformers.ViTImageProcessor(size=32))
    file, model = tmp_path / "hf" / "model.safetensors", f"hf:{tmp_path / 'hf'}"
    save_file({k: v for k, v in load_file(file).items() if k != lost}, file, {"format": "pt"})
    assert lost in refusal(*evaluation(model, drawn_faces, tmp_path / "run"))
    words = training(drawn_faces, tmp_path / "tuned", "--train", model=model, epochs=1)
    cli(*words, status=0 if trainable else 2)


@pytest.mark.slow
@pytest.mark.may_skip
@pytest.mark.parametrize("model", ["timm:resnet18.a1_in1k", "hf:microsoft/resnet-50"])
def test_a_real_imagenet_model_needs_fine_tuning_and_learns(model, drawn_faces, tmp_path):
    message = refusal(*evaluation(model, drawn_faces, tmp_path / "plain"))
    if message.startswith("Error: Creating"):
        pytest.skip(f"{model} can't be downloaded: {message}")
    assert "--train" in message
    settings = {"size": 48, "epochs": 6, "batch_size": 16, "learning_rate": 0.001}
    result = cli_json(*training(drawn_faces, tmp_path / "run", "--train", model=model, **settings))
    first, *_, last = (row["train_loss"] for row in history(tmp_path / "run"))
    assert last < first - 0.1
    # In these few steps, the deeper network's accuracy is still luck.
    assert "resnet-50" in model or result["metrics"]["accuracy"]["value"] > 0.3
    cli(
        *evaluation(
            model_file(tmp_path / "run"), drawn_faces, tmp_path / "again", "--split", "holdout"
        )
    )
    np.testing.assert_allclose(
        stored_scores(tmp_path / "again"), stored_scores(tmp_path / "run"), atol=1e-5
    )


def test_the_emotiefflib_wrapper_names_classes_and_drops_other_outputs(
    drawn_faces, tmp_path, monkeypatch
):
    class Recognizer:
        """The package's interface. Contempt scores highest, then fear; valence is higher still."""

        def __init__(self, engine, model_name):
            names = "Anger Contempt Disgust Fear Happiness Neutral Sadness Surprise"
            self.idx_to_emotion_class = dict(enumerate(names.split()))

        def predict_emotions(self, images, logits):
            return None, np.tile([0, 3, 0, 2, 0, 0, 0, 0, 9, 9], (len(images), 1))

    package = types.SimpleNamespace(EmotiEffLibRecognizer=Recognizer)
    monkeypatch.setitem(sys.modules, "emotiefflib.facial_analysis", package)
    model = f"{EXAMPLES / 'emotiefflib_wrapper.py'}:EmotiEff"
    result = cli_json(*evaluation(model, drawn_faces, tmp_path / "run"), "--extra-classes", "mask")
    assert result["per_class"]["fear"]["predicted"] == result["samples"]
    assert result["choices"]["extra_classes"] == "mask (contempt)"
