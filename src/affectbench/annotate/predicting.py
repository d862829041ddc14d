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
from affectbench.annotate.output import (
    PLACE,
    Output,
    SourceSummary,
    picture_files,
    write_clips,
    write_faces,
)
from affectbench.annotate.pictures import find_pictures
from affectbench.core.errors import InputError, counted, require_choice
from affectbench.core.hashing import digest_file
from affectbench.core.options import DETECTORS, YUNET_HINT
from affectbench.core.progress import track
from affectbench.models.loading import load_model
from affectbench.preprocess.detectors import YUNET
from affectbench.store.outputs import Outputs, kept_content
from affectbench.tables.writing import csv_rows

_INPUTS = {"image", "landmarks", "faces", "face", "pose", "gait", "context"}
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
    digests: dict[str, str] = field(default_factory=dict, repr=False)

    def _content(self, file: Path) -> bytes:
        return kept_content(file, self.digests[file.name])

    def rows(self) -> list[dict[str, Any]]:
        text = dict.fromkeys(("source", "prediction", "failure"), pl.String)
        table = self._content(self.table)
        return pl.read_csv(table, schema_overrides=text, infer_schema_length=None).to_dicts()

    def explanations(self) -> list[dict[str, Any]]:
        lines = self._content(self.records).splitlines() if self.records else []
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
    overwrite: bool = False,
) -> Predictions:
    """Find every face, and write its probabilities, annotated pictures and a timeline per video.

    A source is an image, a video, a folder of them, or `camera:N`, which runs until Ctrl-C or for
    `seconds`. A frame without a face keeps a row, and so does a file that can't be read.
    Of a video, one frame in `every` is read, and `smooth` averages each person's scores over that
    many seconds.

    An earlier table is kept as predictions-1.csv, and so on. A file that `predict` did not write,
    or that was changed since, is replaced only with `overwrite`.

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
    if unknown := set(loaded.info.inputs or ()) - _INPUTS:
        raise InputError(f"predict makes no {min(unknown)}, which {loaded.name} reads. Use `run`.")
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
    table = folder / "predictions.csv"
    records = folder / "explanations.jsonl" if per_clip and explain else None
    outputs = Outputs("predict", overwrite, [one.file for one in found if one.file])
    outputs.check(*(file for one in found if annotate for file in picture_files(folder, one)))
    with loaded.watch, ExitStack() as stack:
        scratch = stack.enter_context(outputs.writing(table, keep_earlier=True))
        output = Output(
            decider.classes,
            decider.numbers,
            stack.enter_context(csv_rows(scratch, headers)),
            len(headers),
            outputs,
            folder if annotate else None,
            seconds,
            every,
        )
        if isinstance(annotator, ClipAnnotator):
            sheet = records and stack.enter_context(outputs.writing(records, keep_earlier=True))
            lines = stack.enter_context(sheet.open("w", encoding="utf-8")) if sheet else None
            write_source = partial(write_clips, annotator, lines, output)
        else:
            write_source = partial(write_faces, annotator, output)
        files = found if any(pictures.moves for pictures in found) else track(found, "Predicting")
        try:
            summaries = [write_source(pictures) for pictures in files]
        except BaseException:
            if output.rows:
                stack.close()  # The rows so far are kept.
            raise
        if all(one.error and not one.frames for one in summaries):
            raise InputError(f"{summaries[0].error}. Check the file.")
    digests = {file.name: digest_file(file) for file in filter(None, (table, records))}
    done = Predictions(
        loaded.name,
        decider.classes,
        table,
        summaries,
        per_clip,
        records,
        decider.numbers,
        digests=digests,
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
