"""`hf:NAME` for a vision-language model, and the choice between it and an image classifier."""

import hashlib
import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import nn

from affectbench.core.errors import (
    IdleOptionError,
    LimitError,
    ModelError,
    OptionError,
    require_choice,
    some,
)
from affectbench.core.hashing import fingerprint
from affectbench.core.model import Answer
from affectbench.core.parallel import batches
from affectbench.core.samples import Pixels, Sample
from affectbench.models.chat import DEFAULT_MAX_TOKENS, conversation, require_whole_number
from affectbench.models.lora import adapter_digest, with_adapter
from affectbench.models.torch.hub import Repository
from affectbench.models.user_code import construct
from affectbench.training.devices import find_device

_PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_VALUES_PER_TENSOR = 4096
ALL_CARDS = "cuda:all"


def load_hub_model(name: str, /, **settings: Any) -> Any:
    """The `hf:` adapter. The model's config says which kind it is."""
    repository = Repository.at(name, settings.get("revision"))
    import transformers

    from affectbench.models.torch.hub import TransformersClassifier

    config = repository.load(transformers.AutoConfig)
    classifies = any("ImageClassification" in kind for kind in config.architectures or ())
    writes = type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    kind = VisionLanguageModel if writes and not classifies else TransformersClassifier
    return construct(partial(kind, name), f"hf:{name}", settings)


class VisionLanguageModel:
    """A local vision-language model.

    A batch rounds differently than its samples would alone, which can change a word. So its size
    is a setting, 1 by default, and a larger `--batch-size` is cut up to it.
    """

    output = "text"
    inputs = ("image",)
    takes_examples = True
    files = ()

    def __init__(
        self,
        name: str,
        /,
        max_tokens: int = DEFAULT_MAX_TOKENS,
        image_splitting: bool | None = None,
        device: str = "auto",
        precision: str = "auto",
        batch_size: int = 1,
        revision: str | None = None,
        size: int | None = None,
        adapter: str | Path | None = None,
    ) -> None:
        require_whole_number("batch_size", batch_size, 1)
        require_whole_number("max_tokens", max_tokens, 1)
        require_choice("--set precision", precision, ("auto", *_PRECISIONS))
        if not isinstance(image_splitting, bool | None):
            raise OptionError(
                f"--set image_splitting takes true or false, not '{image_splitting}'."
            )
        spread = device == ALL_CARDS
        self.device = find_device("cuda" if spread else device)
        repository = Repository.at(name, revision)
        lora = None if adapter is None else Path(str(adapter)).expanduser()
        # A record names these only where they are used.
        further = {"size": size, "adapter": lora and adapter_digest(lora)}
        import transformers

        self.processor = repository.load(transformers.AutoProcessor)
        if not getattr(self.processor, "chat_template", None):
            raise ModelError(f"{name} has no chat template. Use its instruction-tuned version.")
        images = self.processor.image_processor
        if hasattr(images, "do_image_splitting"):
            image_splitting = (
                images.do_image_splitting if image_splitting is None else image_splitting
            )
        elif image_splitting is not None:
            raise IdleOptionError(f"{name} does not split images. Leave out --set image_splitting.")
        own_images = images.to_dict()
        if image_splitting is not None:
            images.do_image_splitting = image_splitting
        if size is not None:
            _resize_tiles(self.processor, size, name)
        self.network = _whole_network(repository, precision, self.device, spread)
        self._max_tokens, self.batch_size = max_tokens, batch_size
        if batch_size > 1:
            tokenizer = self.processor.tokenizer
            tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        self._stops = _stop_tokens(self.network.generation_config.eos_token_id)

        names = {dtype: short for short, dtype in _PRECISIONS.items()}
        precision = names.get(self.network.dtype, str(self.network.dtype))
        cards = sorted({str(weight.device) for weight in self.network.parameters()})
        self.destination = f"{name} on this machine ({', '.join(cards) if spread else self.device})"
        self.version = fingerprint(
            _sampled_digest(self.network),
            self.processor.chat_template,
            own_images,
            self.network.generation_config.to_diff_dict() | {"transformers_version": None},
        )
        if lora:
            self.network = with_adapter(self.network, lora).eval()
        self.settings: dict[str, Any] = {
            "max_tokens": max_tokens,
            "image_splitting": image_splitting,
            "precision": precision,
            **{key: value for key, value in further.items() if value},
        }
        tiles = {None: "", True: ", with image splitting", False: ", without image splitting"}
        self.choices = {
            "input": f"the model's own{tiles[image_splitting]}",
            "decoding": f"greedy, at most {max_tokens} tokens",
            "precision": precision,
            **repository.choices,
        }
        if size:
            self.choices["input"] += f", at {size} px"
        if lora:
            self.choices["adapter"] = f"hash {str(further['adapter'])[:12]}"
            self.training_digests = tuple(lora.glob("*.seen"))  # If a run of ours trained it.
        # `choices` is part of the fingerprint, which stays as it was for the default.
        if batch_size > 1:
            self.choices["decoding"] += f", in batches of up to {batch_size}"

    def predict(self, samples: Sequence[Sample]) -> list[Answer]:
        parts = batches(samples, self.batch_size)
        return [answer for part in parts for answer in self._answers(part)]

    def _answers(self, samples: Sequence[Sample]) -> list[Answer]:
        # A decoder writes on from the last token of its prompt, which must be no padding.
        side = "right" if self.network.config.is_encoder_decoder else "left"
        padding = {"padding": True, "padding_side": side} if len(samples) > 1 else {}
        inputs = self.processor.apply_chat_template(
            [conversation(sample, _picture) for sample in samples],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs=padding,
        )
        width = inputs["input_ids"].shape[1]
        asked = inputs["attention_mask"].sum(1).tolist() if padding else [width]
        with torch.inference_mode():
            rows = self.network.generate(
                **inputs.to(self.network.device, dtype=self.network.dtype),
                do_sample=False,
                num_beams=1,
                max_new_tokens=self._max_tokens,
            )
        return [self._answer(*row, width) for row in zip(rows.tolist(), asked, strict=True)]

    def _answer(self, tokens: list[int], asked: int, width: int) -> Answer:
        """A row is the prompt, or a decoder's start token, then the reply, and then padding."""
        start, first_new = (0, 1) if self.network.config.is_encoder_decoder else (width, width)
        ends = (n + 1 for n in range(first_new, len(tokens)) if tokens[n] in self._stops)
        written = tokens[start : next(ends, None)]
        cut_off = len(written) >= self._max_tokens and written[-1] not in self._stops
        text = self.processor.decode(written, skip_special_tokens=True)
        return Answer(text, asked, len(written), "cut_off" if cut_off else None)


def _picture(pixels: Pixels) -> dict[str, Any]:
    return {"type": "image", "image": Image.fromarray(pixels)}


def _resize_tiles(processor: Any, size: int, name: str) -> None:
    """SmolVLM and its kin give a token to each square of a fixed side."""
    images = processor.image_processor
    if not hasattr(images, "max_image_size"):
        raise IdleOptionError(f"{name} settles the size of its pictures. Leave out --set size.")
    own = images.max_image_size["longest_edge"]
    square = own // math.isqrt(processor.image_seq_len)
    if type(size) is not int or not 0 < size <= own or size % square:
        raise OptionError(f"--set size takes a multiple of {square} up to {own}, not '{size}'.")
    tiles = images.size["longest_edge"] // own if images.do_image_splitting else 1
    images.max_image_size, images.size["longest_edge"] = {"longest_edge": size}, size * tiles
    processor.image_seq_len = (size // square) ** 2


def _whole_network(
    repository: Repository, precision: str, device: torch.device, spread: bool
) -> Any:
    """With `spread`, its layers are dealt out to all the cards that this process can see."""
    import transformers

    network, untrained = repository.network(
        transformers.AutoModelForImageTextToText,
        dtype=_PRECISIONS.get(precision, "auto"),
        device_map="auto" if spread else None,
    )
    if untrained:
        raise ModelError(
            f"{repository.name} has these weights missing or in another shape, so they would be "
            f"random: {some(untrained)}. Download or save the model again."
        )
    if not spread:
        return network.to(device)
    # What finds no room is left in main memory or on disk, where it would be many times slower.
    if any(weight.device.type != device.type for weight in network.parameters()):
        raise LimitError(
            f"{repository.name} does not fit into the free memory of the cards here. Use more "
            "cards, or for a model in fp32 --set precision=bf16."
        )
    return network


def _stop_tokens(given: int | Sequence[int] | None) -> set[int]:
    return {given} if isinstance(given, int) else set(given or ())


def _sampled_digest(network: nn.Module) -> str:
    """Evenly spaced values of every tensor: training moves them, and billions take too long."""
    digest = hashlib.sha256()
    for name, tensor in network.state_dict().items():
        values = tensor.reshape(-1)
        # An odd step walks through the columns of a matrix whose width is a power of two.
        picked = values[:: len(values) // _VALUES_PER_TENSOR | 1]
        digest.update(f"{name}{list(tensor.shape)}".encode())
        digest.update(picked.cpu().float().numpy().tobytes())
    return digest.hexdigest()
