"""AGRA's graphs and statistics against cases worked out in numpy."""

import numpy as np
import pytest
import torch
from sklearn.cluster import KMeans
from two_domains import first_batch, stage_of

from affectbench.suites.cd_fer.graphs import (
    Adjacency,
    Centres,
    GraphAdapter,
    GraphSettings,
    inter_links,
    intra_links,
    k_means,
)


def link(first, second, values):
    same, holistic_local, local_local = values
    return same if first == second else holistic_local if 0 in (first, second) else local_local


INTRA = np.array([[link(a, b, (1, 0.8, 0.5)) for b in range(6)] for a in range(6)])
INTER = np.array(
    [
        [a == b if a // 6 == b // 6 else link(a % 6, b % 6, (0.9, 0.4, 0.25)) for b in range(12)]
        for a in range(12)
    ]
)


def test_the_first_links_have_the_benchmarks_row_sums():
    assert intra_links(6).sum(1).tolist() == pytest.approx([5.0] + [3.8] * 5)
    assert inter_links(6).sum(1).tolist() == pytest.approx(([3.9] + [3.3] * 5) * 2)
    np.testing.assert_allclose(intra_links(6), INTRA, rtol=1e-6)
    np.testing.assert_allclose(inter_links(6), INTER, rtol=1e-6)


def test_links_are_masked_clamped_and_normalised_and_only_training_stores_that():
    adjacency = Adjacency(inter_links(2), "ones", trains=True)
    adjacency.links.data[0] = torch.tensor([3.0, 5.0, -1.0, 1.0])
    assert adjacency.eval()()[0].tolist() == [0.75, 0, 0, 0.25]
    assert adjacency.links[0].tolist() == [3, 5, -1, 1]
    assert adjacency.train()()[1].tolist() == pytest.approx([0, 1 / 3, 1 / 3, 1 / 3])
    assert adjacency.links[0].tolist() == [0.75, 0, 0, 0.25]


def test_mirrored_links_give_the_target_the_sources_rows_and_share_their_gradient():
    adjacency = Adjacency(inter_links(2), "random", trains=True, mirrored=True)
    links = adjacency.train()()
    assert links[2:].equal(links[:2, [2, 3, 0, 1]])
    assert adjacency.eval()().allclose(links)
    links[2, 0].backward()
    assert adjacency.links.grad.nonzero().tolist() == [[0, 2]]


def random_graphs(**options):
    torch.manual_seed(0)
    graphs = GraphAdapter(384, 3, GraphSettings(**options))
    for name, tensor in graphs.state_dict().items():
        if name.endswith(("centres", "bias", "_mean", "_var")) or (
            "norms" in name and "weight" in name
        ):
            tensor.uniform_(0.2, 1)
    return graphs


@pytest.mark.parametrize("standardises", [True, False])
@pytest.mark.parametrize(("intra", "inter"), [(1, 1), (1, 0), (0, 1), (0, 0)])
def test_the_graphs_give_what_numpy_gives_face_by_face(intra, inter, standardises):
    graphs = random_graphs(intra_graph=intra, inter_graph=inter, standardise_lookup=standardises)
    graphs.eval()
    features, domains = torch.rand(8, 384), ["source", "target"] * 4
    found = graphs(features, torch.tensor([name == "source" for name in domains])).detach()
    w = {name: tensor.numpy() for name, tensor in graphs.state_dict().items()}

    def layer(links, nodes, name):
        return (
            links
            / links.sum(1, keepdims=True)
            @ (nodes @ w[f"{name}.weight"].T + w[f"{name}.bias"])
        )

    def compared(f, domain):
        mean, var = (w[f"norms.{domain}.running_{key}"] for key in ("mean", "var"))
        return (f - mean) / np.sqrt(var) if standardises else f

    def half(f, own, domain):
        if own != domain:
            centres = w[f"{domain}.centres"]
            distances = np.linalg.norm(compared(centres, domain) - compared(f, own), axis=1)
            f = centres[distances.argmin()]
        mean, var, gain, bias = (
            w[f"norms.{domain}.{key}"] for key in ("running_mean", "running_var", "weight", "bias")
        )
        nodes = ((f - mean) / np.sqrt(var + 1e-5) * gain + bias).reshape(6, 64)
        return layer(INTRA, layer(INTRA, nodes, "widen").clip(0), "narrow") if intra else nodes

    for f, own, row in zip(features.numpy(), domains, found, strict=True):
        nodes = np.vstack([half(f, own, "source"), half(f, own, "target")])
        nodes = layer(INTER, nodes, "across") if inter else nodes
        np.testing.assert_allclose(row, nodes.reshape(2, 384)[int(own == "target")], atol=1e-5)


def test_a_faint_target_spreads_over_the_sources_centres():
    torch.manual_seed(0)
    graphs, source = GraphAdapter(384, 7, GraphSettings()), torch.randn(7, 384).repeat(20, 1)
    target = source / 4 + source[0]
    graphs.source.cluster(source)
    graphs.norms.measure(source, target)
    as_target = torch.zeros(len(target), dtype=torch.bool)
    assert graphs.other_centres(target, as_target).allclose(source, atol=1e-5)
    graphs.settings.standardise_lookup = False
    assert len(graphs.other_centres(target, as_target).unique(dim=0)) == 1


def test_centres_stay_out_of_the_norms_statistics():
    graphs, features = random_graphs().train(), torch.rand(4, 384)
    source, target = (norm.running_mean.clone() for norm in graphs.norms.children())
    graphs(features, torch.ones(4, dtype=torch.bool))
    assert graphs.norms.target.running_mean.equal(target)
    assert graphs.norms.source.running_mean.allclose(0.9 * source + 0.1 * features.mean(0))


def test_a_centre_moves_per_dimension_once_it_has_more_than_32_features():
    centres = Centres(2, 2)
    centres.centres += torch.tensor([[0.0, 0.0], [100.0, 100.0]])
    centres.follow(torch.tensor([[1.0, -2.0]] * 32 + [[90.0, 90.0]]))
    assert centres.centres.tolist() == [[0, 0], [100, 100]]
    centres.follow(torch.tensor([[34.0, -2.0]]))
    np.testing.assert_allclose(centres.centres, [[0.2, -0.2], [100, 100]], rtol=1e-6)
    assert (centres.counts.tolist(), centres.sums.tolist()) == ([[0], [1]], [[0, 0], [90, 90]])


def test_k_means_finds_scikit_learns_centres_and_survives_equal_points():
    torch.manual_seed(0)
    points = torch.randn(60, 4) + 20 * torch.eye(4)[torch.arange(60) % 3]
    theirs = KMeans(3, n_init=3, random_state=0).fit(points.numpy()).cluster_centers_
    np.testing.assert_allclose(
        sorted(k_means(points, 3).tolist()), sorted(theirs.tolist()), atol=1e-4
    )
    assert k_means(torch.ones(2, 4), 3).equal(torch.ones(3, 4))


@pytest.mark.parametrize(
    ("statistics", "follows", "clustered"),
    [("both", 6, [0, 2, 5]), ("average", 6, [0]), ("recluster", 0, [0, 2, 5]), ("frozen", 0, [0])],
)
def test_the_statistics_setting_says_what_updates_the_centres(statistics, follows, clustered):
    stage, epochs = stage_of("agra", statistics=statistics, recluster_epochs=3), []
    for epoch in range(6):
        stage.graph.target.centres.zero_()
        stage.begin_epoch(epoch)
        epochs += [epoch] * bool(stage.graph.target.centres.any())
    stage.update(first_batch(stage), 0.5)
    gathered = [half.counts.sum() for half in (stage.graph.source, stage.graph.target)]
    assert (epochs, gathered) == (clustered, [follows] * 2)


def test_centres_are_of_the_features_before_norm_and_graphs():
    stage = stage_of("agra", index=0, clusters=1, flip=False, warp=0)
    stage.begin_epoch(0)
    for cache, half in (
        (stage.sample_cache, stage.graph.source),
        (stage.target, stage.graph.target),
    ):
        faces = stage.feed.network_input(cache[torch.arange(len(cache))], stage.device, None)
        assert half.centres[0].allclose(stage.network.features(faces).mean(0), atol=1e-6)


@pytest.mark.parametrize("trains", [True, False])
def test_links_learn_unless_they_are_fixed(trains):
    stage = stage_of("agra", train_adjacency=trains)
    stage.update(first_batch(stage), 0.5)
    for links, first in (
        (stage.graph.intra().detach(), INTRA),
        (stage.graph.inter().detach(), INTER),
    ):
        assert np.allclose(links, first / first.sum(1, keepdims=True), atol=1e-6) != trains
        assert not links[first == 0].any()
        np.testing.assert_allclose(links.sum(1), 1, rtol=1e-6)
