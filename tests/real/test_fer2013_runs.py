"""mini-XCEPTION on the real FER2013. A few images may differ between processors."""

import pytest
from command_line import cli_json, codes


def run(benchmark, model, data, out):
    return cli_json("run", benchmark, "--model", model, "--data", data, "--out", out, "--no-audit")


def test_private_test_with_seven_classes(fer2013, mini_xception, tmp_path):
    result = run("facial-r1/fer2013", mini_xception, fer2013, tmp_path)
    assert result["samples"] == 3589
    assert result["correct"] == pytest.approx(2357, abs=4)
    assert result["metrics"]["uf1"]["value"] == pytest.approx(0.6407, abs=0.004)
    assert result["metrics"]["uar"]["value"] == pytest.approx(0.6395, abs=0.004)
    assert not {"count-differs", "class-order"} & codes(result)


def test_both_test_parts_with_six_classes(fer2013, mini_xception, tmp_path):
    masked = run("gimefive/fer2013", mini_xception, fer2013, tmp_path)
    wrong = cli_json("score", "gimefive/fer2013", tmp_path, "--extra-classes", "wrong")
    assert masked["samples"] == wrong["samples"] == 5945
    assert masked["correct"] == pytest.approx(4171, abs=4)
    assert wrong["correct"] == pytest.approx(3906, abs=4)


@pytest.mark.slow
def test_lbp_linear_beats_majority_by_ten_points(fer2013, tmp_path):
    learned, floor = (
        run("facial-r1/fer2013", model, fer2013, tmp_path / model)["metrics"]["accuracy"]["value"]
        for model in ("lbp-linear", "majority")
    )
    assert learned >= floor + 0.10
