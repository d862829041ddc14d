"""The `au` variants take their gold from the sheets, as the coders wrote it."""

import pytest
from command_line import refusal
from micro_look_alikes import (
    CASME2_HEADERS,
    CHALLENGE_HEADERS,
    CLASSES,
    casme2_row,
    challenge_rows,
    records_of,
    samm_row,
    task_of,
    write_challenge,
    write_samm_sheet,
    write_sheet,
)

import affectbench

# A cell, its units that are present, and those left open.
CELLS = [
    (4, {4}, set()),
    ("A14C+T23+L2A", {14, 23, 2}, set()),
    ("(R6 or R12) + R15", {15}, {6, 12}),
    ("R12 or R14+12", {12}, {14}),
    ("ref(7B)+43C", {43}, {7}),
    ("4A/B+A/L12+soft focus", {4, 12}, set()),
    ("?", set(), {1, 2, 4, 5, 6, 7, 9, 10, 12, 14, 15, 17}),
]


def samm(root, cells):
    rows = [samm_row(n, f"{n:03}_1_1", "Fear") for n in range(len(cells))]
    return write_samm_sheet(root, [(*r[:8], c, *r[9:]) for r, c in zip(rows, cells, strict=True)])


def test_what_the_coders_left_open_is_unknown(tmp_path):
    records = records_of("micro/samm:au", samm(tmp_path, [cell for cell, _, _ in CELLS]))
    units = [record.target.action_units for _, record in sorted(records.items())]
    assert [(one.present, one.unknown) for one in units] == [row[1:] for row in CELLS]


def test_a_cell_that_names_no_units_is_refused_by_its_row(tmp_path):
    (tmp_path / "p.csv").write_text("id,prediction\n000_1_1,AU4\n")
    sheet = samm(tmp_path / "samm", [4, "4+smile"])
    assert "row 16" in refusal("score", "micro/samm:au", tmp_path / "p.csv", "--data", sheet)


def test_f1_is_pooled_over_the_subjects_and_every_class_counts(tmp_path):
    rows = [
        casme2_row(n, "EP01_01", label) for n, label in enumerate(["fear", "others", "disgust"], 1)
    ]
    sheet = write_sheet(tmp_path / "CASME2-coding.xlsx", CASME2_HEADERS, rows)
    answers = {"id": [f"sub0{n}/EP01_01" for n in (1, 2, 3)], "prediction": ["4+10", "4", "4"]}
    result = affectbench.score("micro/casme2:au", answers, sheet)
    assert (result.value, len(result.per_au)) == (pytest.approx((1 + 0.5) / 2), 12)
    apart = answers | {"subject": ["01", "02", "03"], "id": ["EP01_01"] * 3}
    assert affectbench.score("micro/casme2:au", apart, sheet).value == result.value


@pytest.mark.parametrize(("emotions", "units"), [("", ":au"), (":challenge", ":challenge-au")])
def test_dfmes_units_have_the_folds_of_its_emotions(tmp_path, emotions, units):
    if emotions:
        write_challenge(tmp_path)
    else:
        write_sheet(tmp_path / "dfme.xlsx", CHALLENGE_HEADERS, challenge_rows(CLASSES * 3, 1))
    tasks = [task_of(f"dfme/10fold{name}", tmp_path, detect="none") for name in (emotions, units)]
    assert tasks[0].split == tasks[1].split
    for records in (tasks[1].test, tasks[1].folds[0].train):
        found = {record.target.action_units.present for record in records}
        assert found == set(map(frozenset, [{4}, {12}, {4, 7, 38}]))
