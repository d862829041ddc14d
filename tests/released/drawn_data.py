"""The generated data of the pinned runs. Each release keeps its own copy, as an archive."""

import csv
import tarfile

import cd_fer_look_alikes
import emersk_look_alikes
import facial_r1_look_alikes as units
import field_look_alikes as field
import look_alikes
import micro_look_alikes as micro
import numpy as np
from PIL import Image

from affectbench.synthetic import MARKER, draw_face

CUES = {
    "happiness": ("AU6+AU12", "The cheeks are raised (AU6) and the lip corners rise (AU12)."),
    "sadness": ("AU4", "The brows are lowered (AU4)."),
    "surprise": ("none", "The eyes and the mouth are wide open."),
}


def write_table(file, header, rows):
    with file.open("w", newline="") as stream:
        csv.writer(stream).writerows([header.split(","), *rows])


def save_face(file, emotion, subject, take):
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(draw_face(emotion, subject, take, 16)).convert("L").save(file)


def write_faces(folder):
    faces = [(f"s{n:02}", label, take) for n in range(1, 7) for label in CUES for take in (0, 1)]
    rows = [(f"{subject}/{label}_{take}.png", label, subject) for subject, label, take in faces]
    for (path, *_), (subject, label, take) in zip(rows, faces, strict=True):
        save_face(folder / path, label, subject, take)
    (folder / MARKER).write_text("Drawn faces.\n")
    glasses = [(*row, "yes" if row[2] < "s04" else "no") for row in rows]
    write_table(folder / "manifest.csv", "path,gold,subject,glasses", glasses)
    units = [(path, CUES[label][0], subject) for path, label, subject in rows]
    write_table(folder / "units.csv", "path,aus,subject", units)
    texts = [
        (*row, CUES[row[1]][0], f"<think>{CUES[row[1]][1]}</think><answer>{row[1]}</answer>")
        for row in rows[::2]
    ]
    write_table(folder / "texts.csv", "path,gold,subject,aus,reference", texts)
    random = np.random.default_rng(0)
    scores = [(p, *random.dirichlet([1 + (c == label) for c in CUES])) for p, label, _ in rows]
    write_table(folder / "predictions.csv", ",".join(["id", *CUES]), scores)
    guesses = [(path, random.choice([gold, gold, "AU4+AU12"])) for path, gold, _ in units]
    write_table(folder / "unit-predictions.csv", "id,prediction", guesses)
    rated = [(path, *random.uniform(-1, 1, 2).round(2), subject) for path, _, subject in rows]
    write_table(folder / "ratings.csv", "path,valence,arousal,subject", rated)
    guessed = [(path, *(np.array(gold) + random.uniform(-1, 1, 2)) / 2) for path, *gold, _ in rated]
    write_table(folder / "rated.csv", "id,valence,arousal", guessed)


def write_clips(folder):
    rows = []
    for subject, label in ((f"s{n:02}", label) for n in range(1, 5) for label in CUES):
        name = f"{subject}_{len(rows):02}"
        for frame, shown in enumerate(("neutral", label, "neutral")):
            save_face(folder / name / f"{frame:05}.png", shown, subject, len(rows))
        rows.append((subject, name, 0, 1, 2, label))
    write_table(
        folder / "clips.csv", "Subject,Filename,OnsetFrame,ApexFrame,OffsetFrame,Emotion", rows
    )


def write_data(root):
    write_faces(root / "faces")
    write_clips(root / "clips")
    cd_fer_look_alikes.all_seven(root)
    emersk_look_alikes.write_gaits(root / "ewalk")
    emersk_look_alikes.write_caer_s(root / "caer-s")
    for unlisted in root.glob("caer-s/**/0003.png"):  # It has no box, and would need a detector.
        unlisted.unlink()
    return root


def pack(folder, archive):
    """Without the owner's name or the time."""

    def anonymous(member):
        member.uid = member.gid = member.mtime = 0
        member.uname = member.gname = ""
        return member

    with tarfile.open(archive, "w:xz") as files:
        for entry in sorted(folder.iterdir()):
            files.add(entry, entry.name, filter=anonymous)


def write_micro(root):
    """Clips whose frames spell their numbers, so that the sampling shows."""
    micro.write_challenge(root / "challenge")
    names = [(f"sub{111 + n % 12:04}", f"{n // 12 + 1:02}") for n in range(15)]
    rows = [(s, f"{s}_{k}", 0, 9, 40, micro.CLASSES[n % 7]) for n, (s, k) in enumerate(names)]
    for n, (_, name, *_) in enumerate(rows):
        micro.write_frames(root / "dfme" / "frames" / name, range(41), mark=n)
    micro.write_sheet(root / "dfme" / "DFME.xlsx", micro.CHALLENGE_HEADERS[:6], rows)
    labels = ("happiness", "repression", "others", "disgust", "surprise", "fear", "sadness")
    rows = [micro.casme2_row(n % 3 + 1, f"EP{n:02}_01", label) for n, label in enumerate(labels)]
    micro.write_sheet(root / "casme2" / "CASME2-coding-20140508.xlsx", micro.CASME2_HEADERS, rows)
    for subject, name, *_ in rows:
        micro.write_frames(root / f"casme2/RAW/sub{subject}/{name}", range(8, 12), "img{}.jpg")
    labels = ("Anger", "Contempt", "Disgust", "Fear", "Sadness", "Happiness", "Surprise", "Other")
    rows = [micro.samm_row(n % 3 + 1, f"{n % 3 + 1:03}_1_{n}", x) for n, x in enumerate(labels)]
    micro.write_samm_sheet(root / "samm", rows)
    for subject, name, *_ in rows:
        micro.write_frames(
            root / "samm" / subject / name, range(9998, 10002), f"{subject}_{{}}.jpg"
        )
    for n, label in enumerate(("negative", "positive", "surprise") * 2):
        clip = root / f"smic/HS/s{n % 2 + 1}/micro/{label}/s{n % 2 + 1}_{label[:2]}_{n:02}"
        micro.write_frames(clip, range(98, 103), "reg_image{}.bmp")


def write_look_alikes(root):
    """The data sets that `write_data` leaves out, each under its name."""
    write_micro(root)
    for write in (units.disfa_frames, units.bp4d, units.raf_au, units.affectnet_npy):
        write(root / write.__name__.removesuffix("_frames").removesuffix("_npy").replace("_", "-"))
    for name in ("FABA", "FEA-20K"):
        units.authors_lines(root / name.lower(), name)
    for name in ("fabo", "groupwalk", "gemep"):
        getattr(emersk_look_alikes, f"write_{name}")(root / name.replace("_", "-"))
    for write in (field.dfew, field.ferv39k, field.mafw, field.crema_d, field.aff_wild2):
        write(root / write.__name__.replace("_", "-"))
    field.affectnet_va(root / "affectnet-va")
    look_alikes.ferplus_votes(root / "ferplus")
    for split in ("train", "valid", "test"):
        lines = [f"{split}{n}_{x}.jpg,{n}" for n, x in enumerate(look_alikes.GIMEFIVE)]
        look_alikes.write_lines(root / "fer-gimefive" / f"{split}_labels.csv", *lines)
        for n, line in enumerate(lines):
            look_alikes.write_image(root / "fer-gimefive" / split / line[:-2], 30 * n + len(split))
    return root
