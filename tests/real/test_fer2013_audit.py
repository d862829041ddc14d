import io

import numpy as np
import pytest
from command_line import cli_json
from PIL import Image, ImageOps
from prediction_files import notice

from affectbench.auditing.near_copies import near_copies, signature
from affectbench.media.images import decode_image

CHANGES = {
    "JPEG at quality 30": (lambda image: image, 30),
    "enlarged": (lambda image: image.resize((224, 224)), 75),
    "halved": (lambda image: image.resize((24, 24)), 95),
    "mirrored": (ImageOps.mirror, 75),
    "all three": (lambda image: ImageOps.mirror(image).resize((32, 32)), 50),
}


def findings(benchmark, data):
    return {f["code"]: f for f in cli_json("audit", benchmark, "--data", data)["findings"]}


@pytest.mark.slow
def test_seven_classes(fer2013):
    counts = {code: f["count"] for code, f in findings("facial-r1/fer2013", fer2013).items()}
    assert counts["test-copies-train"] == 288
    assert counts["validation-copies-train"] == 280
    assert counts["conflicting-labels"] == 57
    assert counts["blank"] == 12
    assert not {"count-differs", "unreadable"} & counts.keys()


@pytest.mark.slow
def test_six_classes(fer2013):
    copies = findings("gimefive/fer2013", fer2013)["test-copies-train"]
    assert copies["count"] == 521
    assert sum("surprise" in sample_id for sample_id in copies["ids"]) == 232


@pytest.mark.slow
def test_mini_xception_scores_lower_without_the_copies(fer2013, mini_xception, tmp_path):
    flags = ("--model", mini_xception, "--data", fer2013, "--out", tmp_path / "run")
    result = cli_json("run", "facial-r1/fer2013", *flags)
    clean = result["without_leaks"]
    assert clean["samples"] == 3589 - 288
    assert clean["metrics"]["accuracy"]["value"] == pytest.approx(0.641, abs=0.001)
    assert notice(result, "test-copies-train").startswith("288 of 3,589")
    assert [warning["code"] for warning in result["warnings"]] == ["test-copies-train"]


@pytest.fixture(scope="module")
def originals(fer2013):
    files = np.random.default_rng(0).choice(sorted(fer2013.glob("train/*/*")), 300, replace=False)
    images = {str(file): decode_image(file.read_bytes(), "") for file in files}
    return {name: image for name, image in images.items() if np.ptp(image)}


@pytest.mark.parametrize("change", CHANGES)
def test_changed_faces_are_found_as_near_copies(originals, change):
    transform, quality = CHANGES[change]
    signatures = {name: signature(image) for name, image in originals.items()}
    for name, image in originals.items():
        transform(Image.fromarray(image)).save(stream := io.BytesIO(), "JPEG", quality=quality)
        signatures[f"changed {name}"] = signature(decode_image(stream.getvalue(), name))
    found = near_copies([f"changed {name}" for name in originals], list(originals), signatures)
    assert len(found) == len(originals)
    assert all(signatures[copy[8:]] @ signatures[source] > 0.99 for copy, source in found.items())
