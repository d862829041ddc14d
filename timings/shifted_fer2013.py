"""Cross-domain methods on a stand-in: FER2013 adapted to a degraded copy of its test images.

    python timings/shifted_fer2013.py FER2013_FOLDER OUT [--private] [--only ROW...]

The data is FER2013 in Kaggle's class folders. Each method continues one source-only model, and
adapts on the shifted PublicTest without its labels. It is scored there, which is for choosing
settings. `--private` scores on the shifted PrivateTest: do that once, at the end. It resumes.
"""

import argparse
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np
from machine import processor_name
from scipy.ndimage import gaussian_filter

import affectbench
from affectbench.core.hashing import derived_seed, seeded_order
from affectbench.media.images import ImageFile, encode_png
from affectbench.preprocess.litert import find_faces
from affectbench.tables.writing import write_csv

SOURCE_IMAGES, FURTHER_EPOCHS = 7168, 8
BLUR, CONTRAST, NOISE = 1.0, 0.5, 8.0  # Sigma in pixels, a factor, sigma in grey levels.
BENCHMARK, MODEL, FLOOR = "custom/cross-domain", "jobs/fit-fold01-seed0/model", "source-only"
EXAMPLE = f"{Path(__file__).parents[1] / 'examples' / 'own_method.py'}:Coral"
METHODS = (FLOOR, "ftdnn", "icid", "lpl", "dfa", "detn", "ecan", "safn", "swd", "cada", "agra")
CONTROL = "control"  # It only lets the batch norms see the target.
ROWS = {name: (name, {}) for name in METHODS}
ROWS |= {"example": (EXAMPLE, {}), CONTROL: (EXAMPLE, {"strength": 0})}
SEEDS, REPEATED = (0, 1, 2), (FLOOR, CONTROL, "cada", "agra")


def shifted(pixels: np.ndarray, name: str) -> np.ndarray:
    blurred = gaussian_filter(pixels[..., 0].astype(float), BLUR)
    noise = np.random.default_rng(derived_seed(0, name)).normal(0, NOISE, blurred.shape)
    grey = ((blurred - 127.5) * CONTRAST + 127.5 + noise).round().clip(0, 255)
    return np.dstack([grey.astype(np.uint8)] * 3)


def write_image(folder: Path, file: Path, pixels: np.ndarray) -> str:
    name = f"{file.parent.name}/{file.stem}.png"
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(encode_png(pixels))
    return name


def write_source(fer2013: Path, folder: Path) -> None:
    """Without copies of test images, which no audit would find after the shift."""
    tested = {ImageFile(file).load().tobytes() for file in fer2013.glob("test/*/*Test_*")}
    names = [file.relative_to(fer2013).as_posix() for file in fer2013.glob("train/*/Training_*")]
    if not (names and tested):
        raise SystemExit(f"{fer2013} lacks train/CLASS/Training_* or test/CLASS/PublicTest_*.")
    files = (fer2013 / name for name in seeded_order(names, 0, "source"))
    untested = (file for file in files if ImageFile(file).load().tobytes() not in tested)
    for file in islice(untested, SOURCE_IMAGES):
        write_image(folder, file, ImageFile(file).load())


def write_target(fer2013: Path, folder: Path) -> None:
    """Landmarks are found before the shift, as the detector misses nearly every face after it."""
    rows = []
    for file in sorted(fer2013.glob("test/*/*Test_*")):
        pixels = ImageFile(file).load()
        points = [f"{value:.2f}" for face in find_faces(pixels)[:1] for value in face.points.flat]
        name = write_image(folder, file, shifted(pixels, file.stem))
        split = "train" if file.name.startswith("Public") else "test"
        rows.append((name, file.parent.name, f"[{', '.join(points)}]" if points else "", split))
    header = ("path", "gold", "landmarks", "split")
    write_csv(folder / "private.csv", header, rows)
    write_csv(folder / "public.csv", header[:3], [row[:3] for row in rows if row[3] == "train"])


def write_once(write: Callable[[Path, Path], None], fer2013: Path, folder: Path) -> None:
    if not (whole := folder.with_suffix(".whole")).exists():
        write(fer2013, folder)
        whole.touch()


def trained(data: Path, target: str, out: Path, model: str, settings: dict, seeds=(0,)):
    return affectbench.run(
        BENCHMARK,
        model,
        {"source": data / "source", "target": data / f"target/{target}.csv"},
        out,
        audit=False,
        model_options=affectbench.ModelOptions(
            settings, seeds=seeds, select="last", batch_size=256
        ),
    )


def points(figure, value: float, sign: str = "") -> str:
    low, high = (f"{100 * end:{sign}.1f}" for end in figure.interval)
    return f"{100 * value:{sign}.1f} [{low}, {high}]"


def print_table(results: dict[str, affectbench.Result], runs: Path) -> None:
    """Each difference is a comparison of its own: no interval is corrected for their number."""
    others = [name for name in (CONTROL, "cada") if name in results]
    print(" | ".join([f"| {runs.name}", "Seeds", "Accuracy", *(f"Minus {n}" for n in others), ""]))
    for name, result in results.items():
        accuracy = result.metrics["accuracy"]
        cells = [name, str(max(1, len(result.seeds))), points(accuracy, accuracy.value)]
        for other in others:
            pairs = name != other and affectbench.compare([runs / name, runs / other]).pairs
            gap = pairs and pairs[0].metrics["accuracy"]
            cells.append(points(gap, gap.difference, "+") if gap else "")
        print(f"| {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("fer2013", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--private", action="store_true")
    parser.add_argument("--only", nargs="*", choices=ROWS, default=ROWS)
    given = parser.parse_args()
    data, target = given.out / "data", "private" if given.private else "public"
    write_once(write_source, given.fer2013, data / "source")
    write_once(write_target, given.fer2013, data / "target")
    trained(data, "public", given.out / "start", FLOOR, {})
    further, results = {"start": str(given.out / "start" / MODEL), "epochs": FURTHER_EPOCHS}, {}
    for name in given.only:
        (model, settings), folder = ROWS[name], given.out / target / name
        seeds = SEEDS if given.private and name in REPEATED else SEEDS[:1]
        results[name] = trained(data, target, folder, model, further | settings, seeds)
    print_table(results, given.out / target)
    print(f"{time.process_time() / 60:.1f} minutes of processor time on {processor_name()}")


if __name__ == "__main__":
    main()
