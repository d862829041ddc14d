"""Look-alikes of Facial-R1's data sets. Each image's colour spells its own answer."""

import json

import numpy as np
from PIL import Image

EMOTIONS = ("neutral", "happiness", "sadness", "surprise", "fear", "disgust", "anger", "contempt")
SHOWN_UNITS = (1, 4, 12)
DISFA_UNITS = (1, 2, 4, 5, 6, 9, 12, 15, 17, 20, 25, 26)
BP4D_UNITS = (1, 2, 4, 6, 7, 10, 12, 14, 15, 17, 23, 24)
# One subject of each of the three parts.
DISFA_SUBJECTS = ("SN001", "SN006", "SN003")
BP4D_SUBJECTS = ("F001", "M002", "F004")
FRAMES = 8


def units_of(code):
    return {unit for bit, unit in enumerate(SHOWN_UNITS) if code % 8 >> bit & 1}


def description_of(code):
    cited = " and ".join(f"AU{unit}" for unit in sorted(units_of(code))) or "stillness"
    return f"<think>The face shows {cited}</think><answer>{EMOTIONS[code % 7]}</answer>"


def picture(code, side=24):
    return np.full((side, side, 3), 10 + 30 * (code % 8), np.uint8)


def code_in(sample):
    return round((sample.image.mean() - 10) / 30)


def save(file, pixels):
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(file)


def write(file, lines, newline="\n"):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes("".join(f"{line}{newline}" for line in lines).encode())
    return file


class SeesUnits:
    classes = tuple(f"AU{unit}" for unit in range(1, 44))

    def predict(self, samples):
        return [units_of(code_in(sample)) for sample in samples]


class SeesEmotions:
    classes = EMOTIONS

    def predict(self, samples):
        return [EMOTIONS[code_in(sample)] for sample in samples]


class Describes:
    output = "text"

    def predict(self, samples):
        return [description_of(code_in(sample)) for sample in samples]


UNITS_MODEL, EMOTIONS_MODEL, TEXT_MODEL = (
    f"{__file__}:{name}" for name in ("SeesUnits", "SeesEmotions", "Describes")
)


def disfa_labels(root):
    """Frame k shows code k. An absent unit has intensity 0 or 1, a present one 2 to 5."""
    for subject in DISFA_SUBJECTS:
        for unit in DISFA_UNITS:
            levels = {k: 2 + k % 4 if unit in units_of(k) else k % 2 for k in range(1, FRAMES + 1)}
            file = root / "ActionUnit_Labels" / subject / f"{subject}_au{unit}.txt"
            write(file, [f"{k},{level}" for k, level in levels.items()], "\r\n")
    return root


def disfa_frames(root, start=0, name="img/{subject}/{number}.png"):
    for subject in DISFA_SUBJECTS:
        for k in range(1, FRAMES + 1):
            save(root / name.format(subject=subject, number=k - 1 + start), picture(k))
    return disfa_labels(root)


def bp4d_labels(file, rows):
    """`rows` maps a frame number to its codes by unit. Units that nobody coded are 9."""
    defaults = dict.fromkeys(BP4D_UNITS, 0) | {99: 0}
    lines = [
        [number, *((defaults | codes).get(unit, 9) for unit in range(1, 100))]
        for number, codes in rows.items()
    ]
    return write(file, [",".join(map(str, line)) for line in [range(100), *lines]], "\r\n")


def bp4d(root, subjects=BP4D_SUBJECTS):
    """Only the middle of each recording is labelled, and the padding of names varies."""
    for digits, subject in enumerate(subjects, 1):
        rows = {k: dict.fromkeys(units_of(k), 1) for k in range(96, 96 + FRAMES)}
        bp4d_labels(root / "AUCoding" / "AU_OCC" / f"{subject}_T1.csv", rows)
        for k in range(93, 99 + FRAMES):
            save(root / "Sequences(2D)" / subject / "T1" / f"{k:0{digits + 1}}.jpg", picture(k))
    return root


RAF_AU_CELLS = ("null", "L1", "4+AD19", "1+4+4", "L12L", "t23+R1+12", "BL18+4+12", "1+4+L12+R12")


def raf_au(root, numbers=range(1, 121)):
    write(root / "RAFAU_label.txt", [f"{k:04}.jpg {RAF_AU_CELLS[k % 8]} " for k in numbers])
    for k in numbers:
        save(root / "aligned" / f"{k:04}_aligned.jpg", picture(k))
    return root


def affectnet_csv(root, header=True):
    """The face fills only its box. The codes 8 to 10 occur, and one training row is broken."""
    columns = "subDirectory_filePath,face_x,face_y,face_width,face_height,facial_landmarks"
    for folder, part in enumerate(("training", "validation"), 670):
        lines = [f"{columns},expression,valence,arousal"] * header
        for code in range(11):
            name = f"{folder}/{code:02}ab.{('jpg', 'JPG', 'png')[code % 3]}"
            photo = picture(code + 4, 64)
            photo[32:56, 8:24] = picture(code)[:, :16]
            save(root / "Manually_Annotated" / "Manually_Annotated_Images" / name, photo)
            lines.append(f"{name},8,32,16,24,1.5;2.5;3;4,{code},-2,-2")
        lines += [f"{folder}/ff.jpg,NULL,NULL,NULL,NULL,NULL,1,0,0"] * (part == "training")
        write(root / "Manually_Annotated_file_lists" / f"{part}.csv", lines)
    return root


def affectnet_npy(root):
    for part in ("train_set", "val_set"):
        (root / part / "annotations").mkdir(parents=True)
        for code in range(8):
            save(root / part / "images" / f"{3 * code}.jpg", picture(code))
            np.save(root / part / "annotations" / f"{3 * code}_exp.npy", np.array(str(code)))
            np.save(root / part / "annotations" / f"{3 * code}_val.npy", np.array("0.5"))
    return root


def affectnet_folders(root, parts=("Train", "Test"), takes=1):
    names = ("neutral", "happy", "sad", "surprise", "fear", "disgust", "Anger", "Contempt")
    for part in parts:
        for k in range(8 * takes):
            save(root / part / names[k % 8] / f"image{k:07}.jpg", picture(k, 96))
    write(root / "labels.csv", [",pth,label,relFCs", "0,anger/image0000006.jpg,anger,0.8"])
    return root


def affectnet_yolo(root):
    for part in (root / "YOLO_format" / name for name in ("train", "valid", "test")):
        for code, emotion in enumerate(EMOTIONS):
            save(part / "images" / f"ffhq_{code}.png", picture(code, 96))
            box = f"{sorted(EMOTIONS).index(emotion)} 0.5 0.5 0.99 0.99"
            write(part / "labels" / f"ffhq_{code}.txt", [box])
    return root


def faba(root):
    """Both tasks use the same images. Emotions are names or FABA's own codes."""
    order = ("happiness", "sadness", "surprise", "anger", "neutral", "disgust", "fear")
    labels = {
        "au": lambda k: ", ".join(map(str, sorted(units_of(k)))),
        "emotion": lambda k: order.index(EMOTIONS[k]) if k % 2 else EMOTIONS[k].capitalize(),
    }
    for task, label in labels.items():
        entries = [
            {
                "image": f"{k}.jpg",
                "landmark": f"{k}.npy",
                "gpt4": description_of(k),
                "label": label(k),
            }
            for k in range(7)
        ]
        write(root / "FABAInstruct" / "eval" / f"eval_{task}_anno.json", [json.dumps(entries)])
    for k in range(7):
        save(root / "FABAInstruct" / "images" / f"{k}.jpg", picture(k))
    return root


def authors_row(dataset, split, k):
    return {
        "id": k,
        "dataset": dataset,
        "image": f"{split}/SN00{k % 2 + 1}/{k}.png",
        "question": "<image>\nWhat does this face feel?" if k % 2 else "",
        "AUs": [f"AU{unit}" for unit in sorted(units_of(k))],
        "labels": [EMOTIONS[k].capitalize(), "sadness"],
        "description": description_of(k),
        "meta_info": {"width": 24},
    }


def authors_lines(root, dataset, changes=lambda k: {}):
    """Seven test rows, and seven training rows and an invalid one. Both count ids from 0."""
    for split in ("train", "test"):
        rows = [authors_row(dataset, split, k) | changes(k) for k in range(7)]
        for k, row in enumerate(rows):
            save(root / row["image"], picture(k))
        rows += [authors_row(dataset, split, 7) | {"is_valid": False}] * (split == "train")
        write(root / f"{split}.jsonl", map(json.dumps, rows))
    return root
