"""How a model wants a detected face to be cut out."""

from dataclasses import dataclass
from typing import Literal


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
