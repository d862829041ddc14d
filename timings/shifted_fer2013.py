"""All cross-domain methods on a stand-in: FER2013 adapted to a degraded copy of its test images.

    python timings/shifted_fer2013.py FER2013_FOLDER OUT [--private]

The data is FER2013 in Kaggle's class folders. Each method continues one source-only model, adapts
on the shifted PublicTest without its labels, and is scored on it. `--private` scores the same
models on the shifted PrivateTest: do that once, when every setting is chosen. It resumes.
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
from affectbench.preprocess.landmarks import find_faces
from affectbench.tables.writing import write_csv

SOURCE_IMAGES, FURTHER_EPOCHS = 7168, 2
BLUR, CONTRAST, NOISE = 1.0, 0.5, 8.0  # Sigma in pixels, a factor, sigma in grey levels.
BENCHMARK, MODEL, FLOOR = "custom/cross-domain", "jobs/fit-fold01-seed0/model", "source-only"
EXAMPLE = f"{Path(__file__).parents[1] / 'examples' / 'own_method.py'}:Coral"
METHODS = (FLOOR, "ftdnn", "icid", "lpl", "dfa", "detn", "ecan", "safn", "swd", "cada", "agra")
ROWS = {name: (name, {}) for name in METHODS} | {
    "example": (EXAMPLE, {}),
    "mixed-batches": (EXAMPLE, {"strength": 0}),
    "agra-holistic": ("agra", {"local": False}),
    "agra-frozen-statistics": ("agra", {"statistics": "frozen"}),
    "agra-fixed-adjacency": ("agra", {"train_adjacency": False}),
}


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
    for file in sorted(fer2013.glob(f"test/*/{folder.name.title()}Test_*")):
        pixels = ImageFile(file).load()
        points = [f"{value:.2f}" for face in find_faces(pixels)[:1] for value in face.points.flat]
        name = write_image(folder, file, shifted(pixels, file.stem))
        rows.append((name, file.parent.name, f"[{', '.join(points)}]" if points else ""))
    write_csv(folder / "manifest.csv", ("path", "gold", "landmarks"), rows)


def write_once(write: Callable[[Path, Path], None], fer2013: Path, folder: Path) -> None:
    if not (whole := folder.with_suffix(".whole")).exists():
        write(fer2013, folder)
        whole.touch()


def trained(out: Path, name: str, model: str, settings: dict) -> affectbench.Result:
    started = time.process_time()
    result = affectbench.run(
        BENCHMARK,
        model,
        {"source": out / "data/source", "target": out / "data/public/manifest.csv"},
        out / "public" / name,
        audit=False,
        model_options=affectbench.ModelOptions(settings, select="last", batch_size=256),
    )
    seconds, accuracy = time.process_time() - started, result.metrics["accuracy"].value
    print(f"{name}: {accuracy:.2%} on PublicTest, {seconds:.0f} s of processor time", flush=True)
    return result


def points(value: float, interval: tuple[float, float], sign: str = "") -> str:
    low, high = (f"{100 * end:{sign}.1f}" for end in interval)
    return f"{100 * value:{sign}.1f} ({low} to {high})"


def print_table(results: dict[str, affectbench.Result], runs: Path) -> None:
    """Each difference is a comparison of its own: no interval is corrected for their number."""
    print(f"\n| {runs.name} | Accuracy | Against | Difference |\n|---|---|---|---|")
    for name, result in results.items():
        accuracy, cells = result.metrics["accuracy"], ["", ""]
        if name != FLOOR:
            other = "agra" if name.startswith("agra-") else FLOOR
            gap = affectbench.compare([runs / name, runs / other]).pairs[0].metrics["accuracy"]
            cells = [other, points(gap.difference, gap.interval, "+")]
        print(f"| {name} | {points(accuracy.value, accuracy.interval)} | {' | '.join(cells)} |")
    print(f"Fallbacks: {results[FLOOR].fallbacks}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("fer2013", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--private", action="store_true")
    arguments = parser.parse_args()
    fer2013, out = arguments.fer2013, arguments.out
    write_once(write_source, fer2013, out / "data/source")
    write_once(write_target, fer2013, out / "data/public")

    print(processor_name())
    starts = {True: "start", False: "start-holistic"}
    for local, name in starts.items():
        trained(out, name, FLOOR, {"local": local})
    results = {}
    for name, (model, settings) in ROWS.items():
        start = out / "public" / starts[settings.get("local", True)] / MODEL
        further = {"start": str(start), "epochs": FURTHER_EPOCHS}
        results[name] = trained(out, name, model, settings | further)
    print_table(results, out / "public")
    if arguments.private:
        write_once(write_target, fer2013, out / "data/private")
        for name in ROWS:
            model, data = (
                out / "public" / name / MODEL / "model.toml",
                out / "data/private/manifest.csv",
            )
            results[name] = affectbench.run(
                BENCHMARK, model, {"target": data}, out / "private" / name
            )
        print_table(results, out / "private")
    print(f"{time.process_time() / 60:.1f} minutes of processor time")


if __name__ == "__main__":
    main()
