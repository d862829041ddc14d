"""A network as an ONNX graph, in fp32 or quantised to int8."""

import logging
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from torch import nn

from affectbench.core.image_spec import ImageSpec
from affectbench.core.registry import require


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter and the quantiser log advice meant for their own developers."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


def to_onnx(network: nn.Module, spec: ImageSpec, calibration: torch.Tensor | None) -> bytes:
    """The graph takes `images`, channels first, in batches of any size."""
    require("torch", "onnx", "onnxscript")
    plain: Any = network
    with _quietly():
        program = torch.onnx.export(
            plain.to(memory_format=torch.contiguous_format),
            (torch.zeros(2, spec.channels, *spec.size),),
            input_names=["images"],
            output_names=["probabilities"],
            dynamic_shapes=({0: "batch"},),
            dynamo=True,
            verbose=False,
        )
        assert program is not None
        graph = program.model_proto
        for node in graph.graph.node:
            # Stack traces would put the exporting machine's paths into a file that is shared.
            node.ClearField("metadata_props")
        return (
            bytes(graph.SerializeToString()) if calibration is None else _int8(graph, calibration)
        )


def _put_relu_before_pooling(nodes: Sequence[Any]) -> None:
    """The two commute. In this order ReLU joins its convolution, and pooling stays in int8."""
    readers = Counter(name for node in nodes for name in node.input)
    for pool, relu in pairwise(nodes):
        chained = relu.input[:] == pool.output[:] and readers[pool.output[0]] == 1
        if (pool.op_type, relu.op_type) == ("MaxPool", "Relu") and chained:
            pool.op_type, relu.op_type = "Relu", "MaxPool"
            relu.attribute.extend(pool.attribute)
            pool.ClearField("attribute")


def _int8(graph: Any, calibration: torch.Tensor) -> bytes:
    from onnxruntime import quantization

    batches = ({"images": batch.contiguous().numpy()} for batch in torch.split(calibration, 16))

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> Any:
            return next(batches, None)

    _put_relu_before_pooling(graph.graph.node)
    graph.graph.ClearField("value_info")
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "int8.onnx")
        quantization.quantize_static(
            graph,
            file,
            Reader(),
            op_types_to_quantize=["Conv", "Relu", "MaxPool", "Add"],
            per_channel=True,
            # Seven-bit weights: without VNNI, products of full bytes overflow.
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
        )
        return file.read_bytes()
