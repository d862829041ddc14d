from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from command_line import cli_json, refusal
from PIL import Image
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, models, pre_tokenizers

from affectbench.core.errors import InputError
from affectbench.models.loading import load_model
from affectbench.models.torch import vision_language
from affectbench.models.torch.vision_language import load_hub_model

WORDS = ["<pad>", "<end>", "<unknown>", "<image>", "which", "emotion", "fear", "anger", "sadness"]
TEMPLATE = "<image> {{ messages[0].content[1].text }}"
SAMPLES = [
    SimpleNamespace(image=np.full((9, 12, 3), colour, np.uint8), question=question)
    for colour, question in [((255, 0, 0), "which"), ((0, 0, 255), "which emotion emotion")]
]


def save_tiny_model(folder):
    """A random LLaVA whose own generation config asks for sampling."""
    words = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, "<unknown>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="<pad>", extra_special_tokens={"image_token": "<image>"}
    )
    images = transformers.CLIPImageProcessor(size={"shortest_edge": 8}, crop_size=8)
    processor = transformers.LlavaProcessor(images, tokenizer, patch_size=4, chat_template=TEMPLATE)
    small = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    small |= {"num_attention_heads": 2, "initializer_range": 1.0}
    config = transformers.LlavaConfig(
        vision_config=transformers.CLIPVisionConfig(image_size=8, patch_size=4, **small),
        text_config=transformers.LlamaConfig(vocab_size=len(WORDS), eos_token_id=None, **small),
        image_token_index=WORDS.index("<image>"),
        vision_feature_layer=-1,
    )
    torch.manual_seed(0)
    network = transformers.LlavaForConditionalGeneration(config).eval()
    network.generation_config.update(do_sample=True, temperature=5.0, suppress_tokens=[3])
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return network, processor


def change_weights(folder, change):
    weights = load_file(folder / "model.safetensors")
    change(weights, next(name for name in weights if "linear_1.weight" in name))
    save_file(weights, folder / "model.safetensors", {"format": "pt"})


def test_each_answer_is_the_likeliest_word_by_word_in_any_batch(tmp_path):
    network, processor = save_tiny_model(tmp_path)
    model = load_hub_model(str(tmp_path), max_tokens=6, device="cpu")
    assert (model.output, model.choices["precision"]) == ("text", "fp32")
    answers = model.predict(SAMPLES)
    assert answers == [model.predict([sample])[0] for sample in SAMPLES]
    assert answers[0].text != answers[1].text
    for sample, answer in zip(SAMPLES, answers, strict=True):
        inputs = processor(
            Image.fromarray(sample.image), f"<image> {sample.question}", return_tensors="pt"
        )
        tokens = inputs["input_ids"]
        for _ in range(6):
            logits = network(input_ids=tokens, pixel_values=inputs["pixel_values"]).logits[:, -1]
            logits[:, WORDS.index("<image>")] = -torch.inf
            tokens = torch.cat([tokens, logits.argmax(1, keepdim=True)], 1)
        assert answer.text == processor.decode(tokens[0, -6:], skip_special_tokens=True)
        assert (answer.prompt_tokens, answer.completion_tokens) == (tokens.shape[1] - 6, 6)
        assert answer.ending == "cut_off"


@pytest.fixture
def generated(monkeypatch):
    """The number of samples in each call of `generate`."""
    sizes, generate = [], transformers.LlavaForConditionalGeneration.generate

    def counting(network, **inputs):
        sizes.append(len(inputs["input_ids"]))
        return generate(network, **inputs)

    monkeypatch.setattr(transformers.LlavaForConditionalGeneration, "generate", counting)
    return sizes


def test_a_batch_of_unequal_prompts_and_replies_gives_each_its_own(tmp_path, generated):
    network, _ = save_tiny_model(tmp_path)
    # Its padding is a word, which would show in a reply that is not cut at its end.
    network.generation_config.update(eos_token_id=WORDS.index("fear"), pad_token_id=4)
    network.generation_config.save_pretrained(tmp_path)
    colours = np.random.default_rng(0).integers(0, 256, (9, 3))
    samples = [
        SimpleNamespace(image=np.full((9, 12, 3), colour, np.uint8), question="which " * number)
        for number, colour in enumerate(colours, 1)
    ]
    alone = load_hub_model(str(tmp_path), max_tokens=6).predict(samples)
    assert {answer.ending for answer in alone} == {None, "cut_off"}
    assert load_hub_model(str(tmp_path), max_tokens=6, batch_size=4).predict(samples) == alone
    assert generated == [1] * 9 + [4, 4, 1]


def test_batches_are_named_in_the_result_and_not_mixed_into_another_run(
    drawn_faces, tmp_path, generated
):
    save_tiny_model(tmp_path / "tiny")
    run = ("run", "custom/emotion", "--data", drawn_faces, "--limit", 8, "--out", tmp_path / "run")
    run += ("--model", f"hf:{tmp_path / 'tiny'}", "--set", "max_tokens=2")
    result = cli_json(*run, "--set", "batch_size=4")
    assert result["choices"]["decoding"] == "greedy, at most 2 tokens, in batches of up to 4"
    assert generated == [4, 4]
    assert "the model changed" in refusal(*run)


def test_a_spread_model_is_the_same_model_and_never_spills_from_its_cards(tmp_path, monkeypatch):
    """The CPU stands in for the cards, and the disk for main memory."""
    save_tiny_model(tmp_path)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    with pytest.raises(InputError, match="cuda"):
        load_hub_model(str(tmp_path), device="cuda:all")
    monkeypatch.setattr(vision_language, "find_device", lambda name: torch.device("cpu"))
    plain, spread = (
        load_model(f"hf:{tmp_path}", {"max_tokens": 3, "device": device}, None)
        for device in ("cpu", "cuda:all")
    )
    assert spread.identity() == plain.identity()
    assert spread.further_identity() == plain.further_identity()
    assert spread.instance.predict(SAMPLES) == plain.instance.predict(SAMPLES)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=16_000))
    with pytest.raises(InputError, match="does not fit"):
        load_hub_model(str(tmp_path), device="cuda:all")


def test_the_fingerprint_follows_the_weights_and_not_their_place(tmp_path):
    save_tiny_model(tmp_path / "a")
    before = load_hub_model(str(tmp_path / "a")).version
    moved = (tmp_path / "a").rename(tmp_path / "b")
    assert load_hub_model(str(moved)).version == before
    change_weights(moved, lambda weights, name: weights[name].add_(1e-3))
    assert load_hub_model(str(moved)).version != before


def test_missing_weights_are_named(tmp_path):
    save_tiny_model(tmp_path)
    change_weights(tmp_path, dict.pop)
    with pytest.raises(InputError, match=r"would be random: .*linear_1\.weight"):
        load_hub_model(str(tmp_path))


@pytest.mark.parametrize(
    "settings",
    [
        {"max_token": 3},
        {"precision": "int8"},
        {"image_splitting": False},
        {"batch_size": 0},
        {"revision": "main"},
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(tmp_path, settings):
    save_tiny_model(tmp_path)
    with pytest.raises(InputError, match=next(iter(settings))):
        load_hub_model(str(tmp_path), **settings)
