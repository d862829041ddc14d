"""Time and memory of `score` on a generated data set of BP4D's size and layout.

    python timings/au_scale.py

One whole process reads 328 label files, finds 146,847 (empty) frames and scores a CSV file.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from machine import measure, processor_name

from affectbench.suites.standard.bp4d import CONVENTIONAL_UNITS, FRAMES, PARTS, UNITS

TASKS, COLUMNS, FIRST_FRAME = 8, 100, 2_440
TARGET_SECONDS, TARGET_GB = 30, 1
SCORED = np.array(CONVENTIONAL_UNITS)


def write_recording(root, subject, task, frames, rng):
    """Its ids, gold codes and predictions. Each frame is drawn anew, so few are alike."""
    codes = np.full((frames, COLUMNS), 9)
    codes[:, 0] = FIRST_FRAME + np.arange(frames)
    codes[:, UNITS] = rng.choice((0, 1), (frames, len(UNITS)), p=(0.98, 0.02))
    codes[:, SCORED] = rng.choice((0, 1, 9), (frames, len(SCORED)), p=(0.649, 0.35, 0.001))
    rows = [range(COLUMNS), *codes.tolist()]
    lines = (",".join(map(str, row)) + "\n" for row in rows)
    (root / "AUCoding" / f"{subject}_{task}.csv").write_text("".join(lines))
    folder = root / "Sequences" / subject / task
    folder.mkdir(parents=True)
    for number in codes[:, 0]:
        (folder / f"{number:04}.jpg").touch()
    gold = codes[:, SCORED]
    predicted = (gold == 1) ^ (rng.random(gold.shape) < 0.2)
    return [f"{subject}/{task}/{number}" for number in codes[:, 0]], gold, predicted


def macro_f1(gold, predicted):
    hits, misses, false_alarms = (
        ((gold == code) & (predicted == said)).sum(axis=0)
        for code, said in ((1, True), (1, False), (0, True))
    )
    return np.mean(2 * hits / (2 * hits + misses + false_alarms))


def write_data(root, predictions):
    """Returns the F1 that `score` must find."""
    rng, lines, fold_scores = np.random.default_rng(0), ["id,prediction"], []
    (root / "AUCoding").mkdir(parents=True)
    for part, total in FRAMES.items():
        names = [(s, f"T{t}") for s in PARTS if PARTS[s] == part for t in range(1, TASKS + 1)]
        sizes = map(len, np.array_split(np.arange(total), len(names)))
        written = [
            write_recording(root, *n, size, rng) for n, size in zip(names, sizes, strict=True)
        ]
        ids, gold, predicted = (np.concatenate(column) for column in zip(*written, strict=True))
        fold_scores.append(macro_f1(gold, predicted))
        for name, said in zip(ids, predicted, strict=True):
            lines.append(f"{name},{' '.join(f'AU{unit}' for unit in SCORED[said]) or 'none'}")
    predictions.write_text("\n".join(lines))
    return np.mean(fold_scores)


def main():
    print(processor_name())
    with tempfile.TemporaryDirectory() as folder:
        data, predictions = Path(folder, "bp4d"), Path(folder, "predictions.csv")
        expected = write_data(data, predictions)
        words = ("score", "facial-r1/bp4d", predictions, "--data", data, "--json")
        seconds, peak, result = measure("-m", "affectbench", *words)
    found = result["metrics"]["au_f1"]["value"]
    if abs(found - expected) > 1e-9:
        sys.exit(f"AU F1 is {found}, and should be {expected}.")
    print(f"{sum(FRAMES.values()):,} frames, AU F1 {found:.4f}")
    print(
        f"{seconds:.1f} s (target {TARGET_SECONDS}), peak memory {peak:.2f} GB (target {TARGET_GB})"
    )


if __name__ == "__main__":
    main()
