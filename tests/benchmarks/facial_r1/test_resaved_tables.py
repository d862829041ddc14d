"""Label files and lists of action units, as other tools save them."""

import json

import facial_r1_look_alikes as alike
import polars as pl
import pytest
from command_line import cli_json, refusal
from look_alikes import manifest, write_lines

from affectbench.core import registry
from affectbench.core.action_units import Units
from affectbench.core.errors import InputError
from affectbench.core.options import DataOptions


def read(name, place):
    return registry.load("datasets", name).read(place, DataOptions())


def faces(place):
    return [(r.id, r.target.label, r.inputs["image"].box) for r in read("affectnet", place).records]


def list_of(root, part):
    return root / "Manually_Annotated_file_lists" / f"{part}.csv"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_affectnets_columns_are_found_by_their_header(tmp_path, encoding):
    original = faces(alike.affectnet_csv(tmp_path))
    assert original[1] == ("671/01ab.JPG", "happiness", (8, 32, 24, 56))
    for file in (list_of(tmp_path, "training"), list_of(tmp_path, "validation")):
        table = pl.read_csv(file, infer_schema=False)
        table = table.select("face_y", "face_x", pl.exclude("face_x", "face_y")).with_row_index("")
        file.write_text(f"AffectNet, sorted\n{table.write_csv()}", encoding)
    assert faces(tmp_path) == original
    table.drop("expression").write_csv(file)
    with pytest.raises(InputError, match=r"validation\.csv has no 'expression'"):
        faces(tmp_path)


def test_affectnets_training_list_is_refused_when_most_of_it_is_broken(tmp_path):
    file = list_of(alike.affectnet_csv(tmp_path, header=False), "training")
    # A valence stands where the expression belongs.
    write_lines(file, *(f"670/{k}.jpg,8,32,16,24,1;2,0.{k},{k},0.1" for k in range(1, 5)))
    with pytest.raises(InputError, match=r"training\.csv, row 1: like most rows"):
        faces(tmp_path)


def test_a_gap_in_kaggles_second_labels_stops_nothing(tmp_path):
    rows = ("anger/image0000006.jpg,sad", "happy/image0000001.jpg,", ",sad")
    write_lines(alike.affectnet_folders(tmp_path, ("Test",)) / "labels.csv", "pth,label", *rows)
    with pytest.raises(InputError, match="disagree on 1 image:"):
        read("affectnet", tmp_path)


@pytest.mark.parametrize("column", ["gold", "prediction"])
@pytest.mark.parametrize("cell", ["[0, 1, 0, 1]", "0 2 0 5", "1.0,1.0", "None,2"])
def test_a_value_per_unit_is_not_read_as_a_list_of_units(tmp_path, column, cell):
    other = "prediction" if column == "gold" else "gold"
    file = write_lines(tmp_path / "p.csv", f"id,{other},{column}", "a,1,0", f'b,1,"{cell}"')
    assert f"row 3: '{cell}' looks like a value per unit" in refusal("score", "custom/au", file)


def test_units_may_be_written_as_floats(tmp_path):
    rows = ("a,AU10,10.0", 'b,1+12,"[1.0, 12.00]"', "c,AU1,0.0")
    file = write_lines(tmp_path / "p.csv", "id,gold,prediction", *rows)
    per_unit = cli_json("score", "custom/au", file)["per_au"]
    assert {name: unit["recall"] for name, unit in per_unit.items()} == {
        "AU1": 0.5,
        "AU10": 1,
        "AU12": 1,
    }
    write_lines(file, "id,gold,prediction", "a,AU10,1.05")
    assert "'1.05' is no list of action units" in refusal("score", "custom/au", file)


def test_a_column_per_unit_may_hold_booleans_and_gaps(tmp_path):
    file = manifest(tmp_path, "path,AU1,AU4,AU12", "a.png,True,FALSE,NA", "b.png,NaN,1,false")
    assert [record.target.action_units for record in read("custom-au", file).records] == [
        Units(frozenset({1}), frozenset({12})),
        Units(frozenset({4}), frozenset({1})),
    ]


def test_a_null_list_of_units_is_never_a_face_without_any(tmp_path):
    def third_is_null(k):
        return {"AUs": None} if k == 2 else {}

    alike.authors_lines(tmp_path / "disfa", "DISFA", third_is_null)
    with pytest.raises(InputError, match=r"test\.jsonl, row 3: 'AUs' is absent or null"):
        read("disfa", tmp_path / "disfa")

    alike.authors_lines(tmp_path / "fea-20k", "DISFA", third_is_null)
    units = [r.target.action_units for r in read("fea-20k", tmp_path / "fea-20k").records[:3]]
    assert units == [Units(frozenset()), Units(frozenset({1})), None]

    file = alike.faba(tmp_path / "faba") / "FABAInstruct/eval/eval_au_anno.json"
    entries = json.loads(file.read_text())
    del entries[1]["label"]
    file.write_text(json.dumps(entries))
    with pytest.raises(InputError, match="row 2: 'label' is absent or null"):
        read("faba", file)
