"""Networks with several outputs, training checkpoints, linear probes and zero-shot models."""

import json
import os
from argparse import Namespace

import numpy as np
import pytest
import timm
import torch
import transformers
from command_line import cli, cli_json, refusal
from PIL import Image
from tiny_torch import model_file, stored_scores, training, weights
from tokenizers import Tokenizer, models, pre_tokenizers
from torch import nn
from two_domains import CLASSES, sample

from affectbench import ImageSpec
from affectbench.core.emotions import BASIC_SEVEN
from affectbench.extend_torch import ImageFeed, Recipe, Supervised
from affectbench.models.torch.zero_shot import ZeroShot

NET = """
from torch import nn

class Net(nn.Module):
    seen = 0

    def __init__(self, form):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(3, 16, 4, 2), nn.BatchNorm2d(16), nn.Flatten())
        self.head, self.form = nn.Linear(16 * 15 * 15, 7), form

    def forward(self, images):
        logits = self.head(features := self.body(images))
        if self.form == "counted":
            print("images", images.shape[0])
        forms = {"tuple": (features, logits), "dict": {"f": features, "z": logits}}
        return logits * 2 if self.form == "scaled" else forms.get(self.form, logits)
"""
TINY = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}


def own(folder, form="plain", keys="", **beside):
    (folder / "net.py").write_text(NET)
    (folder / "net.toml").write_text(
        f'kind = "torch"\nmodel = "net.py:Net"\npath = "w.pt"\n'
        f"classes = {json.dumps(BASIC_SEVEN)}\n{keys}\n"
        f'settings.form = "{form}"\ninput.size = [32, 32]'
    )
    exec(NET, defined := {})
    torch.manual_seed(0)
    network = defined["Net"](form)
    torch.save({"state_dict": network.state_dict(), **beside}, folder / "w.pt")
    return folder / "net.toml", network


def evaluation(model, manifest, out, *more):
    return "run", "custom/emotion", "--model", model, "--data", manifest, "--out", out, *more


@pytest.mark.parametrize(("form", "read"), [("tuple", "1"), ("dict", '"z"')])
def test_a_tuple_or_dict_is_read_as_told_and_never_guessed(form, read, drawn_faces, tmp_path):
    cli(*evaluation(own(tmp_path)[0], drawn_faces, tmp_path / "plain"))
    run = evaluation(own(tmp_path, form)[0], drawn_faces, tmp_path / "run")
    assert "shaped [7]" in refusal(*run)
    own(tmp_path, form, f"read = {read}")
    assert cli_json(*run)["choices"]["outputs read"] == read.strip('"')
    np.testing.assert_allclose(
        stored_scores(tmp_path / "run"), stored_scores(tmp_path / "plain"), atol=1e-6
    )


@pytest.mark.parametrize("numpy_core", ["_core", "core"])
def test_numbers_and_arguments_may_lie_beside_the_weights(numpy_core, drawn_faces, tmp_path):
    beside = {"best": np.float64(0.9), "epoch": np.int64(3), "curve": np.ones(3, np.float32)}
    file, network = own(tmp_path)
    content = {"model": network.state_dict(), "args": Namespace(rate=np.float32(1)), **beside}
    torch.save(content, tmp_path / "w.pt", _use_new_zipfile_serialization=False)
    saved = (tmp_path / "w.pt").read_bytes()
    (tmp_path / "w.pt").write_bytes(saved.replace(b"numpy._core", f"numpy.{numpy_core}".encode()))
    assert cli_json(*evaluation(file, drawn_faces, tmp_path / "run"))["samples"] == 140


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.makedirs, (self.path,)


def test_any_other_object_is_never_built(drawn_faces, tmp_path):
    file, _ = own(tmp_path, recorder=np.array([MakesFolder(tmp_path / "ran")], object))
    assert "not a checkpoint of plain tensors" in refusal(
        *evaluation(file, drawn_faces, tmp_path / "run")
    )
    own(tmp_path, recorder=MakesFolder(tmp_path / "ran"))
    assert "never loaded" in refusal(*evaluation(file, drawn_faces, tmp_path / "run"))
    assert not (tmp_path / "ran").exists()


def test_a_probe_sees_each_image_once_and_moves_only_the_head(drawn_faces, tmp_path):
    file, network = own(tmp_path, "counted")
    done = cli(*training(drawn_faces, tmp_path / "run", "--train", "--json", model=file, freeze=1))
    counts = [line.split()[1] for line in done.stderr.splitlines() if line.startswith("images")]
    # 112 faces train and validate for 40 epochs. Each loading tries two blank images.
    assert 112 <= sum(int(count) for count in counts if count.isdigit()) <= 120
    before, after = network.state_dict(), weights(tmp_path / "run")
    assert {name for name in before if not before[name].equal(after[name])} == {
        "head.weight",
        "head.bias",
    }
    assert json.loads(done.stdout)["metrics"]["accuracy"]["value"] > 0.3


def test_the_backbone_moves_at_its_own_rate(drawn_faces, tmp_path):
    file, network = own(tmp_path)
    rates = {"learning_rate": 1e-2, "backbone_rate": 1e-5, "schedule": "constant"}
    out = tmp_path / "run"
    cli(*training(drawn_faces, out, "--train", model=file, epochs=1, batch_size=200, **rates))
    # Sorted, as the head's rows follow the benchmark's order of classes.
    steps = {n: w.sort(0)[0] - weights(out)[n].sort(0)[0] for n, w in network.named_parameters()}
    moved = {name: step.abs().max().item() for name, step in steps.items()}
    # Adam's first step is as long as its rate.
    assert moved["head.weight"] == pytest.approx(1e-2, rel=0.05)
    assert moved["body.0.weight"] == pytest.approx(1e-5, rel=0.05)


@pytest.mark.parametrize("hub", ["hf", "timm"])
def test_a_hub_backbone_is_probed_and_loads_again(hub, drawn_faces, tmp_path):
    if hub == "hf":
        config = transformers.Dinov2Config(**TINY, image_size=32, patch_size=8)
        transformers.Dinov2Model(config).save_pretrained(tmp_path / hub)
        transformers.ViTImageProcessor(size=32).save_pretrained(tmp_path / hub)
    else:
        backbone = timm.create_model("test_resnet", num_classes=0)
        timm.models.save_for_hf(backbone, tmp_path / hub, safe_serialization=True)
    model, out = f"{hub}:{tmp_path / hub}", tmp_path / "run"
    cli(*training(drawn_faces, out, "--train", model=model, freeze="true", epochs=2, size=32))
    cli(*evaluation(model_file(out), drawn_faces, tmp_path / "again", "--split", "holdout"))
    np.testing.assert_allclose(stored_scores(tmp_path / "again"), stored_scores(out), atol=1e-5)
    assert np.ptp(stored_scores(out)) > 0


def test_settings_that_would_do_nothing_or_harm_are_refused(drawn_faces, tmp_path):
    def refused(model, *more, **settings):
        return refusal(*training(drawn_faces, tmp_path / "run", *more, model=model, **settings))

    assert "random weights" in refused("compact", freeze="true")
    assert "plain stage" in refused("r3d", mixup=0.2)
    assert "ends in one linear" in refused(own(tmp_path, "scaled")[0], "--train", freeze="true")


def test_mixup_is_the_loss_of_blended_images_and_labels():
    samples = [sample(np.full((2, 2, 3), 80 * n, np.uint8), name) for n, name in enumerate(CLASSES)]
    network, feed = nn.Sequential(nn.Flatten(), nn.Linear(12, 3)), ImageFeed(ImageSpec((2, 2)))
    stage = Supervised(network, samples, CLASSES, feed, Recipe(mixup=2, training_precision="fp32"))
    network[1].weight.data = torch.arange(36.0).view(3, 12) / 10
    torch.manual_seed(0)
    share = torch.distributions.Beta(2.0, 2.0).sample()
    blend = (1 - share) * torch.eye(3) + share * torch.eye(3).roll(1, 0)
    images = (blend @ torch.tensor([0, 80, 160.0]) / 255)[:, None].expand(3, 12)
    torch.manual_seed(0)
    loss = stage.loss(stage.load(torch.arange(3)))
    torch.testing.assert_close(loss, nn.functional.cross_entropy(network(images), blend))


@pytest.fixture(params=["Siglip", "CLIP"])
def towers(request, tmp_path):
    words = ["<pad>", "?", "happy", "sad", "face", "glad"]
    words = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "?"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>")
    config = getattr(transformers, f"{request.param}Config")(
        text_config=TINY | {"vocab_size": 6, "max_position_embeddings": 12, "eos_token_id": 2},
        vision_config=TINY | {"image_size": 32, "patch_size": 8},
    )
    torch.manual_seed(0)
    network = transformers.AutoModel.from_config(config).eval()
    network.logit_scale.data.fill_(2)
    processor = transformers.ViTImageProcessor(size=32)
    for part in (network, tokenizer, processor):
        part.save_pretrained(tmp_path / "towers")
    return tmp_path / "towers", network, tokenizer, processor


def test_zero_shot_scores_are_the_models_own_under_recorded_prompts(towers, drawn_faces, tmp_path):
    folder, network, tokenizer, processor = towers
    (prompts := tmp_path / "prompts.toml").write_text('sad = "sad face"\nhappy = ["glad face"]')
    run = evaluation(f"zero-shot:{folder}", drawn_faces, tmp_path / "run")
    result = cli_json(*run, "--set", f"prompts={prompts}")
    assert result["choices"]["prompts"] == 'sad: "sad face" | happy: "glad face"'
    first = min(line.split(",")[0] for line in drawn_faces.read_text().splitlines()[1:])
    pixels = processor(Image.open(drawn_faces.parent / first).convert("RGB"), return_tensors="pt")
    texts = tokenizer(["sad face", "glad face"], padding="max_length", max_length=12)
    expected = network(**pixels, **texts.convert_to_tensors("pt")).logits_per_image.softmax(1)
    np.testing.assert_allclose(stored_scores(tmp_path / "run")[:1], expected.detach(), atol=5e-3)
    prompts.write_text('sad = "sad face"\nhappy = ["happy face"]')
    assert "the model changed" in refusal(*run, "--set", f"prompts={prompts}")
    assert "needs {}" in refusal(*run, "--set", "template=a face")
    assert ZeroShot(str(folder), classes="sad,happy", template="{} face").settings["prompts"] == {
        "sadness": ["sad face"],
        "happiness": ["happy face"],
    }


HEADS = """
from torch import nn

class Net(nn.Module):
    def __init__(self, form):
        super().__init__()
        self.main, self.spare, self.form = nn.Linear(3, 7), nn.Linear(3, 7), form

    def forward(self, images):
        main, spare = (head(images.mean((2, 3))) for head in (self.main, self.spare))
        return {"one": main, "tuple": (main, spare), "sum": main + spare}[self.form]
"""


def two_heads(folder, form, keys=""):
    file, _ = own(folder, form, keys, names=np.array(["a"]))
    (folder / "net.py").write_text(HEADS)
    exec(HEADS, defined := {})
    torch.save(
        {"model": defined["Net"](form).state_dict(), "names": np.array(["a"])}, folder / "w.pt"
    )
    file.write_text(file.read_text().replace('"anger", "disgust"', '"disgust", "anger"'))
    return file


def scores_of(model, manifest, out):
    words = "predict", manifest.parent / "s01", "--model", model, "--no-annotate", "--out", out
    row = cli_json(*words, "--detect", "none")["rows"][0]
    return [row[name] for name in BASIC_SEVEN]


@pytest.mark.parametrize(("form", "keys"), [("one", ""), ("tuple", "read = 0")])
def test_the_head_that_answers_is_the_one_that_gets_new_classes(form, keys, drawn_faces, tmp_path):
    file, out = two_heads(tmp_path, form, keys), tmp_path / "run"
    cli(*training(drawn_faces, out, "--train", model=file, epochs=1, learning_rate=1e-9))
    before = scores_of(file, drawn_faces, tmp_path / "p")
    assert scores_of(model_file(out), drawn_faces, tmp_path / "p") == pytest.approx(
        before, abs=1e-5
    )
    if keys:
        file.write_text(file.read_text().replace("read = 0", "read = 1"))
        assert "net.toml has changed since" in refusal(
            *evaluation(model_file(out), drawn_faces, tmp_path / "r")
        )


def test_two_heads_that_answer_together_are_refused(drawn_faces, tmp_path):
    words = training(drawn_faces, tmp_path / "run", "--train", model=two_heads(tmp_path, "sum"))
    assert "several last layers (main, spare)" in refusal(*words)
