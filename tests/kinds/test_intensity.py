"""Action-unit intensity, from users' files to a trained network's answers."""

import numpy as np
import polars as pl
import pytest
from command_line import cli, cli_json, codes, refusal
from facial_r1_look_alikes import DISFA_SUBJECTS, DISFA_UNITS, FRAMES, disfa_labels
from rated_look_alikes import intensities

import affectbench

OWN, UNITS = "custom/au-intensity", ("AU1", "AU6", "AU12")


def anova_icc(gold, given):
    """Shrout and Fleiss's ICC(3,1), from the mean squares of two raters."""
    table = np.column_stack([gold, given])
    rows = table.mean(axis=1, keepdims=True)
    between = 2 * ((rows - table.mean()) ** 2).sum()
    residual = ((table - rows - table.mean(axis=0) + table.mean()) ** 2).sum()
    return (between - residual) / (between + residual)


@pytest.fixture
def rated():
    rng = np.random.default_rng(0)
    gold = rng.integers(0, 6, (60, 3))
    given = (0.6 * gold + rng.normal(0.5, 0.7, gold.shape)).clip(-0.2, 5)
    columns = {"id": range(60), "subject": [f"s{n // 5}" for n in range(60)]}
    for index, name in enumerate(UNITS):
        columns |= {f"gold_{name}": gold[:, index], name: given[:, index]}
    return pl.DataFrame(columns)


def expected(table):
    pairs = [(table[f"gold_{name}"].to_numpy(), table[name].to_numpy()) for name in UNITS]
    return [anova_icc(*pair) for pair in pairs], [np.abs(g - p).mean() for g, p in pairs]


def saved(table, tmp_path):
    table.write_csv(tmp_path / "p.csv")
    return tmp_path / "p.csv"


def test_icc_and_error_per_unit_and_their_means(rated, tmp_path):
    result = cli_json("score", OWN, saved(rated, tmp_path), "--out", tmp_path / "a")
    for key, figures in zip(("icc", "mae"), expected(rated), strict=True):
        assert result["metrics"][key]["value"] == pytest.approx(np.mean(figures))
        assert [result["details"]["per_unit"][n][key] for n in UNITS] == pytest.approx(figures)
    gold = rated.select("^gold_.*$").to_numpy()
    floor = result["floor"]["metrics"]
    assert floor["icc"]["value"] == 0
    assert floor["mae"]["value"] == pytest.approx(np.abs(gold - np.median(gold, axis=0)).mean())
    figure = f"{expected(rated)[0][1]:.3f}"
    assert figure in cli("score", OWN, tmp_path / "a", "--verbose").stdout
    cli(
        "score",
        OWN,
        saved(rated.with_columns(pl.col(UNITS).reverse()), tmp_path),
        "--out",
        tmp_path / "b",
        "--name",
        "b",
    )
    assert cli_json("compare", tmp_path / "a", tmp_path / "b")["pairs"][0]["better"] == "p"
    cli("report", tmp_path / "a", "--out", tmp_path / "r.md")
    assert figure in (tmp_path / "r.md").read_text(encoding="utf-8")


def test_a_failed_face_and_a_unit_without_a_column_count_as_0(rated):
    lost = pl.col("id") < 9
    answers = rated.with_columns(pl.when(~lost).then(pl.col(UNITS))).drop("AU6")
    result = affectbench.score(
        OWN, answers.with_columns(failure=pl.when(lost).then(pl.lit("no_face")))
    )
    icc, mae = expected(answers.fill_null(0).with_columns(AU6=0))
    assert [result.value, result.metrics["mae"].value] == pytest.approx(
        [np.mean(icc), np.mean(mae)]
    )
    assert {notice.code for notice in result.warnings} == {"no-face", "model-lacks-class"}


@pytest.mark.parametrize(
    ("column", "value"), [("gold_AU6", 9), ("gold_AU6", None), ("AU6", 7), ("AU6", -1)]
)
def test_an_intensity_off_its_scale_names_its_row(rated, tmp_path, column, value):
    rated[3, column] = value
    assert f"row 5: '{column}'" in refusal("score", OWN, saved(rated, tmp_path))


def test_answers_from_0_to_1_need_their_scale(rated, tmp_path):
    file = saved(rated.with_columns(pl.col(UNITS) / 5), tmp_path)
    assert "--answer-scale" in refusal("score", OWN, file)
    result = cli_json("score", OWN, file, "--answer-scale", "0,1")
    assert result["metrics"]["icc"]["value"] == pytest.approx(np.mean(expected(rated)[0]))
    overshooting = saved(rated.with_columns(pl.col(UNITS) / 5 + 0.03), tmp_path)
    assert "--answer-scale" in refusal("score", OWN, overshooting)


def test_a_constant_prediction_is_not_passed_over_for_the_gold_beside_it(rated):
    table = rated.select("id", AU6="gold_AU6", pred_AU6=0)
    assert affectbench.score(OWN, table).value == 0


def test_openface_is_read_by_its_intensities_on_disfa(tmp_path):
    data, rng, pairs = disfa_labels(tmp_path / "disfa"), np.random.default_rng(0), []
    (tmp_path / "out").mkdir()
    for subject in DISFA_SUBJECTS:
        files = (data / "ActionUnit_Labels" / subject / f"{subject}_au{n}.txt" for n in DISFA_UNITS)
        gold = np.array([np.loadtxt(file, delimiter=",")[:, 1] for file in files])
        given = (gold + rng.normal(0, 1, gold.shape)).clip(0, 5).round(2)
        columns = {"frame": range(1, FRAMES + 1), " success": np.arange(FRAMES).clip(0, 1)}
        for unit, row in zip((*DISFA_UNITS, 45), (*given, given[0]), strict=True):
            columns |= {f" AU{unit:02}_r": row, f" AU{unit:02}_c": 1.0 * (row > 1)}
        pl.DataFrame(columns).write_csv(tmp_path / "out" / f"LeftVideo{subject}_comp.csv")
        pairs.append([gold, given * (np.arange(FRAMES) > 0)])
    result = cli_json("score", "disfa-intensity", tmp_path / "out", "--data", data)
    icc = [anova_icc(*pair) for pair in np.concatenate(pairs, axis=2).swapaxes(0, 1)]
    assert result["metrics"]["icc"]["value"] == pytest.approx(np.mean(icc))
    assert (result["failures"]["no_face"], len(result["folds"])) == (3, 3)


def test_a_gold_that_is_not_the_datas_is_refused(tmp_path):
    table = pl.read_csv(data := intensities(tmp_path / "m.csv")).head(36)
    table = table.with_columns(gold_AU6=pl.col("AU6").reverse())
    assert "gold for AU6" in refusal("score", OWN, saved(table, tmp_path), "--data", data)


def test_a_network_learns_intensities_and_keeps_them_when_saved_and_converted(tmp_path):
    data = intensities(tmp_path / "m.csv")
    settings = {"epochs": 20, "batch_size": 16, "width": 0.25, "warp": 0, "light": 0, "erase": 0}
    result = affectbench.run(
        OWN,
        "compact",
        data,
        tmp_path / "run",
        model_options=affectbench.ModelOptions(settings=settings | {"views": 1}),
        audit=False,
    )
    assert result.value > 0.7
    [trained] = (tmp_path / "run").glob("jobs/fit-*/model/model.toml")
    answers = result.to_frame().filter(id="pictures/0.png").select("^predicted_.*$").row(0)
    for index, model in enumerate([trained, affectbench.convert(trained, tmp_path / "m.onnx")]):
        again = cli_json(
            "run",
            OWN,
            "--model",
            model,
            "--data",
            data,
            "--no-audit",
            "--out",
            tmp_path / f"r{index}",
        )
        assert again["metrics"]["icc"]["value"] == pytest.approx(result.value, abs=1e-3)
        assert "not-probabilities" not in codes(again)
        out = tmp_path / f"p{index}"
        cli(
            "predict",
            tmp_path / "pictures/0.png",
            "--model",
            model,
            "--detect",
            "none",
            "--out",
            out,
        )
        [table] = out.glob("*.csv")
        assert pl.read_csv(table).select(UNITS).row(0) == pytest.approx(answers, abs=1e-3)
