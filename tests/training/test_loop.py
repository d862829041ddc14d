"""The loop by itself, on stages whose every step can be followed."""

from functools import partial

import pytest
import torch
from sklearn.utils.class_weight import compute_class_weight
from torch import nn

from affectbench.core.errors import InputError
from affectbench.core.image_spec import GRAY_48
from affectbench.core.model import FitContext
from affectbench.training import loop
from affectbench.training.image_feed import augmented
from affectbench.training.objectives import balanced_weights
from affectbench.training.optimizers import orthogonalised, rate_factor
from affectbench.training.recipe import Recipe
from affectbench.training.stage import Stage


class Killed(BaseException):
    pass


class Counting(Stage):
    """Each epoch adds `step` to the only weight, in two halves, and a random draw to the bias."""

    def __init__(self, network, name, epochs, step, patience=0, dies_at=None):
        super().__init__(network, [])
        self.name, self.epochs, self.step, self.patience = name, epochs, step, patience
        self.dies_at, self.begun = dies_at, 0

    def begin_epoch(self, epoch):
        self.begun += 1

    def plan_epoch(self):
        return torch.rand(2).tolist()

    def load(self, planned):
        return planned

    def update(self, batch, progress):
        if self.network.weight.item() == self.dies_at:
            raise Killed
        self.network.weight.data += self.step / 2
        self.network.bias.data += batch + torch.rand(()) + self.begun
        return torch.tensor(progress)

    def state(self):
        return {"begun": self.begun}

    def restore(self, state):
        self.begun = state["begun"]


def trained(folder, stages, scores=None):
    """`scores` maps the weight to its validation score."""
    network, rows = nn.Linear(1, 1), []
    nn.init.zeros_(network.weight), nn.init.zeros_(network.bias)

    def score(predict):
        return None if scores is None else scores.get(predict(), 0.0)

    context = FitContext(("a", "b"), GRAY_48, 0, folder, score, rows.append)
    makers = [partial(Counting, network, **stage) for stage in stages]
    loop.train(network, makers, lambda: network.weight.item, context)
    return network, rows[-1]


def test_the_best_epoch_is_kept_and_a_tie_goes_to_the_earlier(tmp_path):
    stage = {"name": "main", "epochs": 5, "step": 1}
    network, rows = trained(tmp_path, [stage], {1: 0.2, 2: 0.9, 3: 0.9, 5: 0.8})
    assert network.weight.item() == 2
    assert [row["selected"] for row in rows] == [False, True, False, False, False]


def test_without_scores_the_last_epoch_is_kept_and_patience_never_ends(tmp_path):
    network, rows = trained(tmp_path, [{"name": "main", "epochs": 4, "step": 1, "patience": 1}])
    assert network.weight.item() == 4
    assert [row["selected"] for row in rows] == [False, False, False, True]


def test_training_stops_after_patience_epochs_without_a_better_one(tmp_path):
    stage = {"name": "main", "epochs": 80, "step": 1, "patience": 3}
    network, rows = trained(tmp_path, [stage], {1: 0.1, 3: 0.5, 7: 0.9})
    assert (network.weight.item(), len(rows)) == (3, 6)


TWO_STAGES = [
    {"name": "first", "epochs": 3, "step": 1},
    {"name": "second", "epochs": 3, "step": 10},
]
TWO_STAGE_SCORES = {2: 0.9, 12: 0.1, 22: 0.3, 32: 0.2}


def test_a_stage_starts_from_the_selected_weights_and_selects_anew(tmp_path):
    network, rows = trained(tmp_path, TWO_STAGES, TWO_STAGE_SCORES)
    assert network.weight.item() == 22
    kept = [(row["epoch"], row["stage"]) for row in rows if row["selected"]]
    assert kept == [(2, "first"), (5, "second")]


@pytest.mark.parametrize(
    ("stage", "dies_at"), [(0, 0.5), (0, 2), (0, 2.5), (1, 2), (1, 7), (1, 27)]
)
def test_a_kill_at_any_step_of_any_stage_changes_nothing(tmp_path, monkeypatch, stage, dies_at):
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    clean, clean_rows = trained(tmp_path / "clean", TWO_STAGES, TWO_STAGE_SCORES)
    dying = [one | {"dies_at": dies_at} if i == stage else one for i, one in enumerate(TWO_STAGES)]
    with pytest.raises(Killed):
        trained(tmp_path / "killed", dying, TWO_STAGE_SCORES)
    resumed, rows = trained(tmp_path / "killed", TWO_STAGES, TWO_STAGE_SCORES)
    assert (resumed.weight.item(), resumed.bias.item()) == (22, clean.bias.item())
    assert [row | {"seconds": 0} for row in rows] == [row | {"seconds": 0} for row in clean_rows]


def test_many_short_epochs_are_saved_a_hundred_times_and_resume_exactly(tmp_path, monkeypatch):
    saves, write = [], loop.write_checkpoint
    monkeypatch.setattr(loop, "write_checkpoint", lambda *given: saves.append(write(*given)))
    stage = {"name": "main", "epochs": 202, "step": 1}
    clean, rows = trained(tmp_path / "clean", [stage])
    assert (len(saves) <= 100, len(rows)) == (True, 202)
    with pytest.raises(Killed):
        trained(tmp_path / "killed", [stage | {"dies_at": 200}])
    assert trained(tmp_path / "killed", [stage])[0].bias.item() == clean.bias.item()


def test_a_damaged_checkpoint_is_named(tmp_path):
    (tmp_path / loop.CHECKPOINT).write_bytes(b"half a file")
    with pytest.raises(InputError, match=r"checkpoint\.safetensors is damaged"):
        trained(tmp_path, TWO_STAGES)


def test_balanced_weights_equal_scikit_learns():
    labels = torch.tensor([0, 0, 0, 0, 0, 1, 3, 3])
    expected = compute_class_weight("balanced", classes=labels.unique().numpy(), y=labels.numpy())
    assert balanced_weights(labels, 4).tolist() == pytest.approx([*expected[:2], 0, expected[2]])


@pytest.mark.parametrize("shape", [(16, 90), (90, 16)])
def test_muons_step_keeps_the_singular_vectors_and_evens_their_values(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    values = left.T @ orthogonalised(matrix) @ right.T
    torch.testing.assert_close(values, values.diag().diag(), atol=1e-4, rtol=0)
    assert 0.6 < values.diag().min() <= values.diag().max() < 1.25


def test_schedules_warm_up_and_end_at_zero():
    points = (0.025, 0.3, 0.65, 1.0)
    assert [rate_factor("trapezoid", p) for p in points] == pytest.approx([0.5, 1, 0.5, 0])
    assert [rate_factor("cosine", p) for p in (0.025, 0.5, 1.0)] == pytest.approx([0.5, 0.5, 0])


def test_augmentation_follows_the_seed_and_is_off_when_asked():
    images, strong = torch.rand(8, 1, 24, 24), Recipe(warp=1, light=1, erase=0.5)

    def with_seed(seed, recipe):
        torch.manual_seed(seed)
        return augmented(images, recipe)

    assert with_seed(1, strong).equal(with_seed(1, strong))
    assert not with_seed(1, strong).equal(with_seed(2, strong))
    assert with_seed(1, Recipe(flip=False)).equal(images)
    flipped = [
        after.equal(before.flip(2))
        for after, before in zip(with_seed(1, Recipe()), images, strict=True)
    ]
    assert 0 < sum(flipped) < 8


def test_an_epoch_without_a_score_is_kept_only_if_none_has_one(tmp_path):
    stages, none = [{"name": "a", "epochs": 3, "step": 1}], float("-inf")
    network, rows = trained(tmp_path / "a", stages, {1: none, 2: -0.5, 3: none})
    assert (network.weight.item(), [row["score"] for row in rows]) == (2, [None, -0.5, None])
    network, _ = trained(tmp_path / "b", stages, dict.fromkeys((1, 2, 3), none))
    assert network.weight.item() == 3
