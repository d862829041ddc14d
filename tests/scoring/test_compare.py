import numpy as np
import own_data
import pytest
from command_line import cli, cli_json, refusal
from prediction_files import THREE, notice, scored, with_mistakes
from scipy.stats import binomtest

from affectbench.metrics.paired import holm

GOLD = THREE * 40
SUBJECTS = np.arange(120) % 10


def run(folder, name, wrong, *flags, **columns):
    columns = {"gold": GOLD, "prediction": with_mistakes(GOLD, wrong)} | columns
    scored(folder, *flags, name=name, **columns)
    return folder / name


def test_the_better_model_is_named_in_either_order(tmp_path):
    good, poor = run(tmp_path, "good", range(5)), run(tmp_path, "poor", range(3, 23))
    for runs, sign in (((good, poor), 1), ((poor, good), -1)):
        [pair] = cli_json("compare", *runs)["pairs"]
        accuracy = pair["metrics"]["accuracy"]
        assert accuracy["difference"] == pytest.approx(sign * 0.125)
        assert accuracy["p_value"] == pytest.approx(binomtest(18, 21).pvalue)
        assert pair["verdict"] == "good is better than poor (Accuracy: by 12.50 points, p = 0.001)."
    assert pair["verdict"] in cli("compare", poor, good).stdout


def test_a_gap_that_rests_on_two_subjects_proves_nothing(tmp_path):
    a = run(tmp_path, "a", [], subject=SUBJECTS)
    b = run(tmp_path, "b", np.flatnonzero(SUBJECTS < 2), subject=SUBJECTS)
    comparison = cli_json("compare", a, b)
    [pair] = comparison["pairs"]
    assert (comparison["unit"], comparison["units"], pair["better"]) == ("group", 10, None)
    assert pair["verdict"] == (
        "The data can't tell a and b apart (Accuracy: a gap of 20.00 points, p = 0.500)."
    )
    assert comparison["notes"] == []


def test_too_few_subjects_for_any_verdict_are_pointed_out(tmp_path):
    runs = [run(tmp_path, n, range(w), subject=SUBJECTS % 5) for n, w in (("a", 0), ("b", 60))]
    comparison = cli_json("compare", *runs)
    assert comparison["pairs"][0]["metrics"]["accuracy"]["p_value"] == 2 / 32
    assert "5 groups" in notice(comparison, "too-few-units")


def test_several_runs_are_corrected_by_holm(tmp_path):
    runs = [run(tmp_path, name, range(wrong)) for name, wrong in (("a", 0), ("b", 6), ("c", 9))]
    comparison = cli_json("compare", *runs)
    figures = [pair["metrics"]["accuracy"] for pair in comparison["pairs"]]
    raw = [figure["p_value_uncorrected"] for figure in figures]
    assert raw == pytest.approx([2 / 2**6, 2 / 2**9, 2 / 2**3])
    assert [figure["p_value"] for figure in figures] == holm(raw)
    assert [pair["better"] for pair in comparison["pairs"]] == [None, "a", None]
    assert "Holm" in cli("compare", *runs).stdout


def test_one_lucky_seed_does_not_win(tmp_path):
    lucky = run(
        tmp_path,
        "lucky",
        [],
        id=[f"s{row:04}" for row in range(120)] * 3,
        seed=np.repeat([0, 1, 2], 120),
        gold=GOLD * 3,
        prediction=[name for n in (0, 58, 62) for name in with_mistakes(GOLD, range(n))],
    )
    [pair] = cli_json("compare", lucky, run(tmp_path, "steady", range(60)))["pairs"]
    accuracy = pair["metrics"]["accuracy"]
    assert accuracy["difference"] == pytest.approx(1 / 6)
    assert accuracy["interval"][0] < 0
    assert (pair["better"], accuracy["test"]) == (None, "Welch t test over groups and seeds")


def test_only_the_metrics_of_both_runs_are_compared(tmp_path):
    scores = {name: [float(gold == name) for gold in GOLD] for name in THREE}
    runs = (
        run(tmp_path, "a", [], **scores),
        run(tmp_path, "b", [], **scores),
        run(tmp_path, "c", []),
    )
    pairs = cli_json("compare", *runs)["pairs"]
    assert ["map" in pair["metrics"] for pair in pairs] == [True, False, False]


@pytest.mark.parametrize(
    ("flags", "columns", "named"),
    [
        ((), {"id": [f"s{row:04}" for row in range(1, 121)]}, "only one of them: s0000, s0120"),
        ((), {"gold": ["fear", *GOLD[1:]]}, "the gold of s0000"),
        ((), {"subject": SUBJECTS // 2}, "how samples are grouped"),
        ((), {"fold": SUBJECTS // 5}, "differ in folds"),
        ((), {"benchmark": "facial-r1/fer2013"}, "differ in benchmark"),
        (("--absent-classes", "zero"), {}, "absent-class rule (skip; zero)"),
        (("--aggregation", "fold-mean"), {}, "aggregation (pooled; fold-mean)"),
    ],
)
def test_runs_that_measure_different_things_are_refused(tmp_path, flags, columns, named):
    shared = {"subject": SUBJECTS, "fold": SUBJECTS % 2}
    a, b = run(tmp_path, "a", [], **shared), run(tmp_path, "b", [], *flags, **shared | columns)
    assert named in refusal("compare", a, b)


def test_other_names_for_the_same_subjects_and_folds_are_no_difference(tmp_path):
    a = run(tmp_path, "a", [], subject=SUBJECTS, fold=SUBJECTS % 2)
    b = run(tmp_path, "b", range(30), subject=99 - SUBJECTS, fold=5 - SUBJECTS % 2)
    assert cli_json("compare", a, b)["pairs"][0]["better"] == "a"


def test_runs_of_one_name_are_told_apart_by_folder(tmp_path):
    runs = [run(tmp_path, folder, [], "--name", "net") for folder in "ab"]
    [pair] = cli_json("compare", *runs)["pairs"]
    assert [pair["first"], pair["second"]] == [f"net ({folder})" for folder in runs]


def test_one_run_or_a_plain_folder_is_refused(tmp_path):
    only = run(tmp_path, "a", [])
    assert "two or more" in refusal("compare", only)
    assert "not a run folder" in refusal("compare", only, tmp_path)


@pytest.mark.parametrize("subjects", [120, 10, 5])
def test_an_interval_excludes_zero_just_when_its_test_finds_a_gap(tmp_path, subjects):
    subject = np.arange(120) % subjects
    runs = [run(tmp_path, f"m{n}", range(n), subject=subject) for n in (0, 5, 6, 9, 11, 40)]
    for compared in (runs, runs[:2], runs[::5]):
        for pair in cli_json("compare", *compared)["pairs"]:
            for figure in pair["metrics"].values():
                low, high = figure["interval"]
                assert low <= figure["difference"] <= high
                assert (low > 0 or high < 0) == (figure["p_value"] <= 0.05)


def test_a_gap_in_calibration_has_a_test_and_no_interval(tmp_path):
    answers = np.array(with_mistakes(GOLD, range(40)))
    runs = [
        run(
            tmp_path,
            f"m{top}",
            range(40),
            **{
                f"p_{name}": np.where(answers == name, top / 100, (100 - top) / 200)
                for name in THREE
            },
        )
        for top in (90, 92)
    ]
    figure = cli_json("compare", *runs)["pairs"][0]["metrics"]["ece"]
    assert (figure["difference"], figure["interval"]) == (pytest.approx(-0.02), None)
    assert "Calibration error" in cli("compare", *runs).stdout


def test_a_ready_model_compares_with_one_whose_folds_joined_copies(tmp_path):
    for number in range(24):
        file = tmp_path / "d" / own_data.CLASSES[number // 8] / f"{number}.png"
        own_data.save(file, own_data.picture("anger", number // 2))
    for model in ("Corner", "Nearest"):
        own_data.run(tmp_path / "d", "--subjects", "none", model=model)
    assert cli_json("compare", *tmp_path.glob("run*"))["units"] == 12
