"""`predict` on video with the included model: frames a second, and memory against length.

    python timings/video_speed.py PHOTO PHOTO [--seconds 20]
    python timings/video_speed.py PHOTO PHOTO --memory 1 10

Two portraits drift over a textured background, as H.264 at 30 frames a second. Each measurement is
a whole process without annotation, start-up included. Run `affectbench fetch yunet` first.
Viola-Jones gets a fifth of the frames, as it is slow. --memory takes minutes of 180p video.
"""

import argparse
import json
import tempfile
from pathlib import Path

import av
import numpy as np
from machine import measure, processor_name
from PIL import Image

import affectbench

RATE, LOOP_SECONDS = 30, 4


def write_video(file, photos, size, seconds):
    """One short loop is encoded, and its packets are repeated."""
    width, height = size
    noise = np.random.default_rng(0).integers(60, 200, (height // 12, width // 12, 3), np.uint8)
    ground, side = Image.fromarray(noise).resize(size), height // 3
    heads = [Image.open(photo).convert("RGB").resize((side, side)) for photo in photos]
    with av.open(str(loop := file.with_suffix(".loop.mp4")), "w") as video:
        stream = video.add_stream("libx264", RATE, {"preset": "veryfast", "crf": "20"})
        stream.width, stream.height = size
        for step in range(RATE * LOOP_SECONDS):
            frame, sway = ground.copy(), np.sin(2 * np.pi * step / RATE / LOOP_SECONDS)
            for number, head in enumerate(heads):
                frame.paste(head, (round(width * (0.2 + 0.4 * number + sway / 10)), side))
            video.mux(stream.encode(av.VideoFrame.from_image(frame)))
        video.mux(stream.encode())
    with av.open(str(file), "w") as video:
        for repeat in range(-(-seconds // LOOP_SECONDS)):
            with av.open(str(loop)) as source:
                if not repeat:
                    stream = video.add_stream_from_template(source.streams.video[0])
                for packet in (packet for packet in source.demux() if packet.size):
                    shift = round(repeat * LOOP_SECONDS / packet.time_base)
                    packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                    packet.stream = stream
                    video.mux(packet)
    return file


def predict(video, detect, seconds):
    out, last = Path(video).with_suffix(".out"), float(seconds)
    [done] = affectbench.predict(
        video, "compact-fer2013", out, detect=detect, annotate=False, seconds=last
    ).sources
    print(json.dumps([done.frames, sum(done.answers.values()), done.tracks]))


def report(title, video, detect, seconds):
    taken, peak, (frames, faces, tracks) = measure(__file__, "--predict", video, detect, seconds)
    print(
        f"{title}: {frames:,} frames, {faces:,} faces, {tracks} tracks; "
        f"{frames / taken:.1f} frames a second, {peak:.3f} GB"
    )
    return frames / taken


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", nargs="*", type=Path)
    parser.add_argument("--seconds", type=int, default=20)
    parser.add_argument("--memory", type=int, nargs="+", metavar="MINUTES")
    parser.add_argument("--predict", nargs=3, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.predict:
        return predict(*given.predict)
    print(processor_name())
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "video.mp4")
        for minutes in given.memory or ():
            write_video(file, given.photos, (320, 180), 60 * minutes)
            report(f"{minutes} min", file, "yunet", 60 * minutes)
        if not given.memory:
            write_video(file, given.photos, (1920, 1080), given.seconds)
            fast = report("YuNet", file, "yunet", given.seconds)
            slow = report("Viola-Jones", file, "viola-jones", given.seconds / 5)
            print(f"YuNet is {fast / slow:.1f} times as fast.")
    return None


if __name__ == "__main__":
    main()
