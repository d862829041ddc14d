"""Sampling, fallbacks and the cache, on frames whose colour spells their number."""

import os
import shutil

import numpy as np
import pytest
from clips import write_clip
from command_line import cli_json, refusal
from micro_look_alikes import (
    READS_THE_MARK,
    frame_numbers,
    number_of,
    numbered_frame,
    records_of,
    write_frames,
)
from PIL import Image

from affectbench.core.errors import SampleError
from affectbench.media import images

ADAPTIVE = [0, 6, 12, 18, 24, 30, 37, 44, 51, 58, 65, 72, 79, 86, 93, 100]


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("clip-cache")
    monkeypatch.setenv("AFFECTBENCH_CACHE", str(folder))
    return folder


@pytest.fixture
def decoded(monkeypatch):
    """The numbers of the frames that get decoded."""
    numbers, decode = [], images.decode_image

    def counting(data, name):
        numbers.append(number_of(pixels := decode(data, name)))
        return pixels

    monkeypatch.setattr(images, "decode_image", counting)
    return numbers


def write_rows(folder, *rows):
    lines = [f"s{n},{name},anger,{marks}" for n, (name, marks) in enumerate(rows)]
    (folder / "sheet.csv").write_text(
        "\n".join(["subject,filename,emotion,onset,apex,offset", *lines])
    )


def clip_in(folder, marks="0,30,100", **options):
    write_rows(folder, ("a", marks))
    return records_of("custom/micro", folder, **options)["a"]


def kinds(record):
    return [fallback.kind for fallback in record.inputs["clip"].fallbacks()]


def test_the_three_inputs_come_from_unpadded_names_in_numeric_order(tmp_path):
    write_frames(tmp_path / "a", range(110), "img{}.jpg")
    record = clip_in(tmp_path)
    clip, apex, onset = (record.inputs[name].load() for name in ("clip", "image", "onset"))
    assert (clip.shape, clip.dtype, apex.shape) == ((16, 224, 224, 3), np.uint8, (224, 224, 3))
    assert frame_numbers(record) == ADAPTIVE
    assert (number_of(onset), number_of(apex), kinds(record)) == (0, 30, [])


def test_under_uniform_sampling_the_image_is_the_sampled_frame_nearest_the_apex(tmp_path):
    write_frames(tmp_path / "a", range(31))
    record = clip_in(tmp_path, "0,13,30", sampling="uniform")
    assert frame_numbers(record) == list(range(0, 31, 2))
    assert number_of(record.inputs["image"].load()) == 12


def test_a_video_is_counted_by_decoding_whatever_its_frame_rate(tmp_path):
    times = np.cumsum([5, 300, 20] * 34).tolist()
    write_clip(tmp_path / "a.mov", [numbered_frame(n) for n in range(102)], times)
    assert frame_numbers(clip_in(tmp_path)) == ADAPTIVE
    beyond = clip_in(tmp_path, "88,90,103")
    assert frame_numbers(beyond) == [*range(88, 102), 101, 101]
    assert kinds(beyond) == ["frame_missing"]


@pytest.mark.parametrize(
    ("marks", "present", "apex", "expected"),
    [
        ("10,/,30", range(10, 31), 20, ["apex_missing"]),
        ("10,,31", range(10, 32), 21, ["apex_missing"]),
        ("10,45,30", range(50), 20, ["apex_outside"]),
        ("5,5,7", range(5, 8), 5, ["apex_at_onset"]),
        ("10,14,30", [*range(10, 14), *range(15, 31)], 13, ["frame_missing"]),
        ("109,112,129", range(21), 3, ["frames_renumbered"]),
        ("0010,0012.0,0030", range(10, 31), 12, []),
    ],
)
def test_a_bad_row_gets_a_stated_fallback(tmp_path, marks, present, apex, expected):
    write_frames(tmp_path / "a", present)
    record = clip_in(tmp_path, marks)
    assert (number_of(record.inputs["image"].load()), kinds(record)) == (apex, expected)
    assert apex in frame_numbers(record)


def test_a_lost_frame_is_never_replaced_from_outside_the_clip(tmp_path):
    write_frames(tmp_path / "a", [9, *range(12, 30)])
    assert frame_numbers(clip_in(tmp_path, "10,20,25"))[:3] == [12, 12, 12]


def test_no_clip_vanishes_from_a_run(tmp_path):
    data = tmp_path / "data"
    for name in ("good", "slash", "gap", "torn", "elsewhere", "twice"):
        write_frames(data / name, range(4))
    (data / "gap/00002.png").unlink()
    (data / "torn/00003.png").write_bytes(b"\x89PNG")
    shutil.copy(data / "twice/00001.png", data / "twice/1.png")
    rows = dict.fromkeys(("good", "gap", "torn", "twice", "lost"), "0,1,3")
    write_rows(data, *rows.items(), ("slash", "0,/,3"), ("elsewhere", "50,60,70"))
    words = ("--data", data, "--detect", "none", "--out", tmp_path / "run")
    result = cli_json("run", "custom/micro", "--model", READS_THE_MARK, *words)
    assert (result["samples"], result["correct"], result["failures"]["unreadable"]) == (7, 3, 4)
    assert {f["id"] for f in result["failed_samples"]} == {"torn", "twice", "lost", "elsewhere"}
    assert result["fallbacks"] == {"apex_missing": 1, "frame_missing": 1}
    assert any("slash (row 7, '/')" in note["message"] for note in result["notes"])


@pytest.mark.parametrize(
    ("marks", "words"),
    [("9,5,0", "the offset, 0, is before"), ("/,5,9", "'onset' holds '/'"), ("0,5,", "'offset'")],
)
def test_a_row_without_a_usable_span_is_named(tmp_path, marks, words):
    write_rows(tmp_path, ("a", "0,1,2"), ("b", marks))
    message = refusal("crops", "custom/micro", "--data", tmp_path, "--out", tmp_path / "x.png")
    assert "sheet.csv, row 3" in message
    assert words in message


def test_only_the_needed_frames_are_decoded_and_only_once(tmp_path, decoded):
    write_frames(tmp_path / "a", range(101))
    for source in clip_in(tmp_path).inputs.values():
        source.digest()
    assert not decoded
    clip_in(tmp_path).inputs["image"].load()
    assert sorted(decoded) == [0, 30]
    clip_in(tmp_path).inputs["clip"].load()
    assert sorted(decoded) == ADAPTIVE
    moved = shutil.copytree(tmp_path / "a", tmp_path / "moved/a").parent
    assert frame_numbers(clip_in(moved)) == ADAPTIVE
    assert len(decoded) == 16


def test_the_digest_covers_marks_and_settings(tmp_path):
    write_frames(tmp_path / "a", range(16))
    asked = [{}, {"marks": "0,6,15"}, {"sampling": "uniform"}, {"detect": "mediapipe"}]
    records = [clip_in(tmp_path, **{"marks": "0,5,15", **options}) for options in asked]
    assert len({source.digest() for r in records for source in r.inputs.values()}) == 12


def test_a_frame_that_changes_under_its_old_size_and_date_is_seen(tmp_path):
    folder = write_frames(tmp_path / "a", range(16), mark=1)
    file = folder / "00009.png"
    Image.fromarray(numbered_frame(9, 1)).save(file, "BMP")
    before = clip_in(tmp_path, "0,5,15").inputs["clip"]
    digest, state = before.digest(), file.stat()
    assert before.load()[9, 0, 0, 2] == 1
    Image.fromarray(numbered_frame(9, 2)).save(file, "BMP")
    os.utime(file, ns=(state.st_atime_ns, state.st_mtime_ns))
    assert file.stat().st_size == state.st_size
    after = clip_in(tmp_path, "0,5,15").inputs["clip"]
    assert after.digest() != digest
    assert after.load()[9, 0, 0, 2] == 2


@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b[:-3] + b"777"])
def test_a_damaged_cache_entry_is_made_again(tmp_path, cache, damage):
    write_frames(tmp_path / "a", range(101))
    whole = clip_in(tmp_path).inputs["clip"].load()
    entries = {file: file.read_bytes() for file in cache.rglob("*.*")}
    assert len(entries) == 3
    for file, content in entries.items():
        file.write_bytes(damage(content))
    assert np.array_equal(clip_in(tmp_path).inputs["clip"].load(), whole)
    assert all(file.read_bytes() == content for file, content in entries.items())


def test_an_unreadable_frame_is_not_remembered(tmp_path):
    folder = write_frames(tmp_path / "a", range(101))
    (folder / "00030.png").write_bytes(b"")
    with pytest.raises(SampleError, match=r"00030\.png"):
        clip_in(tmp_path).inputs["image"].load()
    write_frames(folder, [30])
    assert frame_numbers(clip_in(tmp_path)) == ADAPTIVE
