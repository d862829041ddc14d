"""The folder of a LoRA adapter, as PEFT writes it."""

from pathlib import Path
from typing import Any

from affectbench.core.errors import ModelError, NotFoundError, some
from affectbench.core.hashing import digest_file, fingerprint
from affectbench.core.registry import require
from affectbench.store.files import read_json

CONFIG = "adapter_config.json"


def refuse_adapter_as_model(name: str) -> None:
    if (config := Path(name, CONFIG)).is_file():
        base = read_json(config).get("base_model_name_or_path") or "BASE"
        raise ModelError(
            f"{name} holds a LoRA adapter, which is not a whole model. Give --model hf:{base} "
            f"--set adapter={name}"
        )


def adapter_files(folder: Path) -> list[Path]:
    return [folder / CONFIG, *sorted(folder.glob("adapter_model.*"))]


def adapter_digest(folder: Path) -> str:
    files = adapter_files(folder)
    if not (files[0].is_file() and files[1:]):
        raise NotFoundError(
            f"--set adapter takes a folder with {CONFIG} and adapter_model.safetensors, and "
            f"{folder} is none."
        )
    return fingerprint([*map(digest_file, files)])


def with_adapter(network: Any, folder: Path, *, trainable: bool = False) -> Any:
    """PEFT only warns of weights that find no place, and the base alone would be scored."""
    require("tune", "peft")
    import peft

    config = peft.PeftConfig.from_pretrained(str(folder))
    config.inference_mode, config.base_model_name_or_path = not trainable, None
    adapted = peft.get_peft_model(network, config)
    report = adapted.load_adapter(str(folder), "default", trainable, str(network.device))
    if misfits := [*report.unexpected_keys, *report.missing_keys]:
        raise ModelError(
            f"The adapter in {folder} was made for another model, as these weights show: "
            f"{some(misfits, 2)}. Name the model that it was trained on."
        )
    return adapted
