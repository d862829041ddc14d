"""CD-FER's seven data sets in their real layouts. The grey of each face spells its class."""

import numpy as np
from look_alikes import NATIVE, fer2013_csv, write_lines
from PIL import Image

TARGETS = ("ckplus", "jaffe", "sfew", "fer2013", "expw")
RAF_CODES = dict(zip(NATIVE, (6, 3, 2, 4, 5, 1, 7), strict=True))
AFE_CODES = dict(zip(NATIVE, (9, 5, 6, 1, 4, 3, 0), strict=True))
CK_CODES = dict(zip((*NATIVE[:6], "contempt"), (1, 3, 4, 5, 6, 7, 2), strict=True))
JAFFE_CODES = dict(zip(NATIVE, ("AN", "DI", "FE", "HA", "SA", "SU", "NE"), strict=True))
SFEW_FOLDERS = dict(
    zip(NATIVE, ("Angry", "Disgust", "Fear", "Happy", "Sad", "Surprise", "Neutral"), strict=True)
)
# In a white photo of 120 × 80. Padded, it is (56, 27, 104, 63): 48 wide and 36 high.
BOX = (60, 30, 100, 60)
POINTS = ((68, 36), (92, 36), (80, 45), (74, 54), (86, 54))
FRACTIONS = ((0.25, 0.25), (0.75, 0.25), (0.5, 0.5), (0.375, 0.75), (0.625, 0.75))


def grey(label):
    return 20 + 30 * NATIVE.index(label) if label in NATIVE else 240


def looks(image):
    return NATIVE[min(6, round((image[len(image) // 2, image.shape[1] // 2, 0] - 20.0) / 30))]


class ReadsTheMiddle:
    classes = NATIVE

    def predict(self, samples):
        return [looks(sample.image) for sample in samples]


class Method(ReadsTheMiddle):
    """Trains like an adaptation method, and calls every `blind` face neutral."""

    inputs = ("image", "landmarks")

    def __init__(self, backbone="small", blind=""):
        self.choices = {"backbone": backbone}
        self.settings = {"blind": blind}

    def fit(self, train, validation, adapt, context):
        assert adapt
        assert not any(sample.label for sample in adapt)

    def predict(self, samples):
        return ["neutral" if x in self.settings["blind"] else x for x in super().predict(samples)]


def save(path, pixels):
    """One corner pixel depends on the name, so that no picture copies another."""
    pixels[0, 0] = sum(path.name.encode()) % 256
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, quality=95)


def crop(path, label, size=(48, 48)):
    save(path, np.full(size[::-1], grey(label), np.uint8))


def photo(path, *faces):
    """Each face is a label and its box."""
    pixels = np.full((80, 120), 255, np.uint8)
    for label, (left, top, right, bottom) in faces:
        pixels[top:bottom, left:right] = grey(label)
    save(path, pixels)


def _points(separator=" "):
    return [f"{x}.0{separator}{y}" for x, y in POINTS]


def raf_db(root, *, original=True):
    basic, lines = root / "basic", []
    for split, digits, count in (("train", 5, 21), ("test", 4, 7)):
        for number in range(1, count + 1):
            stem, label = f"{split}_{number:0{digits}}", NATIVE[number % 7]
            lines.append(f"{stem}.jpg {RAF_CODES[label]}")
            crop(basic / "Image" / "aligned" / f"{stem}_aligned.jpg", label, (100, 100))
            if original:
                photo(basic / "Image" / "original" / f"{stem}.jpg", (label, BOX))
            notes = basic / "Annotation"
            write_lines(notes / "boundingbox" / f"{stem}_boundingbox.txt", "60.2 30.7 100.1 60.0 ")
            manual = _points("\t" if number % 2 else " ")
            write_lines(notes / "manual" / f"{stem}_manu_attri.txt", *manual, 1, 2, 3)
    write_lines(basic / "EmoLabel" / "list_patition_label.txt", *lines)
    return root


def afe(root):
    """Each list ends with a face of another code, and the first face has no landmarks."""
    place = root / "Asian_Facial_Expression" / "AsianMovie_0725_0730"
    for part, count in (("train", 14), ("val", 7)):
        lines = []
        for number, label in enumerate([*(NATIVE * 2)[:count], "other"]):
            name = f"film {part}".replace(" ", "_") + f"/{number}.jpg"
            photo(place / "images" / name, (label, BOX))
            lines.append(f"{name} {' '.join(map(str, BOX))} 0.98 {AFE_CODES.get(label, 7)}")
            if number or part == "val":
                write_lines(place / "annos" / "landmark_5" / f"{name[:-4]}.txt", *_points())
        write_lines(place / "list" / f"{part}_list.txt", *lines)
    return root


def ck_sequences(subjects=20):
    """Subject, sequence and label. The last subject shows only contempt."""
    emotions = list(CK_CODES)[:6]
    posed = [
        (f"S{s:03}", f"{q + 1:03}", emotions[(s + q) % 6]) for s in range(subjects) for q in (0, 1)
    ]
    return [*posed, ("S999", "001", "contempt")]


def ckplus(root):
    """Five frames: neutral, a half-way one that is never used, and three peaks."""
    for subject, sequence, label in [*ck_sequences(), ("S000", "009", None)]:
        frames = root / "cohn-kanade-images" / subject / sequence
        for frame, shown in enumerate(("neutral", "half", label, label, label), 1):
            crop(frames / f"{subject}_{sequence}_{frame:08}.png", shown, (64, 49))
        write_lines(frames / ".DS_Store", "")
        labels = root / "Emotion" / subject / sequence
        labels.mkdir(parents=True)
        if label:
            name = f"{subject}_{sequence}_00000005_emotion.txt"
            write_lines(labels / name, f"   {CK_CODES[label]:.7e}")
    return root


def ck48(root):
    for subject, sequence, label in ck_sequences():
        for frame in (3, 4, 5):
            folder = label.replace("happiness", "happy")
            crop(root / "CK+48" / folder / f"{subject}_{sequence}_{frame:08}.png", label)
    return root


def jaffe(root, pattern="{subject}.{code}1.{serial}.tiff"):
    poses = [(subject, label) for subject in ("KA", "NA", "YM") for label in NATIVE]
    for serial, (subject, label) in enumerate(poses, 1):
        name = pattern.format(subject=subject, code=JAFFE_CODES[label], serial=serial, label=label)
        (root / "jaffedbase" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (64, 64), grey(label)).save(root / "jaffedbase" / name)
    write_lines(root / "jaffedbase" / "README", "Not an image.")
    return root


def sfew_faces():
    """Part, label and name. In Val, one name stands in two classes."""
    faces = [
        (part, label, f"{film}_00051924{number}_00000005.png")
        for part, films in (("Train", ("Airheads",)), ("Val", ("Bridesmaids", "It_Is")))
        for film in films
        for number, label in enumerate(NATIVE)
    ]
    return [*faces, ("Train", "fear", "21.png"), ("Val", "fear", faces[7][2])]


def sfew(root, folder="{part}"):
    for part, label, name in sfew_faces():
        crop(root / folder.format(part=part) / SFEW_FOLDERS[label] / name, label)
    crop(root / "Test" / "Film_000000001_00000001.png", "neutral")
    return root


def sfew_annotated(root):
    for part, label, name in sfew_faces():
        photo(root / part / "imgs" / SFEW_FOLDERS[label] / name, (label, BOX))
        text = f"{SFEW_FOLDERS[label]}/{name[:-4]}.txt"
        write_lines(root / part / "Annotations" / "Bboxs" / text, *BOX)
        write_lines(root / part / "Annotations" / "Landmarks_5" / text, *_points())
    return root


def sfew_table(root):
    rows = []
    for part, label, name in sfew_faces()[:-1]:
        crop(root / "sfew2.0_images" / name, label)
        rows.append(f"{name},{NATIVE.index(label)},{SFEW_FOLDERS[label]},{part}")
    write_lines(root / "sfew_2.0_labels.csv", "image_name,label,emotion,original_split", *rows)
    return root


def expw(root, photos=30):
    """Two faces a photo. The word in a photo's name is no label."""
    lines = []
    for number in range(photos):
        name = f"angry_actor_{number}.jpg"
        faces = [(NATIVE[number % 7], (70, 10, 100, 40)), (NATIVE[number % 5], (10, 45, 40, 75))]
        photo(root / "data" / "image" / "origin" / name, *faces)
        for face, (label, (left, top, right, bottom)) in enumerate(faces):
            lines.append(f"{name} {face} {top} {left} {right} {bottom} 122.9 {NATIVE.index(label)}")
    write_lines(root / "data" / "label" / "label.lst", *lines)
    return root


def all_seven(root):
    for name, write in (("raf-db", raf_db), ("afe", afe), ("fer2013", fer2013_csv)):
        write(root / name)
    for write in (ckplus, jaffe, sfew, expw):
        write(root / write.__name__)
    return root
