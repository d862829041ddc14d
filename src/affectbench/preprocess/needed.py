"""An input that a clip model can't do without."""

from affectbench.core.errors import InputError
from affectbench.core.samples import Pixels, Sample


def needed(sample: Sample, name: str) -> Pixels:
    pixels: Pixels | None = sample.input(name)
    if pixels is None:
        raise InputError(
            f"This model reads clips, and these samples have no '{name}'. Run it on a "
            "benchmark of clips, such as custom/micro."
        )
    return pixels
