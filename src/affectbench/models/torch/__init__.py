"""Models that need the `torch` extra."""

from affectbench.core.extras import require

require("torch", "torch", "safetensors")
