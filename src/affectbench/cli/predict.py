"""The verbs that take a trained model without a benchmark."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import affectbench
from affectbench.cli import flags
from affectbench.cli.exits import Output
from affectbench.cli.text import columns, labelled
from affectbench.core.errors import counted, some

_MOST_ROWS = 20
_SCENE_HINT = "--set scenes=true has SigLIP name the place and things. It downloads 0.8 GB once."


def predict(
    sources: Annotated[list[str], Argument(help="Images, videos, folders or camera:0.")],
    model: Annotated[str, Option(help="A trained model, as for `run`.")],
    out: Annotated[Path, Option(help="The folder for the results.")] = Path("predictions"),
    explain: Annotated[
        bool,
        Option("--explain", help="Blend in a heat map, or have a model of streams give reasons."),
    ] = False,
    detect: Annotated[
        str | None,
        Option(
            metavar="yunet|viola-jones|mediapipe|none",
            help="With none, a picture is one face. Default: the model's own, else yunet.",
        ),
    ] = None,
    annotate: Annotated[bool, Option(help="Write annotated pictures and timelines.")] = True,
    seconds: Annotated[float | None, Option(help="Stop a video or camera after this long.")] = None,
    place: Annotated[str | None, Option(help="The place that explanations mention.")] = None,
    time: Annotated[str | None, Option(help="And the time, as in 18:30 or evening.")] = None,
    every: Annotated[int, Option(metavar="N", help="Read every N-th frame of a video.")] = 1,
    smooth: Annotated[
        float | None, Option(metavar="SECONDS", help="Average each person's scores over this long.")
    ] = None,
    *,
    options: flags.Settings,
    overwrite: flags.Overwrite = False,
) -> Output:
    """Read the expression of every face in images, videos or a camera.

    \b
    Example:
      affectbench predict photo.jpg --model compact-fer2013 --explain
    """
    done = affectbench.predict(
        sources,
        model,
        out,
        explain=explain,
        detect=detect,
        annotate=annotate,
        seconds=seconds,
        place=place,
        time=time,
        settings=options.settings,
        every=every,
        smooth=smooth,
        overwrite=overwrite,
    )
    yield done
    frames = sum(source.frames for source in done.sources)
    missed = sum(source.frames_without_face for source in done.sources)
    few = frames <= min(len(done.sources), _MOST_ROWS)
    table = _by_clip(done) if done.per_clip else _by_face(done) if few else _by_source(done)
    hint = " For pictures that are face crops, use --detect none." if 2 * missed > frames else ""
    facts = [
        ("Read", f"{counted(frames, 'picture')}, {missed:,} without a face.{hint}"),
        ("Unreadable", some(source.error for source in done.sources if source.error)),
        ("Tracks", f"{tracks:,}" if (tracks := sum(s.tracks for s in done.sources)) else ""),
        *((name.capitalize(), choice) for name, choice in done.choices.items()),
        ("Table", str(done.table)),
        ("Explanations", str(done.records or "")),
        ("Scene", _SCENE_HINT if done.records and _lacks_scenes(done) else ""),
        ("Pictures", some((file for source in done.sources for file in source.files), 2)),
        *(("Warning", warning) for warning in done.warnings),
    ]
    yield from [*table, "", *labelled(facts)]


def _lacks_scenes(done: "affectbench.Predictions") -> bool:
    """Whether no model was asked for the scene."""
    asked = {"place_by", "pairs_by", "unknown"}
    return all(asked.isdisjoint(found.get("scene", ())) for found in done.explanations())


def _by_face(done: "affectbench.Predictions") -> list[str]:
    names = (*done.classes, *done.numbers)
    rows = [
        (
            row["source"],
            row["prediction"] or (row["failure"] or "").replace("_", " "),
            *("" if row.get(name) is None else f"{row[name]:.2f}" for name in names),
        )
        for row in done.rows()
    ]
    return columns([("Source", "Prediction", *names), *rows], "<<" + ">" * len(names))


def _by_clip(done: "affectbench.Predictions") -> list[str]:
    rows, lines = done.rows(), []
    for row in rows[:_MOST_ROWS]:
        since = f", from {row['seconds']:.0f} s" if row["seconds"] else ""
        answer = row["prediction"] or (row["failure"] or "").replace("_", " ")
        lines.append(f"{row['source']}{since}: {answer}")
        lines += labelled([("", row.get("explanation") or "")])
    return [*lines, f"and {len(rows) - _MOST_ROWS:,} more"] if len(rows) > _MOST_ROWS else lines


def _by_source(done: "affectbench.Predictions") -> list[str]:
    rows = [
        (
            source.source,
            *(f"{count:,}" for count in (source.frames, source.frames_without_face)),
            *(f"{source.answers.get(name, 0):,}" for name in done.classes),
        )
        for source in done.sources
    ]
    header = ("Source", "Frames", "No face", *done.classes)
    lines = columns([header, *rows[:_MOST_ROWS]], "<".ljust(len(header), ">"))
    return [*lines, f"and {len(rows) - _MOST_ROWS:,} more"] if len(rows) > _MOST_ROWS else lines


def convert(
    model: Annotated[str, Argument(help="A trained PyTorch model, as for --model.")],
    out: Annotated[Path, Option(help="The .onnx file. Its model file is written beside it.")],
    calibrate: Annotated[
        Path | None, Option(help="Compute in int8, calibrated on this folder of training faces.")
    ] = None,
    *,
    options: flags.Settings,
    overwrite: flags.Overwrite = False,
) -> Output:
    """Export a PyTorch model to ONNX, so that it runs without torch.

    \b
    Example:
      affectbench convert runs/compact/jobs/fit-fold01-seed0/model/model.toml --out compact.onnx
    """
    described = affectbench.convert(
        model, out, calibrate=calibrate, settings=options.settings, overwrite=overwrite
    )
    yield {"onnx": out, "model_file": described}
    yield f"Wrote {out}. Use it with --model {described}"
