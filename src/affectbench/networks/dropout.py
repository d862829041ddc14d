"""Dropout that draws its mask several times faster on a CPU."""

import torch
from torch import nn

_LEVELS = 2**16


class Dropout(nn.Dropout):
    """torch draws a number per value, on one thread. Here each draw serves four values."""

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        if not (self.training and values.is_cpu):
            return super().forward(values)
        draws = torch.empty(values.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        kept = draws.view(torch.int16) >= round((self.p - 0.5) * _LEVELS)
        # In the values' own layout, or the product would leave channels-last.
        mask = kept.view(torch.uint8).as_strided(values.shape, torch.empty_like(values).stride())
        return (values * mask.to(values.dtype)).div_(1 - self.p)
