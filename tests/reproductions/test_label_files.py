"""The real label files of EMOTIC and DISFA, against stated figures and another library."""

import numpy as np
import polars as pl
import pytest
from rated_look_alikes import emotic_gold
from sklearn.metrics import average_precision_score

import affectbench
from affectbench.suites.standard.disfa import UNITS
from affectbench.suites.standard.emotic import LABELS

pytestmark = pytest.mark.may_skip


@pytest.mark.parametrize(
    ("on", "name", "people", "constant"),
    [("test", "test", 7203, 17.0), ("validation", "val", 3315, 23.7)],
)
def test_emotics_counts_and_constant_score(clone, on, name, people, constant):
    folder = clone("Brain2Valence/emotic_pre")
    gold, _ = emotic_gold(folder / f"{name}.csv")
    scores = gold + np.random.default_rng(0).normal(0, 1, gold.shape).round(2)
    table = pl.DataFrame(scores, [f"p_{label}" for label in LABELS]).with_row_index("id")
    result = affectbench.score("emotic", table, folder, on=on)
    assert result.samples == people
    assert "count-differs" not in {notice.code for notice in result.warnings}
    assert round(100 * result.floor.metrics["map"].value, 1) == constant
    assert result.value == pytest.approx(average_precision_score(gold, scores))


def test_disfas_icc_is_pingouins(clone):
    """The answers are the gold of ten frames before, shrunk and blurred by noise."""
    folder, pingouin = clone("CIS/data/ActionUnit_Labels"), pytest.importorskip("pingouin")
    ids, parts = [], []
    for subject in sorted(folder.glob("SN*")):
        files = [
            pl.read_csv(subject / f"{subject.name}_au{n}.txt", has_header=False) for n in UNITS
        ]
        ids += [f"{subject.name}:{frame}" for frame in files[0][:, 0]]
        parts.append(np.column_stack([file[:, 1] for file in files]))
    gold = np.vstack(parts)
    given = 0.7 * np.roll(gold, 10, axis=0) + np.random.default_rng(0).random(gold.shape)
    table = pl.DataFrame(given, [f"AU{unit}" for unit in UNITS]).with_columns(id=pl.Series(ids))
    result = affectbench.score("disfa-intensity", table, folder.parent)
    theirs = []
    for both in zip(gold.T, given.T, strict=True):
        long = {"face": np.tile(range(len(ids)), 2), "by": np.repeat([0, 1], len(ids))}
        frame = pytest.importorskip("pandas").DataFrame(long | {"level": np.concatenate(both)})
        theirs.append(pingouin.intraclass_corr(frame, "face", "by", "level")["ICC"][2])
    assert result.samples == 130_814
    assert [unit["icc"] for unit in result.details["per_unit"].values()] == pytest.approx(theirs)
    assert result.value == pytest.approx(np.mean(theirs))
