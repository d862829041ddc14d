"""Labels, boxes and landmarks in small text files are decoded as tables are."""

import cd_fer_look_alikes
import facial_r1_look_alikes
import pytest
from command_line import cli_json
from look_alikes import write_lines

from affectbench.core import registry
from affectbench.core.options import DataOptions


def resave(folder, encoding):
    for file in folder.rglob("*.txt"):
        file.write_text(file.read_text("utf-8"), encoding)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("reader", "write"),
    [
        ("ckplus", cd_fer_look_alikes.ckplus),
        ("raf-db", cd_fer_look_alikes.raf_db),
        ("raf-db-original", cd_fer_look_alikes.raf_db),
        ("sfew", cd_fer_look_alikes.sfew_annotated),
        ("affectnet", facial_r1_look_alikes.affectnet_yolo),
    ],
)
def test_a_resaved_file_reads_the_same(tmp_path, reader, write, encoding):
    def read():
        records = registry.load("datasets", reader).read(tmp_path, DataOptions()).records
        return [
            (r.id, r.target, r.metadata, [s.digest() for s in r.inputs.values()]) for r in records
        ]

    write(tmp_path)
    before = read()
    resave(tmp_path, encoding)
    assert read() == before


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_gemeps_settings_may_be_resaved(tmp_path, encoding):
    names = ("01hon.avi", "02hon.avi", "02amu.avi")
    for name in names:
        write_lines(tmp_path / "d" / name, "Scoring opens no video.")
    write_lines(tmp_path / "d/gemep.toml", "[codes]", 'hon = "shame"', encoding=encoding)
    write_lines(said := tmp_path / "said.csv", "id,prediction", *(f"{n},shame" for n in names))
    assert cli_json("score", "emersk/gemep-loso", said, "--data", tmp_path / "d")["correct"] == 2
