"""Random data sets of known truth give the right number or a refusal, whatever they warn of."""

import json
import random
from collections import Counter

import polars as pl
import pytest
import xlsxwriter
from look_alikes import write_lines
from own_data import CLASSES, command, picture, save
from typer.testing import CliRunner

from affectbench.cli import app
from affectbench.core.progress import show_progress

HEADERS = {
    "path": ["path", "file_name", "Image", "img", "image_path", "pth", "Photo"],
    "gold": ["gold", "label", "Emotion", "expression", "true_label", "class", "mood"],
    "person": ["subject", "participant", "Actor ID", "person_id", "speaker", "subj", "PID"],
    "split": ["split", "Usage", "partition", "subset", "set", "phase"],
}
SPLITS = [("train", "test"), ("Training", "PrivateTest"), ("train", "val"), ("TRAIN", "TEST")]
SPELLINGS = [CLASSES, ("Angry", "Happy", "Sad"), ("0", "1", "2")]
FOLDERS = ["{split}/{gold}", "{gold}/{split}", "{split}/{person}/{gold}", "{gold}/{person}"]


def samples(chance):
    train, test = chance.choice(SPLITS)
    spelled, rows = chance.choice(SPELLINGS), []
    for person in range(6):
        for code in range(3):
            is_test = person >= 2
            looks = chance.choice([code, code, code - 1]) if is_test else code
            rows.append(
                {"path": f"f{len(rows)}.png", "gold": spelled[code], "person": f"S{person:02}"}
                | {"split": test if is_test else train, "looks": looks, "code": code}
                | {"is_test": is_test}
            )
    chance.shuffle(rows)
    return rows, ["--classes", ",".join(CLASSES)] * spelled[0].isdigit()


def decoys(chance, size):
    def drawn(*values):
        return chance.choices(values, k=size)

    found = {
        "age": drawn(21, 34, 55),
        "gender": drawn("f", "m"),
        "rater_id": drawn(1, 2, 3),
        "n_persons": drawn(1, 2),
        "is_child": drawn("yes", "no"),
        "session": drawn("S1", "S2"),
        "valence": drawn(-0.5, 0.25),
        "width": drawn(16),
        "device": drawn("webcam", "devkit"),
        "notes": drawn("", "blurred, a little", "tested twice by the value team"),
    }
    return {name: found[name] for name in chance.sample(sorted(found), chance.randint(0, 4))}


def rival(chance, rows):
    """A second column for some role, which may make the table ambiguous."""
    role = chance.choice(["gold", "person", "split"])
    header = {"gold": "true_emotion", "person": "patient", "split": "split_v2"}[role]
    return {header: chance.sample([row[role] for row in rows], len(rows))}


def write_table(chance, file, columns):
    frame = pl.DataFrame(columns).select(chance.sample(list(columns), len(columns)))
    suffix = chance.choice([".csv", ".csv", ".tsv", ".xlsx", ".jsonl", ".parquet"])
    file = file.with_suffix(suffix)
    if suffix == ".xlsx":
        with xlsxwriter.Workbook(file) as book:
            frame.write_excel(book)
    elif suffix in (".csv", ".tsv"):
        frame.write_csv(file, separator="\t" if suffix == ".tsv" else chance.choice(",;"))
    else:
        (frame.write_ndjson if suffix == ".jsonl" else frame.write_parquet)(file)
    return file


def write_data(chance, folder, rows):
    """What --data names, the roles that the data has, and whether it is ambiguous."""
    layout = chance.choice(["table", "table", "table", "tables", "list", "folders"])
    pattern = chance.choice(FOLDERS) if layout == "folders" else "{split}" * (layout == "tables")
    for number, row in enumerate(rows):
        save(folder / pattern.format(**row) / row["path"], picture(CLASSES[row["looks"]], number))
    if layout == "folders":
        return folder, {role for role in HEADERS if role in pattern}, False
    if layout == "list":
        mark = chance.choice(" ,\t;")
        file = write_lines(folder / "list.txt", *(row["path"] + mark + row["gold"] for row in rows))
        return chance.choice([file, folder]), set(), False
    roles = ["path", "gold", *chance.sample(["person", "split"], chance.randint(0, 2))]
    headers = {role: chance.choice(HEADERS[role]) for role in roles}
    if rows[0]["gold"].isdigit() and headers["gold"] == "mood":
        headers["gold"] = "target"
    if layout == "tables":
        name = chance.choice(["{}/metadata", "{}", "{}/_annotations"])
        for split in sorted({row["split"] for row in rows}):
            own = [row for row in rows if row["split"] == split]
            columns = {headers[r]: [row[r] for row in own] for r in roles if r != "split"}
            write_table(chance, folder / name.format(split), columns | decoys(chance, len(own)))
        return folder, {*roles, "split"}, False
    columns = {headers[role]: [row[role] for row in rows] for role in roles}
    columns |= decoys(chance, len(rows))
    is_ambiguous = len(roles) == 4 and chance.random() < 0.7
    file = write_table(
        chance, folder / "labels", columns | (rival(chance, rows) if is_ambiguous else {})
    )
    return chance.choice([file, folder]), set(roles), is_ambiguous


def outcomes(tmp_path, seeds):
    counts = Counter()
    for seed in seeds:
        chance = random.Random(seed)
        rows, flags = samples(chance)
        data, roles, is_ambiguous = write_data(chance, tmp_path / str(seed) / "data", rows)
        ran = CliRunner().invoke(app, [*map(str, command(data, *flags, "--json"))])
        show_progress(False)
        assert ran.exit_code in (0, 2), (seed, ran.exception)
        if not ran.exit_code:
            result = json.loads(ran.stdout)
            tested = [row for row in rows if row["is_test"] or "split" not in roles]
            right = sum(row["looks"] == row["code"] for row in tested)
            units = len({row["person" if "person" in roles else "path"] for row in tested})
            found = result["correct"], result["samples"], result["interval"]["units"]
            assert found == (right, len(tested), units), seed
        kind = "ambiguous" if is_ambiguous else "plain"
        counts[kind, "refused" if ran.exit_code else "read"] += 1
        if ran.exit_code and not is_ambiguous:
            print(seed, ran.stderr)
    print(dict(counts))
    return counts


@pytest.mark.parametrize("seeds", [range(40), pytest.param(range(40, 600), marks=pytest.mark.slow)])
def test_every_outcome_is_the_right_number_or_a_refusal(tmp_path, seeds):
    counts = outcomes(tmp_path, seeds)
    assert counts["plain", "read"] >= 19 * counts["plain", "refused"]
    assert counts["ambiguous", "refused"]
