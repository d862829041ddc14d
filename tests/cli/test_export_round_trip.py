import csv
import shlex

import numpy as np
import pytest
from command_line import cli, cli_json, codes, refusal
from PIL import Image
from toy_models import CLASSES, shown_class, write_colours, write_subjects


def rows_of(file):
    with file.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def round_trip(data, out, *flags):
    """Export, answer as a perfect model elsewhere would, and run the command that export shows."""
    shown = cli("export", "custom/emotion", "--data", data, "--out", out, *flags).stdout
    rows = rows_of(out / "test.csv")
    with (out / "test.csv").open("w", newline="") as stream:
        writer = csv.DictWriter(stream, [*rows[0], "prediction"])
        writer.writeheader()
        for row in rows:
            answer = row["path"] and shown_class(np.asarray(Image.open(out / row["path"])))
            writer.writerow(row | {"prediction": answer})
    result = cli_json(*shlex.split(shown.splitlines()[-1])[1:])
    assert "split-differs" not in codes(result)
    return result


def test_a_broken_image_stays_in_the_count(tmp_path):
    data = write_colours(tmp_path / "my data", train=1, test=2)
    (data / "test/fear/fear_0.png").write_bytes(b"")
    result = round_trip(data, tmp_path / "my export")
    assert (result["correct"], result["samples"], result["failures"]["unreadable"]) == (13, 14, 1)


@pytest.mark.parametrize(
    ("flags", "samples", "split"),
    [
        ((), 28, "4 folds"),
        (("--folds", 2, "--split-seed", 3), 28, "2 folds"),
        (("--split", "leave-one-group-out", "--test-only"), 28, "leave one group out"),
        (("--split", "holdout"), 7, "20% held out"),
        (("--test-only",), 28, "all samples"),
        (("--limit", 9), 9, "4 folds"),
        (("--limit", 1), 1, "4 folds"),
        (("--limit", 9, "--test-only"), 9, "all samples"),
    ],
)
def test_score_takes_back_the_exported_protocol(tmp_path, flags, samples, split):
    result = round_trip(write_subjects(tmp_path / "data"), tmp_path / "out", *flags)
    assert result["correct"] == result["samples"] == samples
    assert result["partial"] == ("--limit" in flags)
    assert result["choices"]["split"].startswith(split)


def test_nothing_exported_spells_a_test_label(tmp_path):
    data, out = write_colours(tmp_path / "data", train=1, test=6), tmp_path / "out"
    summary = cli_json("export", "custom/emotion", "--data", data, "--out", out)
    assert (summary["samples"], summary["training_rows"]) == (42, 7)
    text = (out / "test.csv").read_text() + " ".join(file.name for file in out.rglob("*"))
    assert not any(label in text for label in CLASSES)

    def shown(row):
        return shown_class(np.asarray(Image.open(out / row["path"])))

    order = np.array([shown(row) for row in rows_of(out / "test.csv")])
    assert np.mean(order[1:] == order[:-1]) < 0.4
    assert all(shown(row) == row["gold"] for row in rows_of(out / "train.csv"))


def test_export_overwrites_nothing(tmp_path):
    data = write_colours(tmp_path / "data", test=1)
    assert "not an empty folder" in refusal(
        "export", "custom/emotion", "--data", data, "--out", data
    )
