import shutil

import numpy as np
import pytest
from command_line import cli, cli_json, codes
from PIL import Image, ImageEnhance, ImageOps
from prediction_files import notice

from affectbench.auditing import findings
from affectbench.auditing.near_copies import near_copies, signature
from affectbench.media.images import ImageFile


def picture(seed, size=48):
    noise = np.random.default_rng(seed).integers(40, 200, (12, 12, 3), dtype=np.uint8)
    return Image.fromarray(noise).resize((size, size), Image.Resampling.BICUBIC)


@pytest.fixture
def data(tmp_path):
    """Class folders in which `train/anger/0.png` is picture(0), and no two files are alike."""
    seeds = iter(range(100))
    for split in ("train", "validation", "test"):
        for label in ("anger", "fear"):
            (folder := tmp_path / "data" / split / label).mkdir(parents=True)
            for number in range(4):
                picture(next(seeds)).save(folder / f"{number}.png")
    return tmp_path / "data"


def audit(data, benchmark="custom/emotion"):
    return {f["code"]: f for f in cli_json("audit", benchmark, "--data", data)["findings"]}


def run(data, *flags, out="run"):
    arguments = ("--model", "majority", "--data", data, "--out", data.parent / out)
    return cli_json("run", "custom/emotion", *arguments, *flags)


def test_clean_data_has_no_findings(data):
    assert "24 images, no findings" in cli("audit", "custom/emotion", "--data", data).stdout
    result = run(data)
    assert result["without_leaks"] is None
    assert not {"test-copies-train", "audit-skipped", "group-overlap"} & codes(result)


@pytest.mark.parametrize(
    ("part", "source"), [("test", "train"), ("test", "validation"), ("validation", "train")]
)
def test_equal_pixels_in_another_file_format_are_an_exact_copy(data, part, source):
    Image.open(data / source / "fear/1.png").save(data / part / "fear/copy.bmp")
    [(code, finding)] = audit(data).items()
    assert (code, finding["count"]) == (f"{part}-copies-{source}", 1)
    assert finding["pairs"] == {f"{part}/fear/copy.bmp": f"{source}/fear/1.png"}
    assert finding["ids"] == [f"{part}/fear/copy.bmp"]


def test_near_copies_have_their_own_code(data):
    original = picture(0)
    changed = {
        "encoded.jpg": original,
        "larger.png": original.resize((300, 260)),
        "smaller.png": original.resize((32, 32)),
        "mirrored.png": ImageOps.mirror(original),
        "brighter.png": ImageEnhance.Brightness(original).enhance(1.2),
        "grey.png": original.convert("L"),
    }
    for name, image in changed.items():
        image.save(data / "test/anger" / name)
    [(code, finding)] = audit(data).items()
    assert code == "test-near-copies-train"
    assert finding["pairs"] == {f"test/anger/{name}": "train/anger/0.png" for name in changed}


def test_a_shared_backdrop_does_not_make_near_copies():
    backdrop = np.asarray(picture(99), float)
    backdrop = (backdrop + backdrop[:, ::-1]) / 2
    shots = {str(n): 0.85 * backdrop + 0.15 * np.asarray(picture(n)) for n in range(60)}
    shots["mirrored"] = shots["7"][:, ::-1]
    signatures = {name: signature(shot.astype(np.uint8)) for name, shot in shots.items()}
    names = list(shots)
    assert near_copies(names[50:], names[:50], signatures) == {"mirrored": "7"}


def test_copies_with_different_labels_conflict(data):
    shutil.copy(data / "train/anger/0.png", data / "train/fear/copy.png")
    shutil.copy(data / "train/anger/1.png", data / "train/anger/harmless.png")
    [(code, finding)] = audit(data).items()
    assert (code, finding["count"]) == ("conflicting-labels", 1)
    assert sorted(finding["sets"][0]) == ["train/anger/0.png", "train/fear/copy.png"]


def test_blank_and_unreadable_files_are_listed_and_copy_nothing(data):
    Image.new("RGB", (48, 48), (90, 10, 200)).save(data / "test/fear/blank.png")
    Image.new("RGB", (1, 1), "white").save(data / "train/fear/blank.png")
    for split in ("train", "test"):
        (data / split / "fear/cut.png").write_bytes((data / "test/fear/0.png").read_bytes()[:200])
    assert {code: sorted(finding["ids"]) for code, finding in audit(data).items()} == {
        "blank": ["test/fear/blank.png", "train/fear/blank.png"],
        "unreadable": ["test/fear/cut.png", "train/fear/cut.png"],
    }


def test_a_subject_on_both_sides_is_found_by_audit_and_run(data):
    rows = [
        f"{split}/{label}/{n}.png,{label},{split},{'both' if n == 0 else split + str(n)}"
        for split in ("train", "test")
        for label in ("anger", "fear")
        for n in range(4)
    ]
    (manifest := data / "list.csv").write_text("\n".join(["path,gold,split,subject", *rows]))
    [(code, finding)] = audit(manifest).items()
    assert (code, finding["count"]) == ("group-overlap", 1)
    assert finding["ids"] == ["test/anger/0.png", "test/fear/0.png"]
    assert "(both)" in notice(run(manifest), "group-overlap")


def test_a_copy_counts_only_where_it_crosses_folds(data):
    shutil.copy(data / "train/anger/0.png", data / "across.png")
    shutil.copy(data / "train/fear/0.png", data / "within.png")
    (manifest := data / "list.csv").write_text(
        "path,gold,fold\ntrain/anger/0.png,anger,1\nacross.png,anger,2\n"
        "train/fear/0.png,fear,2\nwithin.png,fear,2\n"
    )
    assert sorted(audit(manifest)["test-copies-train"]["ids"]) == [
        "across.png",
        "train/anger/0.png",
    ]


def test_counts_are_checked_against_the_official_ones(data):
    shutil.rmtree(data / "validation")
    for file in data.glob("*/*/*.png"):
        prefix = "Training" if file.parts[-3] == "train" else "PrivateTest"
        file.rename(file.with_name(f"{prefix}_{file.parent.name}{file.name}"))
    message = cli("audit", "facial-r1/fer2013", "--data", data).stdout
    assert "count-differs" in message
    assert "3,589" in message


def test_without_a_training_split_the_audit_says_what_it_could_not_check(data):
    shutil.rmtree(data / "train")
    assert list(audit(data)) == ["no-training-split"]


def test_run_decodes_for_copies_once_and_again_when_a_file_changes(data, monkeypatch):
    passes, decoded = [], findings.decoded
    monkeypatch.setattr(findings, "decoded", lambda records: passes.append(1) or decoded(records))
    monkeypatch.setenv("AFFECTBENCH_CACHE", str(data.parent / "cache"))
    shutil.copy(data / "train/anger/0.png", data / "test/anger/0.png")
    assert [run(data, out=out)["without_leaks"]["samples"] for out in "ab"] == [7, 7]
    assert len(passes) == 2  # For the audit, and for what the saved model has seen.
    shutil.copy(data / "train/anger/1.png", data / "test/anger/1.png")
    assert notice(run(data, out="c"), "test-copies-train").startswith("2 of 8")


@pytest.mark.parametrize(
    ("flags", "most", "reason"),
    [(["--no-audit"], 100, "--no-audit"), (["--limit", 5], 100, "--limit"), ([], 7, "over 7")],
)
def test_a_skipped_check_is_said_to_be_skipped(data, monkeypatch, flags, most, reason):
    monkeypatch.setattr(findings, "MOST_TRAINING_IMAGES_IN_A_RUN", most)
    shutil.copytree(data / "train/anger", data / "test/anger", dirs_exist_ok=True)
    result = run(data, *flags)
    assert reason in notice(result, "audit-skipped")
    assert "test-copies-train" not in codes(result)
    assert result["without_leaks"] is None


def test_the_same_bytes_in_another_shape_are_no_copy(tmp_path):
    values = np.arange(24, dtype=np.uint8)
    for rows in (4, 6):
        Image.fromarray(values.reshape(rows, -1)).save(tmp_path / f"{rows}.png")
    assert len({findings.pixel_digest(ImageFile(file).load()) for file in tmp_path.iterdir()}) == 2


def test_the_pruned_search_finds_what_comparing_every_pair_finds(monkeypatch):
    monkeypatch.setattr("affectbench.auditing.near_copies._TILE", 16)
    rng = np.random.default_rng(0)
    pictures = rng.integers(0, 256, (60, 16, 16, 3))
    noisy = [p[:, :: (-1) ** n] + rng.normal(0, n, p.shape) for n, p in enumerate(pictures)]
    found = {f"p{n}": signature(p) for n, p in enumerate([*pictures, *noisy])}
    names = list(found)
    pruned = near_copies(names[60:], names[:60], found)
    assert 10 < len(pruned) < 50
    assert all(int(name[1:]) - 60 == int(original[1:]) for name, original in pruned.items())
    monkeypatch.setattr("affectbench.auditing.near_copies._LEAST_BOUND", -2)
    assert near_copies(names[60:], names[:60], found) == pruned
