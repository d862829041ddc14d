from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from stream_toys import sample, streams, walk

from affectbench.suites.emersk.baselines import CaerNetS, CaerNetwork, StepNetwork, _neighbourhoods
from affectbench.suites.emersk.fusion import FusionNetwork, drop_streams
from affectbench.suites.emersk.model import Emersk
from affectbench.suites.emersk.networks import MinMaxScaling
from affectbench.suites.emersk.stream_classifier import StreamFeed

CPU, ALL = torch.device("cpu"), ("face", "posture", "gait", "context")
GAIT = StreamFeed(["gait"], ["gait"], {}, 64)


def logits(network, feed, samples, change=lambda batch: batch):
    with torch.inference_mode():
        return network.eval()(feed.network_input(change(feed.stacked(samples)), CPU, None))


@pytest.fixture(scope="module")
def gait_networks():
    torch.manual_seed(0)
    return FusionNetwork(["gait"], 4), StepNetwork(4)


@settings(max_examples=12)
@given(st.lists(st.integers(1, 80), min_size=2, max_size=3))
def test_padding_never_changes_a_prediction(gait_networks, lengths):
    random = np.random.default_rng(0)
    samples = [sample(gait=walk(length, 0.3, random)) for length in lengths]

    def with_junk(batch):
        for values, length in zip(batch["gait.values"], batch["gait.length"], strict=True):
            values[length:] = 1e3
        return batch

    for network in gait_networks:
        alone = torch.cat([logits(network, GAIT, [one]) for one in samples])
        assert torch.allclose(logits(network, GAIT, samples, with_junk), alone, atol=1e-5)
    exact = replace(GAIT, gait_frames=min(lengths[0], 64))
    padded, unpadded = (logits(gait_networks[0], feed, samples[:1]) for feed in (GAIT, exact))
    assert torch.allclose(padded, unpadded, atol=1e-5)


def test_a_gaits_last_frame_counts(gait_networks):
    def moved(batch):
        batch["gait.values"][0, 20] += 1
        return batch

    samples = [sample(gait=walk(21, 0.3, np.random.default_rng(0)))]
    for network in gait_networks:
        before, after = logits(network, GAIT, samples), logits(network, GAIT, samples, moved)
        assert not torch.allclose(before, after, atol=1e-5)


@pytest.mark.parametrize("build", [FusionNetwork, CaerNetwork])
def test_an_answer_does_not_depend_on_which_streams_its_neighbours_have(build):
    names = ALL if build is FusionNetwork else ("face", "context")
    pictures = (Emersk if build is FusionNetwork else CaerNetS).pictures
    network, feed = build(names, 3), StreamFeed(names, names, pictures, 32)
    lacking = [(), ("face",), ("pose", "gait", "context")]
    samples = [sample(**streams("fear", "a") | dict.fromkeys(lacks)) for lacks in lacking]
    alone = torch.cat([logits(network, feed, [one]) for one in samples])
    assert torch.allclose(logits(network, feed, samples), alone, atol=1e-4)
    assert len(alone.unique(dim=0)) == 3


def test_scaling_maps_the_training_range_and_ignores_what_never_varied():
    scaling = MinMaxScaling(2)
    scaling.fit(torch.tensor([[2.0, 3.14159], [6.0, 3.14160]]))
    scaled = scaling(torch.tensor([[2.0, 0.0], [5.0, 9.0], [6.0, 3.0], [1e6, 3.0]]))
    assert scaled.tolist() == [[-1, 0], [0.5, 0], [1, 0], [3, 0]]


def test_dropping_invents_no_stream_and_leaves_no_sample_empty():
    torch.manual_seed(0)
    present = torch.tensor([[True, True, True, False], [False, True, False, False]]).repeat(2000, 1)
    kept = drop_streams(present, 0.25)
    assert kept.any(dim=1).all()
    assert not (kept & ~present).any()
    assert kept[::2, :3].float().mean() == pytest.approx(0.75 + 0.25**3, abs=0.02)


def test_step_passes_messages_along_the_bones_only():
    reach = _neighbourhoods().sum(dim=0)
    assert reach[:, 2].nonzero().flatten().tolist() == [1, 2, 3, 4, 7]
    assert reach[:, 15].nonzero().flatten().tolist() == [14, 15]
    assert torch.allclose(reach.sum(dim=0), torch.ones(16))
    outwards = [[0, 1], [0, 10], [0, 13], [1, 2], [10, 11], [13, 14]]  # The authors' graph.
    assert _neighbourhoods()[2].nonzero().tolist() == outwards
