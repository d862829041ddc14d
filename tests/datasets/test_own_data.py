import unicodedata

import pytest
from command_line import cli_json, refusal
from hypothesis import given
from hypothesis import strategies as st
from look_alikes import manifest, write_image, write_lines

from affectbench import DataOptions, InputError
from affectbench.benchmarks.custom import EMOTION
from affectbench.benchmarks.task import load_task
from affectbench.core.folds import hold_out, k_folds
from affectbench.core.records import Record, Target

SUBJECTS = ("NA", "006", "7", "José", "s5", "s6")
ROWS = [f"{s}/{n}.png,{name},{s}" for s in SUBJECTS for n, name in enumerate(("Happy", "sad"))]


def task(data, trains=True, **options):
    return load_task(EMOTION, data, DataOptions(**options), trains=trains)


def ids(records):
    return sorted(record.id for record in records)


def groups(records):
    return {record.group for record in records}


def folders(root, *names):
    for name in names:
        write_image(root / name)
    return root


def test_class_folders_without_litter(tmp_path):
    folders(tmp_path, "Happy/a.JPG", "Happy/._a.JPG", "sad/x/a.jpg", "__MACOSX/sad/a.jpg")
    write_lines(tmp_path / "sad/notes.txt", "x")
    found = task(tmp_path, trains=False)
    assert (found.classes, ids(found.test)) == (
        ("happiness", "sadness"),
        ["Happy/a.JPG", "sad/x/a.jpg"],
    )
    assert [notice.code for notice in found.notices] == ["files-skipped"]


def test_split_folders_are_kept(tmp_path):
    [fold] = task(folders(tmp_path, "Train/a/1.jpg", "val/a/2.jpg", "test/b/3.jpg")).folds
    assert [ids(part) for part in (fold.train, fold.validation, fold.test)] == [
        ["Train/a/1.jpg"],
        ["val/a/2.jpg"],
        ["test/b/3.jpg"],
    ]


def test_a_lone_test_folder_means_evaluation_only(tmp_path):
    data = folders(tmp_path / "data", "test/happy/1.jpg", "test/sad/2.jpg")
    assert task(data, trains=False).samples == 2
    arguments = ("--model", "majority", "--data", data, "--out", tmp_path / "run")
    assert "no training split" in refusal("run", "custom/emotion", *arguments)


def test_numbered_folders_need_their_names(tmp_path):
    folders(tmp_path, "1/a.jpg", "2/b.jpg")
    with pytest.raises(InputError, match="--classes"):
        task(tmp_path)
    assert task(tmp_path, classes="1=surprise,2=fear").classes == ("fear", "surprise")


def test_predictions_beside_the_data_are_no_manifest(tmp_path):
    folders(tmp_path, "happy/1.jpg", "sad/2.jpg")
    write_lines(tmp_path / "results.csv", "path,label,prediction", "happy/1.jpg,happy,sad")
    assert (task(tmp_path).packaging, task(tmp_path).samples) == ("class folders", 2)


def test_leave_one_group_out_keeps_odd_subject_names(tmp_path):
    folds = task(manifest(tmp_path, "path,label,subject", *ROWS), split="leave-one-group-out").folds
    assert {fold.name for fold in folds} == set(SUBJECTS)
    for fold in folds:
        assert (groups(fold.test), groups(fold.train)) == ({fold.name}, {*SUBJECTS} - {fold.name})


@pytest.mark.parametrize(
    ("options", "sizes"),
    [({}, [2, 2, 2, 2, 4]), ({"folds": 3}, [4, 4, 4]), ({"test_share": 0.5}, [6])],
)
def test_a_split_does_not_depend_on_the_order_of_the_listing(tmp_path, options, sizes):
    def split(rows, seed=0):
        data = manifest(tmp_path, "path,label,subject", *rows)
        return [ids(fold.test) for fold in task(data, split_seed=seed, **options).folds]

    assert sorted(map(len, split(ROWS))) == sizes
    assert split(ROWS) == split(ROWS[::-1]) != split(ROWS, seed=1)


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 9))), st.integers(2, 4))
def test_folds_cover_each_sample_once_and_tear_no_group(samples, count):
    samples = [*samples, *(("a", group) for group in range(4))]
    records = [Record(str(i), Target(c), {}, group=f"g{g}") for i, (c, g) in enumerate(samples)]
    folds = k_folds(records, count, 0)
    assert ids(record for fold in folds for record in fold.test) == ids(records)
    assert all(fold.test for fold in folds)
    for train, test in [hold_out(records, 0.3, 0, ""), *((f.train, f.test) for f in folds)]:
        assert not groups(train) & groups(test)
        assert ids([*train, *test]) == ids(records)


def test_given_folds_are_kept(tmp_path):
    data = manifest(tmp_path, "path,gold,fold", "a.png,x,10", "b.png,y,2", "c.png,x,2")
    assert [(f.name, ids(f.test), ids(f.train)) for f in task(data).folds] == [
        ("2", ["b.png", "c.png"], ["a.png"]),
        ("10", ["a.png"], ["b.png", "c.png"]),
    ]


@pytest.mark.parametrize(("header", "quote"), [("left,top,right,bottom", ""), ("box", '"')])
def test_boxes_are_cut_out_and_a_photo_is_one_group(tmp_path, header, quote):
    rows = [f"a.png,x,{quote}{box}{quote}" for box in ("0,0,10,20", "10,5,99,15")]
    test = task(manifest(tmp_path, f"path,gold,{header}", *rows), trains=False).test
    assert {record.id: record.inputs["image"].load().shape[:2] for record in test} == {
        "a.png#0-0-10-20": (20, 10),
        "a.png#10-5-99-15": (10, 38),
    }
    assert groups(test) == {"a.png"}


def test_paths_from_windows_and_from_a_mac_are_found(tmp_path):
    decomposed = unicodedata.normalize("NFD", "José.png")
    folders(tmp_path, "x/a.png", decomposed)
    data = write_lines(tmp_path / "manifest.csv", "path,gold", r".\x\a.png,x", f"{decomposed},y")
    test = task(data, trains=False).test
    assert ids(test) == ["José.png", "x/a.png"]
    assert all(record.inputs["image"].load().shape == (48, 48, 3) for record in test)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["path,look", "a.png,x"], "--column gold=HEADER"),
        (["path,gold", "a.png,x", "./a.png,y"], "row 3: this sample is already in row 2"),
        (["path,gold", "a.png,x", "b.png,"], "row 3: 'gold' is empty"),
        (["path,gold", "a.png,x", "b.png,NA"], "row 3: the gold label 'NA' is a missing value"),
        (["path,gold", "a.png,3"], "row 2: '3' is an integer code"),
        (["path,gold,split", "a.png,x,later"], "row 2: 'later' is no split"),
        (["path,gold,subject", "a.png,x,s", "b.png,x,"], "row 3: 'subject' is empty"),
        (["path,gold,box", "a.png,x,0.1 0.1 0.9 0.9"], "row 2: the box is not"),
        (["path,gold,left,top", "a.png,x,0,0"], "no 'right' column"),
    ],
)
def test_a_bad_manifest_is_refused(tmp_path, lines, message):
    assert message in refusal("audit", "custom/emotion", "--data", manifest(tmp_path, *lines))


def test_paths_that_start_elsewhere_are_refused(tmp_path):
    data = write_lines(tmp_path / "manifest.csv", "path,gold", "a.png,x")
    assert "manifest's own folder" in refusal("audit", "custom/emotion", "--data", data)


def test_column_maps_other_headers_and_finds_the_manifest(tmp_path):
    manifest(tmp_path, "Photo,Mood,Actor", *ROWS, name="sheet.csv")
    columns = {"path": "photo", "gold": "Mood", "group": "actor"}
    assert groups(task(tmp_path, columns=columns).test) == set(SUBJECTS)
    with pytest.raises(InputError, match=r"no column 'acter'\. Did you mean 'actor'"):
        task(tmp_path, columns=columns | {"group": "acter"})


def test_metadata_joins_by_group_and_reports_gaps(tmp_path):
    data = manifest(tmp_path, "path,label,subject", *ROWS[:4], *ROWS[6:8])
    sites = write_lines(
        tmp_path / "m.csv", "Subject;Site", "6;Orléans", "NA;Oslo", encoding="cp1252"
    )
    found = task(data, metadata=sites)
    assert {r.group: r.metadata.get("site") for r in found.test} == {
        "006": "Orléans",
        "NA": "Oslo",
        "José": None,
    }
    assert "metadata-missing" in [notice.code for notice in found.notices]


@pytest.mark.parametrize("with_manifest", [False, True])
def test_metadata_may_give_the_group(tmp_path, with_manifest):
    data = folders(tmp_path / "data", "happy/a.png", "sad/b.png")
    if with_manifest:
        manifest(data, "path,gold,subject", "happy/a.png,happy,s1", "sad/b.png,sad,s1")
    actors = write_lines(tmp_path / "m.csv", "file,actor", "a.png,ann", "b.png,bob")
    assert groups(task(data, metadata=actors, columns={"group": "actor"}).test) == {"ann", "bob"}
    with pytest.raises(InputError, match="no column 'acter'"):
        task(data, metadata=actors, columns={"group": "acter"})


def test_the_london_sets_two_tables_are_read_as_they_are(london, tmp_path):
    result = cli_json(
        *("run", "custom/emotion", "--model", "majority", "--data", london, "--no-audit"),
        *("--metadata", london / "london_info.csv", "--by", "face_gender", "--out", tmp_path),
    )
    assert (result["samples"], result["interval"]["units"]) == (204, 102)
    assert {s["name"]: s["groups"] for s in result["slices"]["face_gender"]} == {
        "female": 49,
        "male": 53,
    }


def test_the_cmu_faces_split_by_subject(cmu_faces):
    found = task(cmu_faces, split="leave-one-group-out")
    assert (found.samples, len(found.folds), len(found.classes)) == (624, 20, 4)
