from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from affectbench.cli import flags
from affectbench.cli.exits import as_json


def convert(
    model: Annotated[str, Argument(help="A trained PyTorch model, as for --model.")],
    out: Annotated[Path, Option(help="The .onnx file. Its model file is written beside it.")],
    calibrate: Annotated[
        Path | None, Option(help="Compute in int8, calibrated on this folder of training faces.")
    ] = None,
    *,
    options: flags.Settings,
    overwrite: flags.Overwrite = False,
    json: flags.Json = False,
) -> str:
    """Export a PyTorch model to ONNX, so that it runs without torch.

    \b
    Example:
      affectbench convert runs/compact/jobs/fit-fold01-seed0/model/model.toml --out compact.onnx
    """
    from affectbench.api import converting

    described = converting.convert(
        model, out, calibrate=calibrate, settings=options.settings, overwrite=overwrite
    )
    if json:
        return as_json({"onnx": out, "model_file": described})
    return f"Wrote {out}. Use it with --model {described}"
