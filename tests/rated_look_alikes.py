"""Look-alikes of EMOTIC and of manifests with graded gold. A picture's stripes spell its answer."""

import numpy as np
import polars as pl
from facial_r1_look_alikes import save

from affectbench.suites.standard.emotic import LABELS

SHOWN = ("Doubt/Confusion", "Happiness", "Peace")
PEOPLE = {"train": 96, "val": 24, "test": 40}


def stripes(levels):
    """Three rows of 16 pixels, each as bright as its level from 0 to 1."""
    rows = np.repeat(30 + 200 * np.asarray(levels, float), 16).astype(np.uint8)
    return np.broadcast_to(rows[:, None, None], (48, 48, 3))


def emotic(root):
    """Two people per photo. As in the real files, a box occurs twice and one is a pixel wide."""
    rng = np.random.default_rng(0)
    (root / "emotic_pre").mkdir(parents=True)
    for split, count in PEOPLE.items():
        marks, rows = rng.random((count, 3)) < 0.5, []
        for index, own in enumerate(marks):
            name, left = f"{split}_{index // 2}.png", 48 * (index % 2)
            if left:
                photo = np.hstack([stripes(marks[index - 1]), stripes(own)])
                save(root / "emotic" / "mscoco" / "images" / name, photo)
            labels = [label for label, on in zip(SHOWN, own, strict=True) if on] or ["Confidence"]
            rows.append(
                {
                    "Folder": "mscoco/images",
                    "Filename": name,
                    "Image Size": "[48, 96]",
                    "BBox": str([left, 0, left + 48, 48]),
                    "Categorical_Labels": str(labels),
                    "Continuous_Labels": str((3 + 5 * own).tolist()),
                    "Gender": ("Male", "Female")[index % 2],
                    "Age": "Adult",
                }
            )
        rows.append(rows[0] | ({"BBox": "[3, 0, 4, 48]"} if split == "train" else {}))
        pl.DataFrame(rows).with_row_index("Index").write_csv(root / "emotic_pre" / f"{split}.csv")
    return root


def emotic_gold(file):
    """People × labels, and people × dimensions, read without the harness."""
    table = pl.read_csv(file)
    marks = [[f"'{n}'" in cell.lower() for n in LABELS] for cell in table["Categorical_Labels"]]
    rated = [cell.strip("[]").split(",") for cell in table["Continuous_Labels"]]
    return np.array(marks), np.array(rated, float)


def striped_manifest(file, gold, count=120):
    """`gold` makes a row's gold columns of its three levels, each 0, 0.2, ... or 1."""
    rows = []
    for index, levels in enumerate(np.random.default_rng(0).integers(0, 6, (count, 3)) / 5):
        save(file.parent / "pictures" / f"{index}.png", stripes(levels))
        place = {"path": f"pictures/{index}.png", "subject": f"s{index // 6}"}
        rows.append(place | {"split": "test" if index < 36 else "train"} | gold(levels))
    pl.DataFrame(rows).write_csv(file)
    return file


def intensities(file):
    return striped_manifest(
        file, lambda own: {"AU1": 5 * own[0], "AU6": 5 * own[1], "AU12": 5 * own[2]}
    )


def several_labels(file):
    """`happy` and `joy` are two labels, and neither is `happiness`."""
    names = np.array(["happy", "Joy", "at peace"])
    return striped_manifest(file, lambda own: {"gold": ";".join(names[own > 0.5])})
