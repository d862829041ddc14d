"""A random model of SmolVLM's kind with a few words, and pictures whose colour is their class."""

import numpy as np
import torch
import transformers
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers

EMOTIONS = ("anger", "fear", "happiness")
MARKS = ["<pad>", "<end>", "<unknown>", "<image>", "<fake_token_around_image>", "<global-img>"]
TEMPLATE = (
    "{% for m in messages %}{{ m.role }} {% for part in m.content %}"
    "{{ '<image>' if part.type == 'image' else part.text }} {% endfor %}<end> {% endfor %}"
    "{% if add_generation_prompt %}assistant {% endif %}"
)


def save_tiny_smolvlm(folder, layers=1):
    names = [*MARKS, "user", "assistant", *EMOTIONS]
    words = Tokenizer(models.WordLevel({word: n for n, word in enumerate(names)}, "<unknown>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="<pad>", eos_token="<end>"
    )
    side = {"longest_edge": 16}
    images = transformers.Idefics3ImageProcessor(
        size=side, max_image_size=side, do_image_splitting=False
    )
    processor = transformers.Idefics3Processor(images, tokenizer, 4, chat_template=TEMPLATE)
    small = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": layers}
    small |= {"num_attention_heads": 2, "initializer_range": 0.2}
    text = {
        "vocab_size": len(tokenizer),
        "pad_token_id": 0,
        "bos_token_id": None,
        "eos_token_id": 1,
    }
    config = transformers.Idefics3Config(
        vision_config={"image_size": 16, "patch_size": 4, **small},
        text_config={"model_type": "llama", **text, **small},
        image_token_id=MARKS.index("<image>"),
        pad_token_id=0,
        scale_factor=2,
        initializer_range=0.2,
    )
    torch.manual_seed(0)
    network = transformers.Idefics3ForConditionalGeneration(config)
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return network


def speckled(number):
    """Its strongest channel is its class, and its first red value its number."""
    pixels = np.random.default_rng(number).integers(0, 60, (16, 16, 3), np.uint8)
    pixels[..., number % 3] += 190
    pixels[0, 0, 0] = number
    return pixels


def split_of(number):
    return "train" if number < 24 else "validation" if number < 30 else "test"


def write_speckles(folder):
    folder.mkdir(exist_ok=True)
    rows = ["id,path,gold,split"]
    for number in range(36):
        Image.fromarray(speckled(number)).save(folder / f"{number}.png")
        rows.append(f"face{number},{number}.png,{EMOTIONS[number % 3]},{split_of(number)}")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder / "manifest.csv"
