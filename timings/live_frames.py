"""What `affectbench.load` adds to a bare loop of the same detector and graph, and its memory.

    python timings/live_frames.py london [--frames 10000]

A face of the London set moves over a frame of 640 × 480. The two sides take each frame in turns,
and their processor time is counted, so other work on the machine weighs on both alike.
"""

import argparse
import resource
import time
from pathlib import Path

import numpy as np
from machine import processor_name
from PIL import Image

import affectbench
from affectbench.models.named import named_model_files
from affectbench.preprocess.detectors import USUAL_CROP, YUNET, cut
from affectbench.preprocess.onnx_sessions import open_session

MODEL, WARM_UP, PLACES = "compact-fer2013", 20, 40


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("london", type=Path)
    parser.add_argument("--turns", type=int, default=500)
    parser.add_argument("--frames", type=int, default=10_000)
    given = parser.parse_args()
    portrait, frames = Image.open(given.london / "smiling_front" / "001_08.jpg"), []
    for step in range(PLACES):
        frame = Image.new("RGB", (640, 480), "grey")
        frame.paste(portrait, (8 * min(step, PLACES - step), 15))
        frames.append(np.asarray(frame))
    predictor = affectbench.load(MODEL, "yunet", min_confidence=0.5)
    graph = open_session(str(named_model_files()[MODEL].with_suffix(".onnx")))
    name = graph.get_inputs()[0].name

    def bare(pixels):
        labels = []
        for face in YUNET.find(pixels):
            grey = Image.fromarray(cut(pixels, YUNET.region(face, USUAL_CROP))).convert("L")
            small = np.asarray(grey.resize((48, 48), Image.Resampling.BILINEAR), np.float32)
            [scores] = graph.run(None, {name: (small[None, None] / 255 - 0.5) / 0.5})
            labels.append(predictor.classes[scores.argmax()])
        return labels

    def ours(pixels):
        return [face.label for face in predictor(pixels)]

    assert bare(frames[0]) == ours(frames[0]) != []
    seconds = {bare: 0.0, ours: 0.0}
    for turn in range(-WARM_UP, given.turns):
        for side in (bare, ours) if turn % 2 else (ours, bare):
            start = time.process_time()
            side(frames[turn % PLACES])
            seconds[side] += (time.process_time() - start) * (turn >= 0)
    each = {side: f"{1000 * total / given.turns:.1f} ms" for side, total in seconds.items()}
    print(f"{processor_name()}; a frame takes {each[ours]}, and {each[bare]} in the bare loop")
    print(f"Ratio: {seconds[ours] / seconds[bare]:.3f}")
    for count in range(given.frames + 1):
        if count % max(1, given.frames // 5) == 0:
            print(f"After {count:,} more frames: {resident_megabytes():.1f} MB", flush=True)
        ours(frames[count % PLACES])


if __name__ == "__main__":
    main()
