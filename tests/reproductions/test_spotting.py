"""The published spotting figures, from their authors' own predictions."""

import pytest
from command_line import cli_json, codes
from spotting_look_alikes import write_rows

pytestmark = pytest.mark.may_skip
KEYS = ("spot_f1_macro", "spot_f1_micro", "spot_f1")


@pytest.mark.parametrize(
    ("name", "sets", "own", "micro", "official", "one_to_one"),
    [
        ("casme-squared", "CAS(ME)^2", "ME2", (7, 16), (0.1196, 0.0082, 0.0376), 0.1141),
        ("samm-lv", "SAMM_MEGC", "SAMM_MEGC", (47, 105), (0.0629, 0.0364, 0.0445), 0.0629),
    ],
)
def test_mdmd(name, sets, own, micro, official, one_to_one, clone, tmp_path):
    root, rows = clone("Baseline-project-for-MEGC2020_spotting/MDMD_results"), []
    for kind, (least, most) in (("micro", micro), ("macro", (micro[1] + 1, float("inf")))):
        for file in (root / f"results_API/{own}_{kind}_txtClips/p1").glob("*.txt"):
            spans = ([*map(int, line.split()[:2])] for line in file.read_text().splitlines())
            kept = (span for span in spans if least <= span[1] - span[0] + 1 <= most)
            rows += [(*file.stem.split("_"), *span, kind) for span in kept]
    file = write_rows(tmp_path / "mdmd.csv", rows)
    words = "score", f"spotting/{name}", file, "--data", root / f"dataset_new/data/{sets}_Sets"
    result = cli_json(*words, "--matching", "official")
    assert tuple(round(result["metrics"][key]["value"], 4) for key in KEYS) == official
    assert "count-differs" not in codes(result)
    assert all(figure["comparable"] for figure in result["published"])
    assert round(cli_json(*words)["metrics"][KEYS[0]]["value"], 4) == one_to_one


def test_mean(clone):
    data = clone("STRS-Metric/data")
    result = cli_json("score", "custom/spotting", data / "pred.csv", "--data", data / "gt.csv")
    found = {key: round(metric["value"], 4) for key, metric in result["metrics"].items()}
    assert found == {"spot_f1": 0.6516, "analysis_f1": 0.5927, "strs": 0.3862}
