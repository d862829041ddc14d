"""Sheets and folders like those of DFME and its siblings. A frame's colour spells its number."""

from functools import cache

import numpy as np
import xlsxwriter

from affectbench.benchmarks.catalog import find_benchmark
from affectbench.benchmarks.task import load_task
from affectbench.core.options import DataOptions
from affectbench.media.images import encode_png

CLASSES = ("anger", "contempt", "disgust", "fear", "happiness", "sadness", "surprise")
MARKS = ("OnsetFrame", "ApexFrame", "OffsetFrame")
CHALLENGE_HEADERS = ("Subject", "Filename", *MARKS, "Emotion", "EmotionId", "Fps", "AU")
CASME2_HEADERS = (
    *("Subject", "Filename", None, *MARKS, None),
    *("Action Units", "Estimated Emotion"),
)
SAMM_HEADERS = (
    *("Subject", "Filename", "Inducement Code", "Onset Frame", "Apex Frame", "Offset Frame"),
    *("Duration", "Micro", "Action Units", "Estimated Emotion", "Objective Classes", "Notes"),
)


def numbered_frame(number, mark=0):
    return np.full((8, 8, 3), (number % 256, number // 256, mark), np.uint8)


@cache
def _encoded(number, mark):
    return encode_png(numbered_frame(number, mark))


def write_frames(folder, numbers, name="{:05}.png", mark=0):
    """Lossless, whatever the suffix says. `mark` becomes the blue channel."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in numbers:
        (folder / name.format(number)).write_bytes(_encoded(number, mark))
    return folder


def number_of(pixels):
    return int(pixels[0, 0, 0]) + 256 * int(pixels[0, 0, 1])


def frame_numbers(record):
    return [number_of(frame) for frame in record.inputs["clip"].load()]


def mark_of(record):
    return int(record.inputs["image"].load()[0, 0, 2])


def write_sheet(file, headers, rows, *, tab="Sheet1", preamble=0):
    file.parent.mkdir(parents=True, exist_ok=True)
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet(tab)
        for line in range(0, preamble, 2):
            sheet.write(line, 0, f"Line {line} of the notes on how the subjects were coded")
        for line, row in enumerate([headers, *rows], preamble):
            sheet.write_row(line, 0, row)
    return file


def challenge_rows(labels, first_subject, per_subject=2):
    """Not sorted by name. Half of the clips start at frame 0."""
    rows = []
    for index, label in enumerate(labels):
        subject, onset = f"sub{first_subject + index // per_subject:04}", 109 * (index % 2)
        name, units = f"{subject}_{index % per_subject + 1:02}", (4, "L12", "4+7+AD38")[index % 3]
        marks = (onset, onset + 1, onset + 3)
        rows.append((subject, name, *marks, label, CLASSES.index(label), 200, units))
    return rows[::-1]


def write_challenge(root):
    """Seven clips of four subjects in each split, whose blue channel is the class id."""
    splits = {
        "training": ("train_data", 1),
        "testA": ("test_data_A", 101),
        "testB": ("test_data_B/test_data_B", 201),
    }
    for name, (folder, first_subject) in splits.items():
        rows = challenge_rows(CLASSES, first_subject)
        write_sheet(root / f"{name}_full_with_AU.xlsx", CHALLENGE_HEADERS, rows)
        for _, clip, onset, _, offset, _, number, *_ in rows:
            write_frames(root / folder / clip, range(onset, offset + 1), mark=number)
    return root


def casme2_row(subject, name, label, marks=(8, 9, 11)):
    return (f"{subject:02}", name, None, *marks, None, "4+L10", label)


def samm_row(subject, name, label, marks=(9998, 9999, 10001)):
    return (f"{subject:03}", name, 1, *marks, 4, "Micro - 1/2", "(R6 or R12)+R15", label, 1, None)


def write_samm_sheet(root, rows, preamble=13):
    file = root / "SAMM_Micro_FACS_Codes_v2.xlsx"
    return write_sheet(file, SAMM_HEADERS, rows, tab="MICRO_ONLY", preamble=preamble)


def task_of(benchmark, data, **options):
    return load_task(find_benchmark(benchmark), data, DataOptions(**options), trains=False)


def records_of(benchmark, data, **options):
    """The test records by id. These frames show no face, so none is sought."""
    task = task_of(benchmark, data, **{"detect": "none", **options})
    return {record.id: record for record in task.test}


class ReadsTheMark:
    """Answers the class whose id is the blue channel."""

    classes = CLASSES[::-1]

    def predict(self, samples):
        return [CLASSES[sample.clip[-1, 0, 0, 2]] for sample in samples]


READS_THE_MARK = f"{__file__}:ReadsTheMark"
