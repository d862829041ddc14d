"""Hub models at another size, with their own crop, and at a pinned revision."""

import numpy as np
import pytest
import timm
import torch
import transformers
from command_line import cli, cli_json, refusal
from mock_server import dead_url
from PIL import Image
from tiny_torch import model_file, stored_scores, training

from affectbench.models.torch.hub import TimmClassifier
from affectbench.models.torch.vision_language import load_hub_model
from affectbench.preprocess.images import normalised, resized_batch

CLASSES = ["neutral", "happy", "sad", "surprise", "fear", "disgust", "angry"]
SMALL = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
SMALL |= {"image_size": 32, "patch_size": 8, "initializer_range": 0.5}
LABELS = {"id2label": dict(enumerate(CLASSES))}
CONFIGS = {
    "vit": lambda: transformers.ViTConfig(**SMALL, **LABELS),
    "deit": lambda: transformers.DeiTConfig(
        **SMALL, **LABELS, architectures=["DeiTForImageClassification"]
    ),
    "clip": lambda: transformers.CLIPConfig(vision_config=SMALL, **LABELS),
    "dinov2": lambda: transformers.Dinov2Config(**SMALL, **LABELS),
}


def save_transformer(folder, family="vit", seed=0, processor=None):
    torch.manual_seed(seed)
    network = transformers.AutoModelForImageClassification.from_config(CONFIGS[family]()).eval()
    network.save_pretrained(folder)
    (processor or transformers.ViTImageProcessor(size=32)).save_pretrained(folder)
    return network


def save_timm(folder, architecture, **config):
    network = timm.create_model(architecture, num_classes=7).eval()
    network.pretrained_cfg |= config
    labels = {"label_names": CLASSES}
    timm.models.save_for_hf(network, folder, model_config=labels, safe_serialization=True)
    return network


def evaluation(model, manifest, out, *settings):
    flags = (word for setting in settings for word in ("--set", setting))
    return "run", "custom/emotion", "--model", model, "--data", manifest, "--out", out, *flags


def first_picture(manifest):
    name = min(line.split(",")[0] for line in manifest.read_text().splitlines()[1:])
    return Image.open(manifest.parent / name).convert("RGB")


@pytest.mark.parametrize("family", CONFIGS)
def test_a_transformer_takes_another_size(family, drawn_faces, tmp_path):
    network = save_transformer(tmp_path / "hf", family)
    cli(*evaluation(f"hf:{tmp_path / 'hf'}", drawn_faces, tmp_path / "run", "size=48"))
    pixels = transformers.ViTImageProcessor(size=48)(
        first_picture(drawn_faces), return_tensors="pt"
    )
    told = {} if family == "dinov2" else {"interpolate_pos_encoding": True}
    expected = network(**pixels, **told).logits.softmax(1).detach()
    np.testing.assert_allclose(stored_scores(tmp_path / "run")[:1], expected, atol=5e-3)


@pytest.mark.parametrize("hub", ["hf", "timm"])
def test_a_vit_is_fine_tuned_and_saved_at_another_size(hub, drawn_faces, tmp_path):
    save_transformer(tmp_path / hub) if hub == "hf" else save_timm(tmp_path / hub, "test_vit")
    model, out = f"{hub}:{tmp_path / hub}", tmp_path / "run"
    assert "whole number" in refusal(*evaluation(model, drawn_faces, out, "size=large"))
    result = cli_json(*training(drawn_faces, out, "--train", model=model, epochs=1, size=48))
    assert result["choices"]["input"].startswith("48×48")
    cli(*evaluation(model_file(out), drawn_faces, tmp_path / "again"), "--split", "holdout")
    np.testing.assert_allclose(stored_scores(tmp_path / "again"), stored_scores(out), atol=1e-5)


@pytest.mark.parametrize("share", [1.0, 0.875])
@pytest.mark.parametrize("mode", ["center", "squash", "border"])
def test_a_timm_model_gets_the_pixels_of_its_crop_mode(mode, share, tmp_path):
    config = {"crop_mode": mode, "crop_pct": share, "mean": (0.2, 0.4, 0.8)}
    network = save_timm(tmp_path, "test_resnet", **config)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    spec = TimmClassifier(str(tmp_path)).input
    for shape in [(90, 61), (47, 200), (64, 64), (100, 97)]:
        pixels = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
        ours = normalised(resized_batch([pixels], spec), spec)[0]
        np.testing.assert_allclose(ours, transform(Image.fromarray(pixels)), atol=1e-5)


def test_a_processor_that_squashes_and_then_crops_is_followed(tmp_path):
    save_transformer(tmp_path, processor=transformers.DeiTImageProcessor(size=40, crop_size=32))
    spec = load_hub_model(str(tmp_path)).input
    assert (spec.size, spec.center_crop, spec.crop_mode) == ((32, 32), 0.8, "squash")


def test_no_kernel_is_taken_from_the_hub(tmp_path, monkeypatch):
    save_transformer(tmp_path)
    given, load = {}, transformers.AutoModelForImageClassification.from_pretrained

    def noting(name, **options):
        given.update(options)
        return load(name, **options | {"use_kernels": False})

    monkeypatch.setattr(transformers.AutoModelForImageClassification, "from_pretrained", noting)
    load_hub_model(str(tmp_path))
    assert (given["use_kernels"], given["trust_remote_code"]) == (False, False)


def test_a_revision_is_loaded_named_and_part_of_the_model(drawn_faces, tmp_path, monkeypatch):
    """The hub is offline, and its cache holds two commits."""
    constants = {"HF_HUB_OFFLINE": True, "HF_HUB_CACHE": str(tmp_path), "ENDPOINT": dead_url()}
    for name, value in constants.items():
        monkeypatch.setattr(f"huggingface_hub.constants.{name}", value)
    repository, old, new = tmp_path / "models--nobody--tiny", "a" * 40, "b" * 40
    for seed, commit in enumerate((old, new)):
        save_transformer(repository / "snapshots" / commit, seed=seed)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(new)
    (repository / "refs" / "stable").write_text(old)
    pinned = load_hub_model("nobody/tiny", revision=old).version
    assert pinned == load_hub_model(str(repository / "snapshots" / old)).version
    assert pinned != load_hub_model("nobody/tiny").version

    run = evaluation("hf:nobody/tiny", drawn_faces, tmp_path / "run")
    assert "double quotes" in refusal(*run, "--set", "revision=1.0")
    assert cli_json(*run, "--set", "revision=stable")["choices"]["revision"] == old
    save_transformer(repository / "snapshots" / new, seed=0)
    (repository / "refs" / "stable").write_text(new)
    assert "the model changed" in refusal(*run, "--set", "revision=stable")
