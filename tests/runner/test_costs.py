"""Parameters, multiply-adds, size and speed, against counts by hand."""

from types import SimpleNamespace

import pytest
import torch
from command_line import cli, cli_json, refusal
from onnxruntime import InferenceSession
from report_runs import Page
from torch import nn
from toy_models import CLASSES, write_colours, write_model, write_onnx

import affectbench
from affectbench.core.devices import Cost, Placement
from affectbench.models.onnx import onnx_counts
from affectbench.models.torch.counts import multiply_adds
from affectbench.runner.costs import with_speed
from affectbench.runner.predicting import Call

# On 8 × 8 pixels, the convolutions leave 6 × 6 and 3 × 3 places.
PARAMETERS = (3 * 4 * 9 + 4) + 2 * 4 + (2 * 8 * 4 + 8) + (72 * 7 + 7)
MULTIPLY_ADDS = 36 * 4 * 27 + 9 * 8 * 2 * 4 + 72 * 7


def network():
    first, second = nn.Conv2d(3, 4, 3), nn.Conv2d(4, 8, 2, stride=2, groups=2)
    return nn.Sequential(
        first, nn.ReLU(), nn.BatchNorm2d(4), second, nn.Flatten(), nn.Linear(72, 7)
    ).eval()


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_colours(tmp_path_factory.mktemp("colours"), test=4)


def run(model, data, out):
    where = ("--data", data, "--out", out, "--batch-size", 7, "--detect", "none")
    return cli_json("run", "custom/emotion", "--model", model, *where)


def test_a_torch_module_is_counted(data):
    spec = affectbench.ImageSpec((8, 8))
    cost = affectbench.run("custom/emotion", network(), data, classes=CLASSES, input=spec).cost
    assert (cost.parameters, cost.multiply_adds) == (PARAMETERS, MULTIPLY_ADDS)


class Wrapped:
    """Its backbone lies within a plain object, and it pads its batches to `least` samples."""

    classes = CLASSES

    def __init__(self, least=0, session=None):
        self.parts = SimpleNamespace(backbone=network(), session=session)
        self.head, self.least = nn.Linear(7, 7), least

    def predict(self, samples):
        batch = torch.zeros(max(self.least, len(samples)), 3, 8, 8)
        return self.head(self.parts.backbone(batch))[: len(samples)].detach()


def test_a_count_is_whole_or_left_out(data, tmp_path):
    def counted(model):
        cost = affectbench.run("custom/emotion", model, data, out=False, audit=False).cost
        return cost.parameters, cost.multiply_adds

    write_onnx(tmp_path)
    assert counted(Wrapped()) == (PARAMETERS + 56, MULTIPLY_ADDS + 49)
    assert counted(Wrapped(least=32)) == (PARAMETERS + 56, None)
    assert counted(Wrapped(session=InferenceSession(tmp_path / "net.onnx"))) == (None, None)


def test_fused_attention_is_counted_too():
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()
    with torch.inference_mode():
        found = multiply_adds(lambda: layer(torch.zeros(1, 5, 8)))
    assert found == 5 * (4 * 8 * 8 + 2 * 8 * 16) + 2 * 5 * 5 * 8
    assert torch.backends.mha.get_fastpath_enabled()


@pytest.mark.filterwarnings("ignore")
def test_the_same_network_counts_the_same_in_onnx(tmp_path):
    net = network()
    for values in (*net.parameters(), *net[2].buffers()):  # Or equal tensors are stored once.
        if values.is_floating_point():
            nn.init.uniform_(values, 1, 2)
    torch.onnx.export(net, (torch.zeros(2, 3, 8, 8),), tmp_path / "n.onnx", dynamo=False)
    assert onnx_counts(tmp_path / "n.onnx", (3, 8, 8)) == (PARAMETERS, MULTIPLY_ADDS)


def test_speed_leaves_out_the_first_call_and_the_pauses():
    calls = [Call(0, 9, 10), Call(10, 11, 10), Call(10.5, 12, 10), Call(20, 21, 10)]
    assert with_speed(Cost(), calls, Placement("cpu")).samples_per_second == 10
    assert with_speed(Cost(), calls[:1], Placement("cpu")) == Cost()


def test_costs_reach_the_result_the_report_and_the_papers_table(data, tmp_path):
    cost = run(write_onnx(tmp_path), data, tmp_path / "graph")["cost"]
    size = (tmp_path / "net.onnx").stat().st_size
    assert [cost[key] for key in ("parameters", "multiply_adds", "file_bytes")] == [28, 21, size]
    assert cost["samples_per_second"] > 0
    plain = run(write_model(tmp_path, "Mine = Perfect"), data, tmp_path / "plain")["cost"]
    assert (plain["parameters"], plain["multiply_adds"]) == (None, None)

    report = ("report", tmp_path / "graph", tmp_path / "plain", "--out")
    cli(*report, tmp_path / "r.html")
    assert "Score against samples/s" in (tmp_path / "r.html").read_text()
    cli(*report, tmp_path / "r.md", "--cost", "parameters", "--cost", "size")
    header, graph, plain = Page(tmp_path / "r.md").rows[:3]
    assert (header[-2:], graph[-2:]) == (["Parameters", "File size"], ["28", f"{size} B"])
    assert not plain[-2][0].isdigit()
    cli(*report, tmp_path / "r.tex", "--cost", "multiply-adds")
    assert "& 21 " in (tmp_path / "r.tex").read_text()
    assert "multiply-adds" in refusal(*report, tmp_path / "r.tex", "--cost", "flops")
