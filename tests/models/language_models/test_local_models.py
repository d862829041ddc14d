from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, models, pre_tokenizers

from affectbench.core.errors import InputError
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
    "settings", [{"max_token": 3}, {"precision": "int8"}, {"image_splitting": False}]
)
def test_a_setting_that_would_do_nothing_is_refused(tmp_path, settings):
    save_tiny_model(tmp_path)
    with pytest.raises(InputError, match=next(iter(settings))):
        load_hub_model(str(tmp_path), **settings)
