"""Faces with their landmarks, which follow every move of the image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from affectbench.core.errors import ModelError
from affectbench.core.image_spec import ImageSpec
from affectbench.core.samples import Sample
from affectbench.suites.cd_fer.heads import LANDMARKS, Faces
from affectbench.training.devices import send
from affectbench.training.feeds import Arrays, Feed
from affectbench.training.image_feed import augmented, byte_batch, standardised, to_unit_range
from affectbench.training.recipe import Recipe

# Each edge moves by up to its padding, which is a tenth of the face and a twelfth of the crop.
_ZOOM = 1 / 6
_MIRRORED = [1, 0, 2, 4, 3]
_JITTERED_SHARE, _JITTER = 0.3, 0.1
_LEAST_STRETCH, _MOST_STRETCH = 0.02, 0.15


def moved(points: torch.Tensor, moves: torch.Tensor) -> torch.Tensor:
    """A move is a 3×3 matrix per face, on coordinates that run from −1 to 1."""
    projected = moves @ functional.pad(points, (0, 1), value=1.0).mT
    return (projected[..., :2, :] / projected[..., 2:, :]).mT


def warped(images: torch.Tensor, moves: torch.Tensor) -> torch.Tensor:
    count, _, height, width = images.shape
    same = torch.eye(2, 3, device=images.device)[None]
    pixels = functional.affine_grid(same, [1, 1, height, width], align_corners=False)
    grid = moved(pixels.flatten(0, 2), send(moves.inverse(), images.device))
    limit = 1 - 1 / max(height, width)  # Clamping repeats the border.
    grid = grid.reshape(count, height, width, 2).clamp(-limit, limit)
    return functional.grid_sample(images, grid, align_corners=False)


@dataclass(frozen=True)
class FaceFeed(Feed):
    """The feed of cross-domain networks. A face is of the source if it has a label."""

    spec: ImageSpec
    reads_landmarks: bool = True

    def stacked(self, samples: Sequence[Sample]) -> Arrays:
        unused = np.zeros((LANDMARKS, 2), np.float32)
        points = [sample.landmarks if self.reads_landmarks else unused for sample in samples]
        if any(found is None for found in points):
            raise ModelError(
                "This model reads five landmarks, and there are none here. Run it on a "
                "cross-domain benchmark, such as custom/cross-domain."
            )
        return {
            "image": byte_batch(samples, self.spec),
            "landmarks": torch.from_numpy(np.stack(points)).float(),
            "source": torch.tensor([sample.label is not None for sample in samples]),
        }

    def moves(self, points: torch.Tensor, recipe: Recipe | None) -> torch.Tensor | None:
        """In training, a zoom along each axis and a flip."""
        if recipe is None:
            return None
        across, down, flip = torch.rand(3, len(points)) * 2 - 1
        across, down = (1 / (1 + draw * _ZOOM * recipe.warp) for draw in (across, down))
        across = torch.where((flip < 0) & recipe.flip, -across, across)
        return torch.diag_embed(torch.stack([across, down, torch.ones_like(down)], dim=1))

    def network_input(self, batch: Arrays, device: torch.device, recipe: Recipe | None) -> Faces:
        images, landmarks = to_unit_range(batch["image"], device), batch["landmarks"]
        if (moves := self.moves(landmarks * 2 - 1, recipe)) is not None:
            images, landmarks = warped(images, moves), (moved(landmarks * 2 - 1, moves) + 1) / 2
            landmarks = torch.where(
                moves.det()[:, None, None] < 0, landmarks[:, _MIRRORED], landmarks
            )
        if recipe:
            images = augmented(images, recipe.model_copy(update={"flip": False, "warp": 0}))
        return Faces(
            standardised(images, self.spec), send(landmarks, device), send(batch["source"], device)
        )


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
    """FTDNN's: the eyes are level, and in training the face is jittered or stretched."""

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
