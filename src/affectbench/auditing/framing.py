"""Whether pictures that would go to a model whole are plainly not face crops."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from PIL import Image

from affectbench.core.errors import SampleError
from affectbench.core.hashing import seeded_order
from affectbench.core.records import Record
from affectbench.media.images import ImageArray, ImageBytes, ImageFile
from affectbench.preprocess.viola_jones import detect_faces

_PICTURES_LOOKED_AT = 8
_SMALLEST_PHOTO, _SEARCHED_SIDES = 160, (400, 1000)
# In a crop, the detector's box takes about 0.8 of the shorter side.
_LARGEST_FACE_SHARE, _WIDEST_CROP = 0.6, 1.3


def _is_whole(record: Record) -> bool:
    """By a detector that needs no download, so that every machine gives the same answer."""
    with suppress(SampleError):
        picture = Image.fromarray(record.inputs["image"].load())
        shorter = min(picture.size)
        if shorter >= _SMALLEST_PHOTO and picture.width >= _WIDEST_CROP * picture.height:
            return True  # A camera's frame, whose faces may be too small for this detector.
        for side in _SEARCHED_SIDES if shorter >= _SMALLEST_PHOTO else ():
            resized = picture.resize([round(length * side / shorter) for length in picture.size])
            if widths := [right - left for left, _, right, _ in detect_faces(np.asarray(resized))]:
                return max(widths) < _LARGEST_FACE_SHARE * side
            if shorter <= side:
                break
    return False


def are_whole_photos(test: Sequence[Record]) -> bool:
    """A quarter suffices, since the detector misses many faces in photos."""
    records = {record.id: record for record in test}
    looked_at = [records[name] for name in seeded_order(records, 0, "")[:_PICTURES_LOOKED_AT]]
    for record in looked_at:
        is_plain = isinstance(record.inputs.get("image"), ImageFile | ImageBytes | ImageArray)
        # Landmarks come with a picture that may be whole, and streams with one that is meant to be.
        if "landmarks" not in record.inputs and (not is_plain or "context" in record.inputs):
            return False
    return 4 * sum(map(_is_whole, looked_at)) >= len(looked_at) > 0
