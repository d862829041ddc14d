"""Draw a GiMeFive run on RAF-DB over the run behind its authors' 86.5.

    python results/gimefive_curve.py RUN_FOLDER docs/images/gimefive-raf-db.png

The run may be unfinished. The authors' figures, in gimefive_raf_db.csv, are those that
models_train_eval.ipynb prints in github.com/werywjw/SEP-CVDL.
"""

import argparse
import json
import sys
from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

THEIRS = Path(__file__).with_name("gimefive_raf_db.csv")
PANELS = {"score": ("Test accuracy (%)", 100), "train_loss": ("Training loss", 1)}


def our_epochs(run: Path) -> pl.DataFrame:
    histories = sorted(run.glob("jobs/fit-*/history.json"))
    if len(histories) != 1:
        sys.exit(f"{run} has {len(histories)} trainings with an epoch done. Give a run with one.")
    record = json.loads((run / "run.json").read_text(encoding="utf-8"))
    benchmark = record["protocol"]["benchmark"].partition("@")[0]
    if (benchmark, record["model"]["selection"]) != ("gimefive/raf-db", "oracle"):
        sys.exit(f"{run} has no test curve on RAF-DB. Run gimefive/raf-db with --select oracle.")
    return pl.read_json(histories[0])


def draw(run: Path, picture: Path) -> list[str]:
    """Returns each side's best epoch, and the authors' best within as many epochs as ours."""
    ours, theirs = our_epochs(run), pl.read_csv(THEIRS)
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for axes, (column, (title, scale)) in zip(figure.subplots(1, 2), PANELS.items(), strict=True):
        for name, rows, colour in (("Authors' log", theirs, "0.6"), ("affectbench", ours, "C0")):
            axes.plot(rows["epoch"], scale * rows[column], color=colour, label=name)
        axes.set(xlabel="Epoch", ylabel=title)
        axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(picture, dpi=120)
    sides = (("Ours", ours), ("Theirs", theirs.head(ours.height)), ("Theirs", theirs))
    return [
        f"{name}, best of {rows.height} epochs: {100 * rows['score'].max():.2f} "
        f"at epoch {rows['epoch'][rows['score'].arg_max()]}"
        for name, rows in sides
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("picture", type=Path)
    print(*draw(**vars(parser.parse_args())), sep="\n")
