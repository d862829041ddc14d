"""How a face is cut out, and how an image is prepared for a network."""

from dataclasses import dataclass
from typing import Literal

_CROPS = {"center": "centre crop", "squash": "squashed crop", "border": "bordered crop"}


@dataclass(frozen=True)
class ImageSpec:
    """A model's preprocessing. `size` is height, width. `mean` and `std` apply to pixel / 255.

    `gray3` is grey copied to three channels. The image is squeezed to `size`, unless
    `center_crop` gives the share of its shorter side that a crop from the middle keeps.
    `crop_mode` is timm's: `squash` keeps that share of both sides, and `border` of the longer
    side, with the mean's colour around the shorter.
    """

    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012

    size: tuple[int, int]
    color: Literal["rgb", "bgr", "gray", "gray3"] = "rgb"
    layout: Literal["nchw", "nhwc"] = "nchw"
    resize: Literal["nearest", "bilinear", "bicubic", "lanczos", "box"] = "bilinear"
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    center_crop: float | None = None
    crop_mode: Literal["center", "squash", "border"] = "center"

    def __post_init__(self) -> None:
        for name in ("size", "mean", "std"):  # Lists are as good, but a spec must be hashable.
            object.__setattr__(self, name, tuple(getattr(self, name)))
        if min(self.size) < 1:
            raise ValueError("size must be a positive height and width")
        if {len(self.mean), len(self.std)} - {1, self.channels}:
            raise ValueError(f"mean and std take one value, or one per channel ({self.channels})")
        if max(self.mean) > 1:
            raise ValueError(
                f"a mean of {max(self.mean):g} can't apply to pixels from 0 to 1. Divide mean and "
                "std by 255"
            )
        if min(self.std) <= 0:
            raise ValueError("std must be positive")
        if self.center_crop is not None and not 0 < self.center_crop <= 1:
            raise ValueError("center_crop must be above 0 and at most 1")
        if self.crop_mode not in (_CROPS if self.center_crop else ("center",)):
            raise ValueError(f"crop_mode is one of {', '.join(_CROPS)}, and needs center_crop")

    @property
    def channels(self) -> int:
        return 1 if self.color == "gray" else 3

    def describe(self) -> str:
        mean, std = (", ".join(f"{v:g}" for v in values) for values in (self.mean, self.std))
        crop = f"{_CROPS[self.crop_mode]} {self.center_crop:g}, " if self.center_crop else ""
        return (
            f"{self.size[0]}×{self.size[1]} {self.color}, {self.resize} resize, "
            f"{crop}mean {mean}, std {std}"
        )


IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
GRAY_48 = ImageSpec((48, 48), "gray", mean=(0.5,), std=(0.5,))


@dataclass(frozen=True)
class FaceCrop:
    """The [face] section of a model file.

    `crop` is the detector's `box`, a `square` about its centre, or `aligned`, which turns and
    scales the face so that its five points come closest to `points`. These are the eyes, the nose
    and the mouth's corners, image-left first, as x and y shares of the crop. `margin` adds that
    share of the side on each side. `detector` is the one that the model was made for.
    """

    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012

    detector: Literal["viola-jones", "mediapipe", "yunet"] | None = None
    crop: Literal["box", "square", "aligned"] | None = None
    margin: float = 0.0
    points: tuple[tuple[float, float], ...] | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.margin <= 1:
            raise ValueError("margin is a share of the side, from 0 to 1")
        if self.points is None:
            return
        shares = all(0 <= share <= 1 for point in self.points for share in point)
        if not (shares and len(self.points) == 5):
            raise ValueError("points are five pairs of x and y, as shares of the crop from 0 to 1")
        if self.points[0][0] >= self.points[1][0] or self.points[3][0] >= self.points[4][0]:
            raise ValueError(
                "of the eyes and the mouth's corners, the one with the lower x is first"
            )
        if self.crop not in (None, "aligned"):
            raise ValueError('points go with crop = "aligned"')

    @property
    def aligns(self) -> bool:
        return self.crop == "aligned" or self.points is not None

    def describe(self) -> str:
        points = ", ".join(f"{x:.3g} {y:.3g}" for x, y in self.points or ())
        shape = "aligned" if self.aligns else self.crop or "the detector's usual crop"
        margin = f", margin {self.margin:g}" if self.margin else ""
        return f"{shape}{points and f' to the points {points}'}{margin}"
