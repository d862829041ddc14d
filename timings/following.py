"""Nine pedestrians of OpenCV's sample video vtest.avi, each followed from a box.

    python timings/following.py vtest.avi sheet.png

The boxes are model-labelled. The sheet has a row per person, to see whether it stays that person.
"""

import argparse
from itertools import islice
from pathlib import Path

from PIL import Image

from affectbench.media.video import read_frames
from affectbench.suites.emersk.people import streams_of

FRAMES, SHOWN_EVERY, CELL = 60, 3, (64, 112)
BOXES = {
    0: [(250, 218, 286, 310), (498, 155, 532, 235), (638, 238, 686, 324)],
    300: [
        *((184, 157, 222, 237), (240, 157, 272, 224), (296, 157, 324, 232)),
        *((310, 208, 346, 298), (580, 157, 614, 238), (618, 158, 646, 236)),
    ],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("video", type=Path)
    parser.add_argument("sheet", type=Path)
    given = parser.parse_args()
    people = [(first, box) for first, boxes in BOXES.items() for box in boxes]
    sheet = Image.new("RGB", (CELL[0] * FRAMES // SHOWN_EVERY, CELL[1] * len(people)))
    print("| Person | Poses | Gait, s |")
    for row, (first, box) in enumerate(people):
        frames = list(islice(read_frames(given.video), first, first + FRAMES))
        followed = streams_of(frames, box)
        poses = 0 if followed.pose is None else len(followed.pose)
        seconds = 0 if followed.gait is None else len(followed.gait) / 30
        print(f"| {row + 1} | {poses} | {seconds:.1f} |")
        for column, frame in enumerate(frames[::SHOWN_EVERY]):
            if found := followed.boxes.get(frame.index):
                person = Image.fromarray(frame.pixels).crop(found).resize(CELL)
                sheet.paste(person, (column * CELL[0], row * CELL[1]))
    sheet.save(given.sheet)


if __name__ == "__main__":
    main()
