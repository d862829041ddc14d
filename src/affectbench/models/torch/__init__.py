"""Models that need the `torch` extra."""

from affectbench.core.registry import require

require("torch", "torch", "safetensors")
