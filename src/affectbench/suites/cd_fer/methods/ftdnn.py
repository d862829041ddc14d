"""FTDNN: source-only training on grey faces whose eyes are level."""

import math

import torch

from affectbench.suites.cd_fer.methods.feed import FaceFeed, moved
from affectbench.training.recipe import Recipe

_JITTERED_SHARE, _JITTER = 0.3, 0.1
_LEAST_STRETCH, _MOST_STRETCH = 0.02, 0.15


def turns(angles: torch.Tensor, centres: torch.Tensor) -> torch.Tensor:
    moves, cos, sin = torch.eye(3).repeat(len(angles), 1, 1), angles.cos(), angles.sin()
    moves[:, :2, :2] = torch.stack([cos, -sin, sin, cos], dim=1).view(-1, 2, 2)
    moves[:, :2, 2] = centres - moved(centres[:, None], moves)[:, 0]
    return moves


def stretches(shares: torch.Tensor, sides: torch.Tensor) -> torch.Tensor:
    """In perspective: one side grows by a share, and its opposite stays. Side 0 is the right."""
    moves, tilt = torch.eye(3).repeat(len(shares), 1, 1), -shares / (2 + shares)
    moves[:, 0, 2], moves[:, 2, 0], moves[:, 1, 1] = tilt, tilt, 1 - tilt
    to_side = turns(sides * math.pi / 2, torch.zeros(len(sides), 2))
    return to_side @ moves @ to_side.mT


class EyeAlignedFeed(FaceFeed):
    def moves(self, points: torch.Tensor, recipe: Recipe | None) -> torch.Tensor:
        count, moves = len(points), super().moves(points, recipe)
        jitter = torch.zeros(count, 2)
        if moves is None:
            moves = torch.eye(3).expand(count, 3, 3)
        else:
            jittered = torch.rand(count) < _JITTERED_SHARE
            jitter = torch.randn(count, 2) * _JITTER * jittered[:, None]
            shares = torch.empty(count).uniform_(_LEAST_STRETCH, _MOST_STRETCH) * ~jittered
            moves = stretches(shares, torch.randint(4, (count,))) @ moves
        first, second = moved(points[:, :2], moves).unbind(1)
        across, down = (second - first).unbind(1)
        centres = (first + second) / 2 + jitter * across.hypot(down)[:, None]
        # After a flip the first eye is on the right, and the face must not turn upside down.
        return turns(-torch.atan2(down * across.sign(), across.abs()), centres) @ moves
