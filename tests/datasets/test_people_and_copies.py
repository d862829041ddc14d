"""A split of ours never puts one person, or one picture, on both sides."""

import numpy as np
import pytest
from command_line import cli_json, codes, refusal
from own_data import CLASSES, picture, refused, run, save, score, table

import affectbench

PEOPLE = [person for person in range(12) for _ in range(3)]
PATHS = [f"who{person}_{row}.png" for row, person in enumerate(PEOPLE)]
GOLD = [CLASSES[person % 3] for person in PEOPLE]


@pytest.fixture
def folder(tmp_path):
    """Each person has one class and looks of their own, which say nothing of new people."""
    for row, (path, person) in enumerate(zip(PATHS, PEOPLE, strict=True)):
        save(tmp_path / "d" / path, picture("anger", person) // 2 + picture("anger", 99 + row) // 2)
    return tmp_path / "d"


def manifest(folder, **columns):
    return table(folder / "m.csv", path=PATHS, gold=GOLD, **columns)


def figures(result):
    return result["correct"], result["interval"]["units"], result["metrics"]["accuracy"]


@pytest.mark.parametrize("header", ["participant", "Actor ID", "speaker_name", "pid", "code"])
def test_people_are_found_under_any_header(folder, header):
    names = [f"P{person:02}" for person in PEOPLE]
    right = run(manifest(folder, subject=names), model="Nearest")
    found = run(manifest(folder, **{header: names}, rater=PEOPLE[::-1]), model="Nearest")
    assert figures(found) == figures(right)
    assert (found["interval"]["units"], found["correct"] < 24) == (12, True)


@pytest.mark.parametrize("columns", [{}, {"video": [row // 2 for row in range(36)]}])
def test_training_on_our_split_needs_the_people(folder, columns):
    right = run(manifest(folder, subject=[f"who{person}" for person in PEOPLE]), model="Nearest")
    data = manifest(folder, **columns)
    assert "--subjects none" in refused(data, model="Nearest")
    assert "--subjects" in refused(data, "--split", "holdout", model="Nearest")
    assert figures(run(data, "--subjects", r"(who\d+)_", model="Nearest")) == figures(right)
    assert score(data, "--subjects", "none", model="Nearest")[0] > 24
    assert score(data) == (12, 36)  # A ready model needs no split.


def test_people_whose_videos_bear_their_names_are_still_people(folder):
    result = run(manifest(folder, subject=PEOPLE, video=PEOPLE), model="Nearest")
    assert result["interval"]["units"] == 12


def test_folds_for_training_elsewhere_need_the_people_too(folder):
    data = manifest(folder)
    with pytest.raises(affectbench.InputError, match="--subjects"):
        affectbench.folds("custom/emotion", data)
    assert "--subjects" in refusal(
        "export", "custom/emotion", "--data", data, "--out", folder / "e"
    )


def test_a_second_table_gives_the_people_under_any_header(folder):
    people = table(folder / "people.csv", age=PEOPLE[::-1], photo=PATHS, participant=PEOPLE)
    result = run(manifest(folder, video=range(36)), "--metadata", people, model="Nearest")
    assert result["interval"]["units"] == 12


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("who", "no group in parentheses"),
        ("(who", "missing )"),
        (r"(who1\d)", "finds no person in 'who0_0.png'"),
        (r"_(\d+)", "one for each class or file"),
    ],
)
def test_a_pattern_that_finds_no_people_is_refused(folder, pattern, message):
    assert message in refused(manifest(folder), "--subjects", pattern)


@pytest.mark.parametrize(
    ("columns", "flags", "message"),
    [
        ({"subject": ["001", *map(str, PEOPLE[1:])]}, (), "'001' and '1'"),
        ({"subject": PEOPLE, "group": ["a", "b"] * 18}, (), "--column group=HEADER"),
        ({"actor": PEOPLE}, ("--subjects", "none"), "the data names people"),
    ],
)
def test_doubtful_people_are_refused(folder, columns, flags, message):
    assert message in refused(manifest(folder, **columns), *flags)


@pytest.mark.parametrize("named", [False, True])
def test_copies_and_near_copies_share_a_fold(tmp_path, named):
    paths, gold = [], []
    for number in range(30):
        pixels = picture("anger", number)
        for take, copy in enumerate((pixels, pixels, (pixels * 1.2).astype(np.uint8)[:, ::-1])):
            paths.append(f"{take}/{number}.png")
            gold.append(CLASSES[number % 3])
            save(tmp_path / "d" / paths[-1], copy)
    people = {"subject": range(90)} if named else {}
    data = table(tmp_path / "d/m.csv", path=paths, gold=gold, **people)
    flags = () if named else ("--subjects", "none")
    result = run(data, *flags, model="Nearest")
    assert (result["interval"]["units"], result["correct"] < 54) == (30, True)
    assert codes(result) & {"copies-joined", "test-copies-train"} == {"copies-joined"}
    assert not cli_json("audit", "custom/emotion", "--data", data)["findings"]
