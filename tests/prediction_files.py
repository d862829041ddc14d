"""Small predictions files that carry their gold, scored through the command line."""

import polars as pl
from command_line import cli_json

THREE = ["anger", "fear", "sadness"]


def write_predictions(path, **columns):
    rows = len(next(iter(columns.values())))
    pl.DataFrame({"id": [f"s{row:04}" for row in range(rows)], **columns}).write_csv(path)
    return path


def scored(folder, *flags, name="model", benchmark="custom/emotion", **columns):
    """The JSON result. The run is kept in `folder / name`."""
    file = write_predictions(folder / f"{name}.csv", **columns)
    return cli_json("score", benchmark, file, "--out", folder / name, *flags)


def with_mistakes(gold, wrong):
    """The gold, with another of the three classes in the rows `wrong`."""
    return [THREE[THREE.index(name) - (row in wrong)] for row, name in enumerate(gold)]


def notice(result, code):
    """The message of a warning or note, or None."""
    notices = result.get("warnings", []) + result["notes"]
    return next((found["message"] for found in notices if found["code"] == code), None)
