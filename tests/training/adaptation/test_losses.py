"""Each loss against plain loops, and each stage against the sum that it should minimise."""

import math
import runpy
from itertools import combinations, permutations, product
from statistics import mean
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logsumexp, softmax
from scipy.stats import entropy
from torch import nn
from two_domains import CORAL, first_batch, stage_of

from affectbench.suites.cd_fer.adversarial import domain_loss, reversal
from affectbench.suites.cd_fer.heads import Outputs
from affectbench.suites.cd_fer.kernel_methods import (
    alignment_loss,
    class_weights,
    conditional_discrepancy,
    discrepancy,
)
from affectbench.suites.cd_fer.methods import sliced_distance
from affectbench.suites.cd_fer.stages import balanced_batches, shuffled_batches


def k(x, y):
    return math.exp(-math.dist(x, y) / 2)


def cross_entropy(logits, labels):
    return mean(logsumexp(row) - row[y] for row, y in zip(logits.tolist(), labels, strict=True))


def mmd(source, target, alpha):
    rows = range(len(source))
    return (
        mean(alpha[i] * alpha[j] * k(source[i], source[j]) for i, j in permutations(rows, 2))
        + mean(k(x, y) for x, y in permutations(target, 2))
        - 2 * mean(alpha[i] * k(source[i], y) for i, y in product(rows, target))
    )


def conditional_mmd(source, target, labels, guesses):
    total = 0
    for label in set(labels):
        ours = [x for x, y in zip(source, labels, strict=True) if y == label]
        theirs = [x for x, y in zip(target, guesses, strict=True) if y == label]
        total += mmd(ours, theirs, [1] * len(ours)) if min(len(ours), len(theirs)) > 1 else 0
    return total


def one_step(stage):
    """The loss less both heads' cross-entropy, each domain's outputs, and the labels."""
    batch, seen = first_batch(stage), []
    stage.network.heads.register_forward_hook(lambda _, __, outputs: seen.append(outputs))
    loss, labels = stage.loss(batch).item(), batch[1].tolist()
    source, target = seen[0][: len(labels)], seen[0][len(labels) :]
    classified = cross_entropy(source.logits, labels) + cross_entropy(source.auxiliary, labels)
    return loss - classified, source, target, labels


def close(value):
    return pytest.approx(value, abs=2e-5)


@pytest.mark.parametrize("name", ["source-only", "ftdnn"])
def test_plain_training_adds_the_cross_entropy_of_both_heads(name):
    term, source, target, _ = one_step(stage_of(name))
    assert (term, len(target.logits), source.features.shape) == (close(0), 0, (6, 384))


def test_lpl_draws_each_feature_to_its_own_class_and_has_a_gradient():
    stage = stage_of("lpl")
    everyone = torch.cat([part.features for part in stage.survey(stage.sample_cache)]).numpy()
    means = [everyone[:6].mean(0), everyone[6:10].mean(0), everyone[10:].mean(0)]
    term, source, _, labels = one_step(stage)
    gaps = [row - means[y] for row, y in zip(source.features.detach().numpy(), labels, strict=True)]
    assert term == close(np.mean(np.square(gaps)))
    [gradient] = torch.autograd.grad(
        stage.source_term(source, torch.tensor(labels)), source.features
    )
    np.testing.assert_allclose(gradient, 2 * np.array(gaps) / (6 * 384), atol=1e-7)


def test_icid_asks_whether_each_face_has_the_class_of_the_next():
    stage = stage_of("icid")
    term, source, _, labels = one_step(stage)
    heads, losses = stage.network.heads, []
    common = heads.common(source.features)
    for i in range(6):
        same = heads.pair(torch.cat([common[i], common[(i + 1) % 6]])).sigmoid().item()
        losses.append(-math.log(same if labels[i] == labels[(i + 1) % 6] else 1 - same))
    assert term == close(mean(losses))


def test_dfa_rewards_close_domains_and_close_classmates():
    term, source, target, labels = one_step(stage_of("dfa"))
    assert labels == [0, 0, 1, 1, 2, 2]
    f, classes, each, size = source.features.tolist(), 3, 2, 6
    pairs = [(labels[i] == labels[j], k(f[i], f[j])) for i, j in combinations(range(size), 2)]
    within = sum(value for same, value in pairs if same) / (classes * each * (each - 1))
    between = sum(value for same, value in pairs if not same) / (classes * each * (size - each))
    domains = k(np.mean(f, 0), np.mean(target.features.tolist(), 0))
    assert term == close(-domains - (within - between) / (2 * size))


def test_dfa_on_a_case_small_enough_for_paper():
    source, labels = torch.tensor([[0.0], [0.0], [4.0], [4.0]]), torch.tensor([0, 0, 1, 1])
    found = alignment_loss(source, torch.tensor([[3.0], [5.0]]), labels, 2.0)
    assert found.item() == close(-math.exp(-1) - (2 / 4 - 4 * math.exp(-2) / 8) / 8)


def test_the_discrepancy_of_a_case_small_enough_for_paper():
    source, target = torch.tensor([[0.0], [2.0]]), torch.tensor([[2.0], [6.0]])
    across = (0.5 * (math.exp(-1) + math.exp(-3)) + 2 * (1 + math.exp(-2))) / 4
    found = discrepancy(source, target, torch.tensor([0.5, 2.0]), 2.0)
    assert found.item() == close(math.exp(-1) + math.exp(-2) - 2 * across)


@settings(max_examples=15)
@given(
    st.lists(st.integers(0, 2), min_size=2, max_size=8),
    st.lists(st.integers(0, 2), min_size=2, max_size=8),
)
def test_the_conditional_discrepancy_skips_classes_that_a_domain_lacks(labels, guesses):
    torch.manual_seed(0)
    source, target = torch.randn(len(labels), 3), torch.randn(len(guesses), 3)
    found = conditional_discrepancy(source, target, torch.tensor(labels), torch.tensor(guesses), 2)
    assert found.item() == close(conditional_mmd(source.tolist(), target.tolist(), labels, guesses))


def test_class_weights_are_target_shares_over_source_shares():
    weights = class_weights(torch.tensor([0, 0, 0, 1]), torch.tensor([0, 1, 1, 1, 3]), 4)
    assert weights.tolist() == close([0.2 / 0.75, 0.6 / 0.25, 0, 0])


@pytest.mark.parametrize(("name", "balanced"), list(product(["detn", "ecan"], [True, False])))
def test_detn_and_ecan_weigh_classes_only_in_unbalanced_batches(name, balanced, monkeypatch):
    stage, guesses = stage_of(name, balanced=balanced), torch.tensor([0, 1, 1] * 3)
    sure = Outputs(None, None, torch.eye(3)[guesses], None)
    monkeypatch.setattr(stage, "survey", lambda cache: [sure] if cache is stage.target else [])
    term, source, target, labels = one_step(stage)
    ours, theirs = source.features.tolist(), target.features.tolist()
    alpha = [1, 1, 1] if balanced else [(3 / 9) / (6 / 12), (6 / 9) / (4 / 12), 0]
    drawn = guesses[stage.target_rows].tolist()
    assert not balanced or (labels, drawn) == ([0, 0, 1, 1, 2, 2], [0, 0, 1, 1])
    within = conditional_mmd(ours, theirs, labels, drawn)
    assert abs(within) > 1e-3
    assert term == close(mmd(ours, theirs, [alpha[y] for y in labels]) + (name == "ecan") * within)


def test_safn_pushes_the_norms_of_both_domains_outwards():
    stage = stage_of("safn")
    term, source, target, labels = one_step(stage)
    assert term == close(0.05 * (1 + 1))
    rows = [source.adapted, target.adapted]
    gradients = torch.autograd.grad(stage.term(source, target, labels), rows)
    for features, gradient in zip(rows, gradients, strict=True):
        outwards = [np.divide(row, math.hypot(*row)) for row in features.tolist()]
        np.testing.assert_allclose(gradient, -2 * np.array(outwards) / 6, atol=1e-6)


def test_the_sliced_distance_sorts_each_projection_along_the_batch():
    first, second = torch.tensor([[1.0, 0], [0, 1]]), torch.tensor([[0.2, 0.8], [0.6, 0.4]])
    # Along (1, 0): 0, 1 against 0.2, 0.6. Along (0.6, 0.8): 0.6, 0.8 against 0.68, 0.76.
    found = sliced_distance(first, second, torch.tensor([[2.0, 3], [0, 4]]))
    assert found.item() == close(mean([0.2**2, 0.4**2, 0.08**2, 0.04**2]))


def test_swd_moves_everything_then_parts_the_heads_then_moves_the_features(monkeypatch):
    stage, steps, seen = stage_of("swd"), [], []
    network, descend, batch = stage.network, stage.descend, first_batch(stage)
    network.heads.register_forward_hook(lambda _, __, outputs: seen.append(outputs))
    monkeypatch.setattr(torch, "randn", lambda *_: torch.eye(3))

    def watched(loss, optimizers, progress):
        before = {name: weight.clone() for name, weight in network.named_parameters()}
        descend(loss, optimizers, progress)
        moved = {n.split(".")[0] for n, w in network.named_parameters() if not w.equal(before[n])}
        steps.append((moved, loss.item()))

    def classified(both):
        return sum(cross_entropy(z[:6], batch[1].tolist()) for z in (both.logits, both.auxiliary))

    def apart(both):
        a, b = (np.sort(softmax(z[6:].tolist(), 1), 0) for z in (both.logits, both.auxiliary))
        return np.mean((a - b) ** 2)

    monkeypatch.setattr(stage, "descend", watched)
    stage.update(batch, 0.5)
    assert steps == [
        ({"features", "heads"}, close(classified(seen[0]))),
        ({"heads"}, close(classified(seen[1]) - apart(seen[1]))),
        ({"features"}, close(apart(seen[2]))),
    ]
    assert not seen[0].features.equal(seen[1].features)


def adversary_loss(judge, features, logits, domain, kind, held=None):
    """`held` are the logits at which the detached parts stay."""

    def weights(logits):
        entropies = [-sum(p * math.log(p + 1e-5) for p in row) for row in softmax(logits, 1)]
        return [1 + math.exp(-h) * (kind == "cdan-entropy") for h in entropies]

    held, total = logits if held is None else held, 0
    for g, p, w in zip(features, softmax(held, 1), weights(logits), strict=True):
        source = expit(judge(g if kind == "dann" else np.outer(p, g).ravel()))
        total -= w * math.log(source if domain else 1 - source)
    return total / sum(weights(held))


def slopes(function, at):
    steps = np.eye(at.size).reshape(-1, *at.shape) * 1e-6
    return np.reshape([(function(at + s) - function(at - s)) / 2e-6 for s in steps], at.shape)


@pytest.mark.parametrize(
    ("kind", "domain"), list(product(["cdan-entropy", "cdan", "dann"], [0, 1]))
)
def test_the_adversary_learns_while_features_and_entropy_get_the_reversed_gradient(kind, domain):
    draw = np.random.default_rng(0).normal
    g, z, w = draw(size=(4, 2)), draw(size=(4, 3)), draw(size=2 if kind == "dann" else 6)
    features, logits, weight = (torch.tensor(value, requires_grad=True) for value in (g, z, w))
    outputs = Outputs(None, features, logits, None)
    loss = domain_loss(lambda seen: seen @ weight, outputs, domain, kind, 0.3)
    found = torch.autograd.grad(loss, [features, logits, weight], materialize_grads=True)
    found = [slope.detach() for slope in found]

    def plain(g=g, logits=z, w=w):
        return adversary_loss(w.dot, g, logits, domain, kind, z)

    assert loss.item() == close(plain())
    np.testing.assert_allclose(found[0], -0.3 * slopes(lambda x: plain(g=x), g), atol=1e-7)
    np.testing.assert_allclose(found[1], -0.3 * slopes(lambda x: plain(logits=x), z), atol=1e-7)
    np.testing.assert_allclose(found[2], slopes(lambda x: plain(w=x), w), atol=1e-7)


@pytest.mark.parametrize("name", ["cada", "agra"])
def test_the_adversarial_stage_averages_the_domains_and_counts_each_step_once(name):
    stage = stage_of(name)
    sizes = [layer.in_features for layer in stage.critic if isinstance(layer, nn.Linear)]
    stage.critic.eval()
    term, source, target, _ = one_step(stage)

    def judge(row):
        return stage.critic(torch.tensor(row[None]).float()).item()

    parts = [
        adversary_loss(judge, part.adapted.tolist(), part.logits.tolist(), domain, "cdan-entropy")
        for part, domain in ((source, 1), (target, 0))
    ]
    assert (term, stage.memory["step"], sizes) == (close(mean(parts)), 1, [3 * 384, 512, 512])
    assert [reversal(step, 10_000) for step in (0, 2000)] == close([0, math.tanh(1)])


def test_the_example_method_gains_nothing_from_giving_all_faces_one_class():
    example = runpy.run_path(CORAL.removesuffix(":Coral"))
    stage, features = SimpleNamespace(recipe=example["CoralRecipe"](entropy=1)), torch.eye(3)

    def term(logits):
        both = Outputs(features, features, logits, None)
        return example["CoralStage"].term(stage, both, both, None).item()

    sure = 1000 * torch.eye(3)
    assert (term(sure[[0, 0, 0]]), term(0 * sure)) == (close(0), close(0))
    assert term(sure) == close(-math.log(3))
    logits = torch.tensor([[2.0, 0, -1], [0, 1, 0], [1, 1, 3]])
    shares = softmax(logits.numpy(), axis=1)
    assert term(logits) == close(entropy(shares, axis=1).mean() - entropy(shares.mean(0)))


def test_the_papers_rates_hold_for_backbone_new_layers_and_discriminator():
    paper = {"optimizer": "sgd", "schedule": "step", "learning_rate": 1e-4, "new_layer_factor": 10}
    stage = stage_of("cada", epochs=60, **paper)
    batch = first_batch(stage)
    for epoch, backbone, critic in ((19, 1e-4, 1e-3), (20, 1e-4, 1e-4), (40, 1e-5, 1e-5)):
        stage.begin_epoch(epoch)
        stage.update(batch, (epoch + 0.5) / 60)
        rates = [optimizer.param_groups[0]["lr"] for optimizer in stage.optimizers]
        assert rates == pytest.approx([backbone, 10 * backbone, 10 * backbone, critic])


@given(st.lists(st.integers(0, 4), min_size=1, max_size=30), st.integers(1, 6), st.integers(2, 4))
def test_batches_draw_inside_each_class_and_reach_every_row_in_turn(labels, steps, each):
    labels, rows = torch.tensor(labels), torch.arange(len(labels))
    wanted = [label for label in sorted(set(labels.tolist())) for _ in range(each)]
    assert labels[balanced_batches(labels, steps, each)].tolist() == [wanted] * steps
    uses = shuffled_batches(rows, steps, each).flatten().bincount(minlength=len(rows))
    assert uses.max() - uses.min() <= 1
