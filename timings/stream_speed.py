"""From a video to explanations with all four streams: frames a second, and peak memory.

    python timings/stream_speed.py VIDEO_OF_ONE_PERSON

The video is played back and forth at 30 frames a second to make a short and a long one. Each goes
through `affectbench predict --explain` as a whole process, start-up and the annotated video
included. No model names the place. The network has had one epoch on made-up labels, since its
weights don't change its speed.
"""

import argparse
import os
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

from machine import measure, processor_name

from affectbench.media.video import Frame, read_frames, video_writer
from affectbench.store.mediapipe import VARIABLE, model_folder

AFFECTBENCH = ("-m", "affectbench")
RATE, MOST_SOURCE_FRAMES, TRAINING_CLIP_FRAMES = 30, 60, 12


def write_loop(source: Path, file: Path, frames: int) -> Path:
    pictures = [frame.pixels for frame in islice(read_frames(source), MOST_SOURCE_FRAMES)]
    with video_writer(file) as write:
        for index, pixels in enumerate(islice(cycle(pictures + pictures[::-1]), frames)):
            write(Frame(index, index / RATE, pixels))
    return file


def trained_model(source: Path, folder: Path) -> Path:
    write_loop(source, folder / "train.mp4", 2 * TRAINING_CLIP_FRAMES)
    rows = [
        f"train.mp4,{('happy', 'sad')[n % 2]},{n},{n},{n + TRAINING_CLIP_FRAMES - 1},"
        f"{'train' if n < 4 else 'test'},office"
        for n in range(6)
    ]
    header = "path,label,subject,first_frame,last_frame,split,place"
    (folder / "clips.csv").write_text("\n".join([header, *rows]))
    command = ["run", "emersk/fabo", "--model", "emersk", "--data", folder / "clips.csv"]
    options = ["--out", folder / "run", "--set", "epochs=1", "--select", "last"]
    measure(*AFFECTBENCH, *command, *options, "--json")
    return next(folder.glob("run/jobs/*/model/model.toml"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("video", type=Path)
    parser.add_argument("--seconds", type=float, nargs=2, default=(10, 50), help="short and long")
    given = parser.parse_args()
    # The streams' cache is kept out of the user's own, which holds the model files.
    os.environ[VARIABLE] = str(model_folder())
    height, width = next(read_frames(given.video)).pixels.shape[:2]
    print(f"{processor_name()}; {width}×{height}")
    print("Video  frames  explanations  frames/s  peak GB")
    peaks = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["AFFECTBENCH_CACHE"] = str(folder / "cache")
        model = trained_model(given.video, folder)
        for length in given.seconds:
            video = write_loop(given.video, folder / "loop.mp4", round(length * RATE))
            options = ("--model", model, "--explain", "--place", "office", "--out", folder / "out")
            seconds, peak, done = measure(*AFFECTBENCH, "predict", video, *options, "--json")
            explained = done["explanations"]
            if not explained or any(len(one["streams"]) < 4 for one in explained):
                sys.exit(f"{given.video} does not give all four streams. Choose another video.")
            frames = sum(one["frames"] for one in explained)
            peaks.append(peak)
            rate = frames / seconds
            print(f"{length:3.0f} s {frames:7,} {len(explained):13} {rate:9.1f} {peak:8.2f}")
    longer = given.seconds[1] / given.seconds[0]
    print(f"{longer:.1f} times the length takes {peaks[1] / peaks[0]:.2f} times the memory.")


if __name__ == "__main__":
    main()
