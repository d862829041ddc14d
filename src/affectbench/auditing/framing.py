"""Whether pictures that go to a model whole are plainly not face crops."""

import statistics
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from PIL import Image

from affectbench.core.errors import SampleError
from affectbench.core.notices import Notice
from affectbench.core.records import Record
from affectbench.media.images import ImageFile
from affectbench.preprocess.viola_jones import detect_faces

_PICTURES_LOOKED_AT = 6
_SMALLEST_PHOTO, _SEARCHED_SIZE = 160, 480
# In a crop, the detector's box takes about 0.8 of the shorter side.
_LARGEST_FACE_SHARE = 0.6


def _face_share(record: Record) -> float:
    """The largest face's share of the shorter side, or 1 where none is seen."""
    with suppress(SampleError):
        picture = Image.fromarray(record.inputs["image"].load())
        if min(picture.size) >= _SMALLEST_PHOTO:
            picture.thumbnail((_SEARCHED_SIZE * 2, _SEARCHED_SIZE))
            widths = [right - left for left, _, right, _ in detect_faces(np.asarray(picture))]
            return max(widths, default=min(picture.size)) / min(picture.size)
    return 1.0


def uncropped(test: Sequence[Record]) -> list[Notice]:
    looked_at = test[:: max(1, len(test) // _PICTURES_LOOKED_AT)][:_PICTURES_LOOKED_AT]
    if not all([*map(type, record.inputs.values())] == [ImageFile] for record in looked_at):
        return []
    share = statistics.median(map(_face_share, looked_at))
    message = (
        f"The pictures seem not to be face crops: a face takes about {share:.0%} of their shorter "
        "side, and the model gets them whole. --detect viola-jones crops them, and --detect none "
        "says that this is meant."
    )
    return [Notice("not-face-crops", message)] if share < _LARGEST_FACE_SHARE else []
