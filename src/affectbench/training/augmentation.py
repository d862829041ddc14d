"""Random changes to a whole batch at once. The loop seeds torch's generator before each step."""

import torch
from torch.nn import functional

from affectbench.training.recipe import Recipe
from affectbench.training.transfers import send

# At strength 1: radians, log of the scale, and shift in half-widths. The mean view is zoomed in.
_TURN, _SCALE, _SHIFT, _MEAN_ZOOM = 0.2, 0.15, 0.12, 0.05
_CONTRAST, _BRIGHTNESS = 0.25, 0.125
_ERASED_SIDE = 0.3


def augmented(images: torch.Tensor, recipe: Recipe) -> torch.Tensor:
    """`images` are batch × channels × height × width, from 0 to 1."""
    count, size = len(images), images.shape[2:]
    # Drawn on the CPU, so that a seed gives the same pictures on every device.
    draws = send(torch.rand(10, count) * 2 - 1, images.device)
    flip, turn, scale, across, down, contrast, brightness, erase, erase_x, erase_y = draws
    if recipe.flip:
        images = torch.where(flip.view(-1, 1, 1, 1) < 0, images.flip(3), images)
    if recipe.warp:
        angle, shift = turn * _TURN * recipe.warp, _SHIFT * recipe.warp
        zoom = torch.exp((scale * _SCALE - _MEAN_ZOOM) * recipe.warp)
        cos, sin = zoom * angle.cos(), zoom * angle.sin()
        matrices = torch.stack([cos, -sin, across * shift, sin, cos, down * shift], 1).view(
            -1, 2, 3
        )
        grid = functional.affine_grid(matrices, [count, 1, *size], align_corners=False)
        # Clamping repeats the border, and unlike padding_mode="border" it exists on MPS.
        limit = 1 - 1 / max(size)
        images = functional.grid_sample(images, grid.clamp(-limit, limit), align_corners=False)
    if recipe.light:
        gain = 1 + contrast.view(-1, 1, 1, 1) * _CONTRAST * recipe.light
        images = (
            (images - 0.5) * gain + 0.5 + brightness.view(-1, 1, 1, 1) * _BRIGHTNESS * recipe.light
        )
    if recipe.erase:
        rows, columns = (
            (torch.linspace(-1, 1, side, device=images.device) - centre[:, None]).abs()
            < _ERASED_SIDE
            for side, centre in zip(size, (erase_y, erase_x), strict=True)
        )
        chosen = (erase + 1) / 2 < recipe.erase
        square = rows[:, :, None] & columns[:, None, :] & chosen[:, None, None]
        images = images.masked_fill(square[:, None], 0.5)
    return images
