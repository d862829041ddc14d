"""An ONNX image classifier, described by a model file."""

import math
import mmap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affectbench.core.errors import InputError, ModelError, OptionError
from affectbench.core.hashing import digest_file, fingerprint
from affectbench.core.image_spec import ImageSpec
from affectbench.core.names import storable
from affectbench.core.registry import __version__, require
from affectbench.core.samples import Sample
from affectbench.models.model_file import ModelFile
from affectbench.preprocess.images import normalised, resized_batch
from affectbench.preprocess.onnx_sessions import placed_session
from affectbench.store.cache import cached

_PRECISIONS = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


class OnnxModel:
    inputs = ("image",)

    def __init__(self, described: ModelFile, device: str = "auto") -> None:
        assert described.input is not None
        path = described.path
        self.classes, self._kept = described.kept_classes, described.kept
        self.output, self.input, self._listed = described.output, described.input, described.classes
        if storable(str(path)) != str(path):
            raise ModelError(f"ONNX Runtime can't open {path}, which is not UTF-8. Rename it.")
        try:
            self._session, self.device = placed_session(str(path), device)
        except InputError:
            raise
        except Exception as error:
            raise ModelError(
                f"{path} is no usable ONNX model ({error}). Export it again."
            ) from None
        # Some providers, such as DirectML, take one call at a time.
        self.thread_safe = self.device.partition(":")[0] in ("cpu", "cuda")
        self.files = [path, *_external_weights(path)]
        self._weight_bytes = sum(file.stat().st_size for file in self.files)
        self._node, *others = self._session.get_inputs()
        if others or self._node.type not in _PRECISIONS:
            raise ModelError(
                f"{path} must take one float image. Wrap it in a Python class instead."
            )
        _check_shape(self._node.shape, self.input, str(path))
        read = _outputs_read(self._session.get_outputs(), described)
        self._read = [output.name for output in read]
        rows = [output.shape[1:] for output in read]
        if all(row and all(isinstance(size, int) and size > 0 for size in row) for row in rows):
            self._check_width(sum(map(math.prod, rows)))
        fixed = self._node.shape[0]
        self._fixed_batch = fixed if isinstance(fixed, int) and fixed > 0 else None
        half = self._node.type == "tensor(float16)"
        built_in = {key: str(value) for key, value in described.settings.items()}
        self.choices = {"precision": "fp16" if half else "fp32"} | built_in

    def predict(self, samples: Sequence[Sample]) -> NDArray[Any]:
        batch = normalised(resized_batch((s.image for s in samples), self.input), self.input)
        batch = batch.astype(_PRECISIONS[self._node.type], copy=False)
        # A light network is fastest on a few images, whose activations stay in the cache. A heavy
        # one needs more, to make reading its weights worthwhile.
        cached = max(2, self._weight_bytes // (16 * batch[0].nbytes))
        size = self._fixed_batch or (cached if self.device == "cpu" else len(batch))
        if self._fixed_batch and len(batch) % size:
            batch = np.concatenate([batch, batch[-1:].repeat(-len(batch) % size, axis=0)])
        parts = np.split(batch, range(size, len(batch), size))
        scores = np.concatenate([self._run(part) for part in parts])[: len(samples)]
        self._check_width(scores.shape[1])
        return scores[:, self._kept]

    def counts(self) -> tuple[int | None, int | None]:
        """Its parameters, and its multiply-adds for one picture."""
        graph, shape = self.files[0], _image_shape(self.input)
        key = fingerprint(digest_file(graph), shape, __version__)
        parameters, multiply_adds = cached("counts", key, lambda: onnx_counts(graph, shape))
        return parameters, multiply_adds

    def _run(self, images: NDArray[Any]) -> NDArray[Any]:
        outputs = self._session.run(self._read, {self._node.name: images})
        return np.hstack([output.reshape(len(images), -1) for output in outputs])

    def _check_width(self, width: int) -> None:
        if width != len(self._listed):
            names = [output.name for output in self._session.get_outputs()]
            others = f" Or choose under 'read' among: {', '.join(names)}." if names[1:] else ""
            raise ModelError(
                f"The output {' and '.join(self._read)} of {self.files[0]} has {width} scores, and "
                f"the model file lists {len(self._listed)} classes. Name every score under "
                f"'classes', in the model's order.{others}"
            )


def _outputs_read(outputs: Sequence[Any], described: ModelFile) -> list[Any]:
    known: dict[int | str, Any] = {**dict(enumerate(outputs)), **{o.name: o for o in outputs}}
    for wanted in (key for key in described.outputs_read if key not in known):
        raise ModelError(
            f"{described.path} has no output {wanted!r}. Under 'read', give a position from 0, or "
            f"one of: {', '.join(output.name for output in outputs)}."
        )
    return [known[key] for key in described.outputs_read or (0,)]


def _external_weights(graph: Path) -> list[Path]:
    """The files beside the graph in which a large model keeps its weights, under any name."""
    with graph.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data.find(b"\x08location") < 0:  # Most graphs have none, and so need no extra.
            return []
    names = sorted(set(_locations(_graph(graph))))
    return [file for name in names if (file := graph.parent / name).is_file()]


def _graph(path: Path) -> Any:
    require("onnx", "onnx")
    import onnx

    return onnx.load(path, "protobuf", load_external_data=False)


def _locations(part: Any) -> Iterator[str]:
    """Tensors also lie in nodes, subgraphs and functions."""
    for field, value in part.ListFields():
        if field.name == "external_data":
            yield from (entry.value for entry in value if entry.key == "location")
        elif field.message_type:
            for inner in [value] if hasattr(value, "ListFields") else value:
                yield from _locations(inner)


def _image_shape(spec: ImageSpec) -> tuple[int, ...]:
    return (spec.channels, *spec.size) if spec.layout == "nchw" else (*spec.size, spec.channels)


def _check_shape(shape: Sequence[Any], spec: ImageSpec, name: str) -> None:
    given = _image_shape(spec)
    fits = len(shape) == 4 and all(
        not isinstance(wanted, int) or wanted in (-1, size)
        for wanted, size in zip(shape[1:], given, strict=True)
    )
    if not fits:
        raise OptionError(
            f"{name} takes images shaped {list(shape[1:])}, but would get {list(given)}. Set size, "
            "color and layout under [input] in the model file."
        )


# The position of the weights among a node's inputs.
_CONVOLUTIONS = {"Conv": 1, "ConvInteger": 1, "QLinearConv": 3, "ConvTranspose": 1}
_PRODUCTS = ("Gemm", "MatMul", "MatMulInteger", "QLinearMatMul")
_UNCOUNTABLE = ("Attention", "DeformConv", "Einsum", "GRU", "If", "Loop", "LSTM", "RNN", "Scan")
# The inputs that hold something learnt, for nodes that also take statistics or scales.
_LEARNT = {
    "BatchNormalization": (1, 2),
    "ConvInteger": (1,),
    "DequantizeLinear": (0,),
    "MatMulInteger": (1,),
    "QLinearConv": (3, 8),
    "QLinearMatMul": (3,),
    "QuantizeLinear": (0,),
    "Resize": (),
}


def onnx_counts(path: Path, image_shape: Sequence[int]) -> tuple[int | None, int | None]:
    """For a graph whose one input is a batch of such images."""
    model = _graph(path)
    import onnx

    graph = model.graph
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    tensors |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
    learnt = {
        name: math.prod(tensors[name].dims)
        for node in graph.node
        for place, name in enumerate(node.input)
        if name in tensors and place in _LEARNT.get(node.op_type, (place,))
        if tensors[name].dims and tensors[name].data_type != onnx.TensorProto.INT64
    }
    [sides] = (one.type.tensor_type.shape.dim for one in graph.input if one.name not in tensors)
    batch = max(1, sides[0].dim_value)
    for side, size in zip(sides, (batch, *image_shape), strict=True):
        side.dim_value = size
    del graph.value_info[:]  # Those still speak of a batch of any size.
    inferred = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    shapes = {name: list(tensor.dims) for name, tensor in tensors.items()}
    for one in (*inferred.input, *inferred.value_info, *inferred.output):
        shapes[one.name] = [side.dim_value for side in one.type.tensor_type.shape.dim]
    each = [_multiply_adds(node, shapes) for node in graph.node]
    return sum(learnt.values()), None if None in each else sum(filter(None, each)) // batch


def _multiply_adds(node: Any, shapes: Mapping[str, list[int]]) -> int | None:
    kind = node.op_type
    if kind in _UNCOUNTABLE or node.domain not in ("", "ai.onnx"):
        return None
    if kind not in (*_CONVOLUTIONS, *_PRODUCTS):
        return 0
    weights = shapes.get(node.input[_CONVOLUTIONS.get(kind, 0)])
    places = shapes.get(node.input[0] if kind == "ConvTranspose" else node.output[0])
    if not (weights and places):
        return None
    flipped = any(one.name == "transA" and one.i for one in node.attribute)
    each = math.prod(weights[1:]) if kind in _CONVOLUTIONS else weights[0 if flipped else -1]
    return math.prod(places) * each or None  # An unknown side reads as 0.
