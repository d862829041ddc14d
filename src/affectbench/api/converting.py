"""`convert`: a PyTorch model as ONNX, which runs without torch."""

from collections.abc import Mapping
from contextlib import chdir
from pathlib import Path
from typing import Any

from affectbench.core.errors import ModelError, NotFoundError, OptionError, SampleError
from affectbench.core.hashing import seeded_order
from affectbench.core.names import IMAGE_SUFFIXES
from affectbench.core.records import Record, Target
from affectbench.core.samples import Sample
from affectbench.core.secrets import hidden
from affectbench.datasets.folders import walk
from affectbench.media.images import ImageFile
from affectbench.models.loading import load_model
from affectbench.models.model_file import ModelFile, write_model_file
from affectbench.runner.fitting import QUANTISATION_SAMPLES
from affectbench.runner.seen import seen_file
from affectbench.store.outputs import Outputs


def convert(
    model: Any,
    out: str | Path,
    *,
    calibrate: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> Path:
    """Write `out`, an .onnx file, and beside it the model file, whose path is returned.

    With `calibrate`, a folder of face crops from the training data, the graph computes in int8.
    """
    graph = Path(out)
    described = graph.with_suffix(".toml")
    if graph.suffix != ".onnx":
        raise OptionError(f"--out must end in .onnx, and is {graph}.")
    loaded = load_model(model, settings or {}, None)
    seen = graph.with_suffix(".seen") if loaded.seen else None
    outputs = Outputs("convert", overwrite, [str(model), *(loaded.info.files or ()), *loaded.seen])
    outputs.check(graph, described, *filter(None, [seen]))
    if not loaded.info.to_onnx or loaded.trains_by_default:
        raise ModelError(
            f"{loaded.name} is not a trained PyTorch model. After `run`, name that run's folder."
        )
    samples = _quantisation_samples(Path(calibrate).absolute()) if calibrate else []
    with chdir(loaded.folder), loaded.watch:
        content = loaded.info.to_onnx(samples)
    converted = ModelFile(
        kind="onnx",
        path=Path(graph.name),
        classes=loaded.info.classes,
        answer_kinds=loaded.answer_kinds or None,
        output="probabilities",
        trained_on=loaded.trained_on,
        seen=seen and Path(seen.name),
        input=loaded.info.input,
        face=loaded.face_crop,
        warnings=loaded.described.warnings if loaded.described else None,
        training_data=loaded.training_data,
        label_noise=loaded.label_noise or None,
        settings=hidden(dict(loaded.info.choices)) | {"precision": "int8" if calibrate else "fp32"},
    )
    with outputs.writing(described) as description, outputs.writing(graph) as scratch:
        scratch.write_bytes(content)
        write_model_file(description, converted)
        if seen:
            with outputs.writing(seen) as digests:
                digests.write_bytes(seen_file(loaded.seen))
    return described


def _quantisation_samples(folder: Path) -> list[Sample]:
    files = {name: file for name, file in walk(folder) if file.suffix.lower() in IMAGE_SUFFIXES}
    if not files:
        raise NotFoundError(f"{folder} holds no images. Point --calibrate at training faces.")
    names = seeded_order(files, 0, "calibration")[:QUANTISATION_SAMPLES]
    samples = [Sample(Record(name, Target(), {"image": ImageFile(files[name])})) for name in names]
    try:
        for sample in samples:
            sample.load(keep=False)
    except SampleError as error:
        raise OptionError(f"{error}. Remove it from the --calibrate folder.") from None
    return samples
