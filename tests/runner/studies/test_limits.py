"""Each limit is tried in a real process, whose memory and processor time are capped."""

import resource
import struct
import zipfile
import zlib

import polars as pl
import pytest
from command_line import process
from toy_models import write_colours, write_model

from affectbench.core import limits

MEMORY, SECONDS = 2 * 2**30, 20


def capped(*words):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))

    return process(*words, preexec_fn=cap)


def huge_file(file):
    with file.open("wb") as stream:
        stream.truncate(limits.TABLE_BYTES + 1)


def workbook_bomb(file):
    with (
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/worksheets/sheet1.xml", "w") as sheet,
    ):
        for _ in range(limits.TABLE_BYTES // 2**24 + 1):
            sheet.write(bytes(2**24))


def parquet_bomb(file):
    rows = pl.repeat(True, limits.TABLE_CELLS // 10 + 1, eager=True)
    pl.DataFrame({f"c{number}": rows for number in range(10)}).write_parquet(file)


def text(content):
    return lambda file: file.write_text(content)


LONG = "x" * (limits.CELL_CHARACTERS + 1)
WIDE = "id,gold,prediction," + ",".join(f"c{n}" for n in range(15_000))
TABLES = {
    "bytes.csv": (huge_file, "1,073,741,824 bytes"),
    "bytes.xlsx": (workbook_bomb, "bytes when unpacked"),
    "cells.parquet": (parquet_bomb, "200,000,000 cells"),
    "cells.csv": (text(WIDE + "\na" * 20_000), "200,000,000 cells"),
    "cells.jsonl": (text("".join(f'{{"k{n}": 1}}\n' for n in range(100_000))), "200,000,000 cells"),
    "cell.csv": (text(f"id,gold,prediction\na,fear,{LONG}"), "row 2"),
    "cell.jsonl": (text(f'{{"id": "{LONG}"}}'), "1,000,000 characters"),
    "objects.jsonl": (text('{"a":' * 40 + "1" + "}" * 40), "32 levels"),
    "lists.json": (text("[" * 100_000), "32 levels"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", TABLES)
def test_a_table_over_a_limit_is_refused(tmp_path, name):
    write, said = TABLES[name]
    write(tmp_path / name)
    done = capped("score", "custom/emotion", tmp_path / name)
    assert done.returncode == 2, done.stderr
    assert name in done.stderr
    assert said in done.stderr


def test_a_long_answer_below_the_limit_is_read(tmp_path):
    answer = "hm " * 100_000 + "<answer>fear</answer>"
    (tmp_path / "long.csv").write_text(f"id,gold,answer\na,fear,{answer}\nb,anger,anger")
    assert "2 of 2 correct" in capped("score", "custom/emotion", tmp_path / "long.csv").stdout


def png_that_claims(side):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0))
    rows = zlib.compress(bytes((side // 8 + 1) * side))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def test_an_image_over_the_limit_counts_as_unreadable(tmp_path):
    data = write_colours(tmp_path / "data", test=1)
    for side in (12_000, 24_000):
        (data / f"test/fear/{side}.png").write_bytes(png_that_claims(side))
    model = write_model(tmp_path, "", "Perfect")
    done = capped(
        "run", "custom/emotion", "--model", model, "--data", data, "--out", tmp_path / "o"
    )
    assert "7 of 9 correct" in done.stdout
    assert " ".join(done.stdout.split()).count("over the limit of 120,000,000 pixels") == 2
    assert "Warning" not in done.stderr


def test_a_video_over_the_limit_is_refused(tmp_path, mini_xception):
    import av

    with av.open(tmp_path / "long.avi", "w") as video:
        stream = video.add_stream("mjpeg", width=16, height=16, pix_fmt="yuvj420p")
        video.mux(stream.encode(av.VideoFrame(16, 16, "yuvj420p")))
    content = bytearray((tmp_path / "long.avi").read_bytes())
    struct.pack_into("<I", content, content.index(b"strh") + 40, limits.CLIP_FRAMES + 1)
    (tmp_path / "long.avi").write_bytes(content)
    done = capped(
        "predict", tmp_path / "long.avi", "--model", mini_xception, "--out", tmp_path / "o"
    )
    assert "over the limit of 1,000,000 frames" in " ".join((done.stdout + done.stderr).split())
