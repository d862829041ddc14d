"""`score` with intervals against a scikit-learn bootstrap, and how it scales to a million rows.

    python timings/scoring_speed.py [--only bootstrap|scaling] [--scores]

Each side is a whole process that reads the same CSV file, so start-up is included.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from machine import measure, processor_name

CLASSES = np.array(["anger", "contempt", "disgust", "fear", "happiness", "sadness", "surprise"])
ROWS, ROUNDS, ROWS_PER_SUBJECT = 7_275, 1_000, 11
SCALING_ROWS = (100_000, 1_000_000)

# What a paper's own script would do: the same metrics, on subjects drawn with replacement.
BOOTSTRAP = """
import csv, json, sys
import numpy as np
from sklearn.metrics import accuracy_score, average_precision_score, f1_score, recall_score

rows = list(csv.DictReader(open(sys.argv[1])))
classes, gold = np.unique([row["gold"] for row in rows], return_inverse=True)
scores = None
if "prediction" in rows[0]:
    predicted = np.searchsorted(classes, [row["prediction"] for row in rows])
else:
    scores = np.array([[float(row[name]) for name in classes] for row in rows])
    predicted = scores.argmax(axis=1)
subject = np.unique([row["group"] for row in rows], return_inverse=True)[1]
members = [np.flatnonzero(subject == code) for code in range(subject.max() + 1)]

def metrics(chosen):
    truth, answer = gold[chosen], predicted[chosen]
    found = {
        "accuracy": accuracy_score(truth, answer),
        "uf1": f1_score(truth, answer, average="macro"),
        "uar": recall_score(truth, answer, average="macro"),
    }
    if scores is not None:
        found["map"] = average_precision_score(np.eye(len(classes))[truth], scores[chosen])
    return found

rng = np.random.default_rng(0)
draws = rng.integers(len(members), size=(int(sys.argv[2]), len(members)))
rounds = [metrics(np.concatenate([members[code] for code in draw])) for draw in draws]
print(json.dumps({"metrics": {
    key: {"value": value, "interval": list(np.percentile([r[key] for r in rounds], [2.5, 97.5]))}
    for key, value in metrics(slice(None)).items()
}}))
"""


def write_predictions(path, rows, with_scores):
    rng = np.random.default_rng(0)
    subject = rng.integers(rows // ROWS_PER_SUBJECT, size=rows)
    gold = rng.integers(len(CLASSES), size=rows)
    logits = rng.normal(size=(rows, len(CLASSES)))
    logits[np.arange(rows), gold] += rng.normal(1.5, 0.7, subject.max() + 1)[subject]
    frame = pl.DataFrame({"group": subject}).select(
        id=pl.format("clip{}", pl.int_range(rows)),
        group=pl.format("s{}", "group"),
        gold=pl.Series(CLASSES).gather(gold),
    )
    if with_scores:
        probabilities = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
        frame = frame.hstack(pl.DataFrame(probabilities, CLASSES.tolist(), orient="row"))
    else:
        frame = frame.with_columns(prediction=pl.Series(CLASSES).gather(logits.argmax(axis=1)))
    frame.write_csv(path, float_precision=6)
    return path


def score(path, repeats):
    command = ("-m", "affectbench", "score", "custom/emotion", path, "--json")
    return min((measure(*command) for _ in range(repeats)), key=lambda found: found[0])


def against_bootstrap(folder, with_scores):
    path = write_predictions(folder / "small.csv", ROWS, with_scores)
    ours, _, result = score(path, 3)
    theirs, _, expected = measure("-c", BOOTSTRAP, path, ROUNDS)
    print(f"\n{ROWS:,} rows: affectbench {ours:.2f} s (best of 3), {ROUNDS:,}-round scikit-learn")
    print(f"bootstrap {theirs:.2f} s: {theirs / ours:.1f} times as fast")
    metrics = result["metrics"]
    for key, figure in expected["metrics"].items():
        if abs(figure["value"] - metrics[key]["value"]) > 1e-9:
            sys.exit(f"The two sides disagree on {key}.")
        jackknife, bootstrap = (np.round(f["interval"], 4) for f in (metrics[key], figure))
        print(f"  {key:9}{figure['value']:.4f}  jackknife {jackknife}  bootstrap {bootstrap}")


def scaling(folder, with_scores):
    print()
    times = []
    for rows in SCALING_ROWS:
        seconds, peak, _ = score(write_predictions(folder / f"{rows}.csv", rows, with_scores), 1)
        print(f"{rows:>9,} rows: {seconds:.2f} s, peak memory {peak:.2f} GB")
        times.append(seconds)
    print(f"Ten times the rows take {times[1] / times[0]:.1f} times as long")


def main():
    parts = {"bootstrap": against_bootstrap, "scaling": scaling}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--scores", action="store_true", help="a score per class, not one name")
    options = parser.parse_args()
    print(processor_name())
    with tempfile.TemporaryDirectory() as folder:
        for name in [options.only] if options.only else parts:
            parts[name](Path(folder), options.scores)


if __name__ == "__main__":
    main()
