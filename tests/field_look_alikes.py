"""Look-alikes of the video sets, Aff-Wild2 and AffectNet's ratings.

A frame's red spells the class that it looks like, its green its number, and its blue its clip.
"""

from dataclasses import dataclass
from itertools import product

import av
import numpy as np
from facial_r1_look_alikes import write

from affectbench.media.images import encode_png
from affectbench.synthetic import draw_face

# In the order of DFEW's codes, and then the four that only MAFW has.
SEVEN = ("happiness", "sadness", "neutral", "anger", "surprise", "disgust", "fear")
ELEVEN = (*SEVEN, "contempt", "anxiety", "helplessness", "disappointment")
FERV39K_WORDS = ("Happy", "Sad", "Neutral", "Angry", "Surprise", "Disgust", "Fear")
RED_STEP = 20


@dataclass(frozen=True)
class Clip:
    """`part` is its fold or split, and `looks` the class that `SeesRed` answers."""

    id: str
    label: str
    looks: str
    part: str


def write_picture(file, colour):
    """Lossless, whatever the suffix says."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(encode_png(np.full((8, 8, 3), colour, np.uint8)))


def _write_frames(folder, clips, frames, name="{1}.jpg"):
    for (place, clip), number in product(enumerate(clips), range(1, frames + 1)):
        colour = RED_STEP * ELEVEN.index(clip.looks), number, place
        write_picture(folder / clip.id / name.format(clip.id, number), colour)


def looks_of(pixels):
    return ELEVEN[round(pixels[0, 0, 0] / RED_STEP)]


class SeesRed:
    classes = ELEVEN

    def predict(self, samples):
        return [looks_of(sample.image) for sample in samples]


def _five_folds(classes):
    """Fold k has each class once and k clips more, so a mean of folds is no pooled score."""
    rows = [(fold, label) for fold in range(1, 6) for label in (*classes, *classes[:1] * fold)]
    return [
        Clip(f"{2 * k + 1:05}", label, classes[classes.index(label) - (k % 4 == 0)], str(fold))
        for k, (fold, label) in enumerate(rows)
    ]


DFEW_CLIPS, MAFW_CLIPS = _five_folds(SEVEN), _five_folds(ELEVEN)
# The clips' numbers start again in each folder.
FERV39K_CLIPS = [
    Clip(f"{scene}/{word}/{number:04}", SEVEN[k], SEVEN[k - ((k + number) % 4 == 0)], part)
    for part, number in (("train", 1), ("train", 2), ("test", 15))
    for scene in ("Action", "TalkShow")
    for k, word in enumerate(FERV39K_WORDS)
]
# Actors at both ends of folds. Nobody is surprised.
CREMA_D_CLIPS = [
    Clip(f"{actor}_DFA_{label[:3].upper()}_XX", label, "fear" if actor == 1036 else label, fold)
    for actor, fold in zip((1018, 1019, 1036, 1054, 1055, 1091), "122345", strict=True)
    for label in SEVEN
    if label != "surprise"
]


def _dfew_lists(folder, name, clips, first):
    rows = (f"{int(clip.id)},{SEVEN.index(clip.label) + first}" for clip in clips)
    write(folder / name, ["video_name,label", *rows], "\r\n")


def dfew(folder, *, frames=3, first=1, s2d=False):
    """The lists drop the zeros that the folders have. `first` is the code of happiness."""
    for fold in "12345":
        for part in ("train", "test"):
            clips = [clip for clip in DFEW_CLIPS if (clip.part == fold) == (part == "test")]
            lists = folder / "EmoLabel_DataSplit" / f"{part}(single-labeled)"
            _dfew_lists(lists, f"{part}_" * s2d + f"set_{fold}.csv", clips, first)
    _write_frames(folder / "Clip" / "clip_224x224", DFEW_CLIPS, frames, "{}_{:05}.jpg")
    return folder


def ferv39k(folder, *, frames=3, s2d=False):
    """The official lists end in .csv, but have a blank for a comma and no header."""
    order = SEVEN[::-1]
    for part in ("train", "test"):
        clips = [clip for clip in FERV39K_CLIPS if clip.part == part]
        if s2d:
            rows = (f"{clip.id},{order.index(clip.label)}" for clip in clips)
            write(folder / "Annotation" / f"{part}.csv", ["path,id", *rows])
        else:
            rows = (f"{clip.id} {clip.id.split('/')[1]}" for clip in clips)
            write(folder / "4_setups" / "All_scenes" / f"{part}_All.csv", rows)
    if s2d:
        rows = (f"{FERV39K_WORDS[SEVEN.index(name)]} {code}" for code, name in enumerate(order))
        write(folder / "Annotation" / "label_index.txt", rows)
    _write_frames(folder / "2_ClipsforFaceCrop", FERV39K_CLIPS, frames)
    return folder


def mafw(folder, *, frames=3):
    """The lists name videos, and the copy holds folders of frames."""
    for fold in "12345":
        for part in ("train", "test"):
            clips = [clip for clip in MAFW_CLIPS if (clip.part == fold) == (part == "test")]
            file = folder / "Train & Test Set/single/no_caption" / f"set_{fold}" / f"{part}.txt"
            write(file, (f"{clip.id}.mp4 {clip.label}" for clip in clips))
    _write_frames(folder / "data" / "frames", MAFW_CLIPS, frames)
    return folder


def _write_flv(file, pixels, frames):
    file.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(file), "w") as video:
        stream = video.add_stream("flv", rate=30, options={"qmax": "2"})
        stream.height, stream.width = pixels.shape[:2]
        for _ in range(frames):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        video.mux(stream.encode())


def crema_d(folder, *, frames=2):
    """Uncropped videos with the red in a corner, and the list of all clips.

    The detector misses most drawn faces, so a run needs --detect none.
    """
    rows = (f"{number},{clip.id}" for number, clip in enumerate(CREMA_D_CLIPS, 1))
    write(folder / "SentenceFilenames.csv", ["Stimulus_Number,Filename", *rows])
    for clip in CREMA_D_CLIPS if frames else ():
        pixels = np.full((96, 128, 3), 128, np.uint8)
        pixels[:, 32:] = draw_face(clip.looks, clip.id[:4], 0, size=96)
        pixels[:16, :16] = RED_STEP * ELEVEN.index(clip.looks)
        _write_flv(folder / "VideoFlash" / f"{clip.id}.flv", pixels, frames)
    return folder


ABAW_CLASSES = ("neutral", "anger", "disgust", "fear", "happiness", "sadness", "surprise", "other")
ABAW_UNITS = (1, 2, 4, 6, 7, 10, 12, 15, 23, 24, 25, 26)
ABAW_VIDEOS = {
    "Train_Set": ("1-30-1280x720", "video2", "105", "video7"),
    "Validation_Set": ("118-30-640x480", "video59_left", "video59_right", "282"),
}
ABAW_FRAMES, NOT_ANNOTATED, WITHOUT_CROP = 12, (1, 7), "video59_left/00005.jpg"
ABAW_FOLDERS = {
    "expr": "EXPR_Recognition_Challenge",
    "va": "VA_Estimation_Challenge",
    "au": "AU_Detection_Challenge",
}


def abaw_cells(task, code):
    """A frame's line for a code from 0 to 7, or for None where it is not annotated."""
    if code is None:
        return {"expr": [-1], "va": [-5, -5], "au": [-1] * 12}[task]
    values = [code / 4 - 1, 1 - code * 3 % 8 / 4]
    return {"expr": [code], "va": values, "au": [int((code + k) % 3 == 0) for k in range(12)]}[task]


def abaw_frames(part="Validation_Set"):
    """By each frame's id: the code of its gold, and the code that it looks like."""
    return {
        f"{video}/{k:05}.jpg": (
            None if k in NOT_ANNOTATED else (k + v) % 8,
            (k + v + (k % (v + 3) == 0)) % 8,
        )
        for v, video in enumerate(ABAW_VIDEOS[part])
        for k in range(1, ABAW_FRAMES + 1)
    }


def aff_wild2(folder, *, crops=True):
    """Two people share one video. Frames without an annotation have crops too."""
    headers = {
        "expr": map(str.title, ABAW_CLASSES),
        "va": ("valence", "arousal"),
        "au": (f"AU{unit}" for unit in ABAW_UNITS),
    }
    for task, header in ((task, ",".join(names)) for task, names in headers.items()):
        for part, videos in ABAW_VIDEOS.items():
            frames = abaw_frames(part)
            for video in videos:
                codes = (frames[name][0] for name in frames if name.startswith(f"{video}/"))
                rows = (",".join(map(str, abaw_cells(task, code))) for code in codes)
                file = folder / "annotations" / ABAW_FOLDERS[task] / part / f"{video}.txt"
                write(file, [header, *rows])
    frames = abaw_frames("Train_Set") | abaw_frames()
    for number, (name, (_, looks)) in enumerate(frames.items()):
        if crops and name != WITHOUT_CROP:
            write_picture(folder / "cropped_aligned" / name, (RED_STEP * looks, number, 0))
    return folder


# By each image's number: its expression, valence and arousal.
RATINGS = {
    3 * k: (k % 8, round(np.sin(k), 4).item(), round(np.cos(2 * k) * 0.9, 4).item())
    for k in range(24)
}


def affectnet_va(folder, *, table=False):
    """The NPY edition, which stores numbers as strings, or with `table` its labels as CAGE has.

    Red and green follow valence and arousal, but not exactly.
    """
    for part in ("train_set", "val_set"):
        for number, (_, valence, arousal) in RATINGS.items():
            blue = number + (part == "train_set")
            colour = (round(120 + 80 * valence) + number % 20, round(100 + 60 * arousal), blue)
            write_picture(folder / part / "images" / f"{number}.jpg", colour)
        if table:
            rows = (",".join(map(str, (number, *gold))) for number, gold in RATINGS.items())
            write(folder / f"{part}_annotation_without_lnd.csv", ["number,exp,val,aro", *rows])
            continue
        (folder / part / "annotations").mkdir()
        for number, gold in RATINGS.items():
            for end, value in zip(("exp", "val", "aro"), gold, strict=True):
                np.save(folder / part / "annotations" / f"{number}_{end}.npy", np.array(str(value)))
    return folder


def ccc(gold, answers):
    """Lin's concordance of each column."""
    covariance = ((gold - gold.mean(0)) * (answers - answers.mean(0))).mean(0)
    return 2 * covariance / (gold.var(0) + answers.var(0) + (gold.mean(0) - answers.mean(0)) ** 2)
