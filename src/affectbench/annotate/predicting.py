"""`predict`: a model on images, folders, videos and cameras, without labels."""

import json
import math
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from affectbench.annotate.clips import ClipAnnotator, reads_streams
from affectbench.annotate.decisions import Decider
from affectbench.annotate.frames import FaceAnnotator
from affectbench.annotate.output import PLACE, Output, SourceSummary, write_clips, write_faces
from affectbench.core.errors import InputError, counted, require_choice
from affectbench.core.options import DETECTORS, YUNET_HINT
from affectbench.core.progress import track
from affectbench.datasets.pictures import find_pictures
from affectbench.models.loading import load_model
from affectbench.preprocess.detectors import YUNET
from affectbench.tables.writing import csv_rows

_HEADERS = (*PLACE, "prediction")


@dataclass(frozen=True)
class Predictions:
    """What `predict` wrote: a row per face or clip in `table`, and explanations in `records`.

    `numbers` names the outputs that are no classes, such as valence. `choices` says how faces were
    found and cut out, and names any smoothing, skipping and kind of heat map.
    """

    model: str
    classes: tuple[str, ...]
    table: Path
    sources: list[SourceSummary]
    per_clip: bool = False
    records: Path | None = None
    numbers: tuple[str, ...] = ()
    choices: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def rows(self) -> list[dict[str, Any]]:
        text = dict.fromkeys(("source", "prediction", "failure"), pl.String)
        table = self.table.read_bytes()
        return pl.read_csv(table, schema_overrides=text, infer_schema_length=None).to_dicts()

    def explanations(self) -> list[dict[str, Any]]:
        lines = self.records.read_bytes().splitlines() if self.records else []
        return [json.loads(line) for line in lines]

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"rows": self.rows(), "explanations": self.explanations()}


def predict(
    sources: str | Path | Sequence[str | Path],
    model: Any,
    out: str | Path = "predictions",
    *,
    explain: bool = False,
    detect: str | None = None,
    annotate: bool = True,
    seconds: float | None = None,
    place: str | None = None,
    time: str | None = None,
    settings: Mapping[str, Any] | None = None,
    every: int = 1,
    smooth: float | None = None,
) -> Predictions:
    """Find every face, and write its probabilities, annotated pictures and a timeline per video.

    A source is an image, a video, a folder of them, or `camera:N`, which runs until Ctrl-C or for
    `seconds`. A frame without a face keeps a row, and so does a file that can't be read.
    Of a video, one frame in `every` is read, and `smooth` averages each person's scores over that
    many seconds.

    A model of face, posture, gait or context answers once per image, or per 10 seconds of video.
    Its explanations mention `place` and `time`.
    """
    require_choice("--detect", detect, DETECTORS)
    if every < 1 or not (smooth is None or 0 < smooth < math.inf):
        raise InputError("--every takes a whole number from 1, and --smooth seconds above 0.")
    folder = Path(out)
    found = find_pictures([sources] if isinstance(sources, str | Path) else sources, folder)
    loaded = load_model(model, settings or {}, None)
    situation = {name: text for name, text in (("place", place), ("time", time)) if text}
    per_clip, more = reads_streams(loaded), []
    if situation and not (per_clip and explain):
        raise InputError("--place and --time are for --explain with a model of several streams.")
    decider = Decider(loaded, visible=situation)
    annotator: FaceAnnotator | ClipAnnotator
    if per_clip and (smooth or every > 1):
        raise InputError(f"{loaded.name} answers once per clip. Drop --every and --smooth.")
    if per_clip:
        annotator = ClipAnnotator(decider, detect=detect, explain=explain, situation=situation)
        more = ["frames", "explanation"] if explain else ["frames"]
    elif explain and not annotate:
        raise InputError("--explain draws on the annotated pictures. Drop --no-annotate.")
    else:
        annotator = FaceAnnotator(decider, detect=detect, explain=explain, smooth=smooth)
        more = ["track", "smoothed_seconds"] if smooth else ["track"]
    headers = (*_HEADERS, *decider.classes, *decider.numbers, "failure", *more)
    table = _own(folder / "predictions.csv", ",".join(_HEADERS))
    records = _own(folder / "explanations.jsonl", '{"source": ') if per_clip and explain else None
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        write = stack.enter_context(csv_rows(table, headers))
        output = Output(
            decider.classes,
            decider.numbers,
            write,
            len(headers),
            folder if annotate else None,
            seconds,
            every,
        )
        if isinstance(annotator, ClipAnnotator):
            lines = stack.enter_context(records.open("w", encoding="utf-8")) if records else None
            write_source = partial(write_clips, annotator, lines, output)
        else:
            write_source = partial(write_faces, annotator, output)
        files = found if any(pictures.moves for pictures in found) else track(found, "Predicting")
        summaries = [write_source(pictures) for pictures in files]
    if len(summaries) == 1 and summaries[0].error and not summaries[0].frames:
        raise InputError(f"{summaries[0].error}. Check the file.")
    done = Predictions(
        loaded.name, decider.classes, table, summaries, per_clip, records, decider.numbers
    )
    if isinstance(annotator, ClipAnnotator):
        return done
    moves = any(pictures.moves for pictures in found)
    choices = {
        "faces": annotator.locator.describe(),
        "frames": moves and every > 1 and f"one in {every}",
        "smoothing": moves and smooth and f"over each track's last {smooth:g} s",
        "heat maps": annotator.explained_by,
    }
    named = {key: text for key, text in choices.items() if isinstance(text, str)}
    return replace(done, choices=named, warnings=_warnings(annotator, summaries))


def _warnings(annotator: FaceAnnotator, summaries: Sequence[SourceSummary]) -> list[str]:
    locator, found = annotator.locator, []
    if annotator.unanswered:
        found.append(f"The model gave no answer for {counted(annotator.unanswered, 'face')}.")
    if annotator.guessed_landmarks:
        faces = counted(annotator.guessed_landmarks, "face")
        found.append(f"No landmarks were found on {faces}, so mean positions stand in.")
    if (missed := sum(one.frames_without_face for one in summaries)) and locator.detector != YUNET:
        found.append(f"No face was found in {counted(missed, 'picture')}.{YUNET_HINT}")
    return [*locator.warnings, *found]


def _own(file: Path, opening: str) -> Path:
    """An earlier output of `predict` is replaced; anyone else's file is not."""
    content = file.read_bytes() if file.exists() else b""
    if content and not content.startswith(opening.encode()):
        raise InputError(f"{file} exists, and `predict` did not write it. Choose another --out.")
    return file
