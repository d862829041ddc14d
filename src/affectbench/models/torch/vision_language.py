"""`hf:NAME` for a vision-language model, and the choice between it and an image classifier."""

import hashlib
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from PIL import Image
from torch import nn

from affectbench.core.answers import Answer
from affectbench.core.errors import InputError, require_choice, some
from affectbench.core.extras import require
from affectbench.core.hashing import fingerprint
from affectbench.core.samples import Sample
from affectbench.models.chat import DEFAULT_MAX_TOKENS, require_whole_number
from affectbench.models.user_code import construct
from affectbench.networks.weights import unloaded_weights
from affectbench.training.devices import find_device

_PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_VALUES_PER_TENSOR = 4096


def load_hub_model(name: str, /, **settings: Any) -> Any:
    """The `hf:` adapter. The model's config says which kind it is."""
    require("hf", "transformers")
    import transformers

    from affectbench.models.torch.hub import TransformersClassifier

    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    classifies = any("ImageClassification" in kind for kind in config.architectures or ())
    writes = type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    kind = VisionLanguageModel if writes and not classifies else TransformersClassifier
    return construct(partial(kind, name), f"hf:{name}", settings)


class VisionLanguageModel:
    """A local vision-language model. Each sample is generated alone: padding changes answers."""

    output = "text"
    inputs = ("image",)
    batch_size = 1
    files = ()

    def __init__(
        self,
        name: str,
        /,
        max_tokens: int = DEFAULT_MAX_TOKENS,
        image_splitting: bool | None = None,
        device: str = "auto",
        precision: str = "auto",
    ) -> None:
        require_whole_number("max_tokens", max_tokens, 1)
        require_choice("--set precision", precision, ("auto", *_PRECISIONS))
        if not isinstance(image_splitting, bool | None):
            raise InputError(f"--set image_splitting takes true or false, not '{image_splitting}'.")
        import transformers

        self._device = find_device(device)
        processors: Any = transformers.AutoProcessor
        self._processor = processors.from_pretrained(name, trust_remote_code=False)
        if not getattr(self._processor, "chat_template", None):
            raise InputError(f"{name} has no chat template. Use its instruction-tuned version.")
        images = self._processor.image_processor
        if hasattr(images, "do_image_splitting"):
            image_splitting = (
                images.do_image_splitting if image_splitting is None else image_splitting
            )
        elif image_splitting is not None:
            raise InputError(f"{name} does not split images. Leave out --set image_splitting.")
        self._tiling = {} if image_splitting is None else {"do_image_splitting": image_splitting}
        self._network = _whole_network(name, precision).to(self._device)
        self._max_tokens = max_tokens
        self._stops = _stop_tokens(self._network.generation_config.eos_token_id)

        names = {dtype: short for short, dtype in _PRECISIONS.items()}
        precision = names.get(self._network.dtype, str(self._network.dtype))
        self.destination = f"{name} on this machine ({self._device})"
        self.version = fingerprint(
            _sampled_digest(self._network),
            self._processor.chat_template,
            images.to_dict(),
            self._network.generation_config.to_diff_dict() | {"transformers_version": None},
        )
        self.settings = {
            "max_tokens": max_tokens,
            "image_splitting": image_splitting,
            "precision": precision,
        }
        tiles = {None: "", True: ", with image splitting", False: ", without image splitting"}
        self.choices = {
            "input": f"the model's own{tiles[image_splitting]}",
            "decoding": f"greedy, at most {max_tokens} tokens",
            "precision": precision,
        }

    def predict(self, samples: Sequence[Sample]) -> list[Answer]:
        return [self._answer(sample) for sample in samples]

    def _answer(self, sample: Sample) -> Answer:
        image = {"type": "image", "image": Image.fromarray(sample.image)}
        inputs = self._processor.apply_chat_template(
            [{"role": "user", "content": [image, {"type": "text", "text": sample.question}]}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs=dict(self._tiling),
        ).to(self._device, dtype=self._network.dtype)
        with torch.inference_mode():
            (tokens,) = self._network.generate(
                **inputs, do_sample=False, num_beams=1, max_new_tokens=self._max_tokens
            )
        asked = inputs["input_ids"].shape[1]
        written = tokens[0 if self._network.config.is_encoder_decoder else asked :].tolist()
        cut_off = len(written) >= self._max_tokens and written[-1] not in self._stops
        text = self._processor.decode(written, skip_special_tokens=True)
        return Answer(text, asked, len(written), "cut_off" if cut_off else None)


def _whole_network(name: str, precision: str) -> Any:
    import transformers

    networks: Any = transformers.AutoModelForImageTextToText
    network, report = networks.from_pretrained(
        name,
        trust_remote_code=False,
        output_loading_info=True,
        ignore_mismatched_sizes=True,
        dtype=_PRECISIONS.get(precision, "auto"),
    )
    if untrained := unloaded_weights(report):
        raise InputError(
            f"{name} has these weights missing or in another shape, so they would be random: "
            f"{some(untrained)}. Download or save the model again."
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
