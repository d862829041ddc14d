"""Small lossless videos, and a model that reads their brightness."""

from fractions import Fraction

import av
import numpy as np


def write_clip(path, frames, milliseconds=None, rotation=0, mirrored=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as video:
        stream = video.add_stream("png")
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt, stream.codec_context.time_base = "rgb24", Fraction(1, 1000)
        if rotation or mirrored:
            stream.set_display_rotation(rotation, hflip=mirrored)
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            frame.pts = milliseconds[index] if milliseconds else 40 * index
            frame.time_base = Fraction(1, 1000)
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    return path


def flat(colour, height=32, width=32):
    return np.full((height, width, 3), colour, np.uint8)


class Brightness:
    """The brighter, the happier."""

    classes = ("happy", "sad")

    def predict(self, samples):
        return [(level := sample.image.mean() / 255, 1 - level) for sample in samples]


class Colour:
    classes = ("red", "green", "blue")

    def predict(self, samples):
        return [self.classes[sample.image.mean(axis=(0, 1)).argmax()] for sample in samples]


BRIGHTNESS, COLOUR = f"{__file__}:Brightness", f"{__file__}:Colour"
