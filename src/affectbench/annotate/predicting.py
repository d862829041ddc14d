"""`predict`: a model on images, folders, videos and cameras, without labels."""

import json
import math
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, cast

import polars as pl

from affectbench.annotate.decisions import Decider
from affectbench.annotate.frames import FaceAnnotator
from affectbench.annotate.output import (
    PLACE,
    Annotator,
    Asked,
    Output,
    SourceSummary,
    picture_files,
)
from affectbench.annotate.pictures import find_pictures
from affectbench.core import registry
from affectbench.core.errors import IdleOptionError, OptionError, require_choice
from affectbench.core.hashing import digest_file
from affectbench.core.options import DETECTORS
from affectbench.core.progress import track
from affectbench.models.loading import load_model
from affectbench.store.outputs import Outputs, kept_content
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
        raise OptionError("--every takes a whole number from 1, and --smooth seconds above 0.")
    folder = Path(out)
    found = find_pictures(sources, folder)
    loaded = load_model(model, settings or {}, None)
    situation = {name: text for name, text in (("place", place), ("time", time)) if text}
    decider = Decider(loaded, visible=situation)
    annotator = _annotator(decider, Asked(detect, explain, annotate, every, smooth, situation))
    per_clip = annotator.per_clip
    if situation and not (per_clip and explain):
        raise IdleOptionError(
            "--place and --time are for --explain with a model of several streams."
        )
    headers = (*_HEADERS, *decider.classes, *decider.numbers, "failure", *annotator.columns)
    table = folder / "predictions.csv"
    records = folder / "explanations.jsonl" if per_clip and explain else None
    outputs = Outputs("predict", overwrite, [one.file for one in found if one.file])
    outputs.check(*(file for one in found if annotate for file in picture_files(folder, one)))
    with loaded.watch, ExitStack() as stack:
        scratch = stack.enter_context(outputs.writing(table, keep_earlier=True))
        sheet = records and stack.enter_context(outputs.writing(records, keep_earlier=True))
        output = Output(
            decider.classes,
            decider.numbers,
            stack.enter_context(csv_rows(scratch, headers)),
            len(headers),
            outputs,
            folder if annotate else None,
            seconds,
            every,
            stack.enter_context(sheet.open("w", encoding="utf-8")) if sheet else None,
        )
        moves = any(pictures.moves for pictures in found)
        files = found if moves else track(found, "Predicting")
        try:
            summaries = [annotator.write(output, pictures) for pictures in files]
        except BaseException:
            if output.rows:
                stack.close()  # The rows so far are kept.
            raise
        if all(one.error and not one.frames for one in summaries):
            raise OptionError(f"{summaries[0].error}. Check the file.")
    digests = {file.name: digest_file(file) for file in filter(None, (table, records))}
    return Predictions(
        loaded.name,
        decider.classes,
        table,
        summaries,
        per_clip,
        records,
        decider.numbers,
        annotator.choices(moves=moves),
        annotator.warnings(summaries),
        digests,
    )


def _annotator(decider: Decider, asked: Asked) -> Annotator:
    """The first that makes all that the model reads."""
    others = (registry.load("annotators", name) for name in registry.names("annotators"))
    wanted = unmade = set(decider.model.info.inputs or ())
    for kind in chain([FaceAnnotator], others):
        if not (unmade := wanted - kind.inputs):
            return cast(Annotator, kind(decider, asked))
    raise OptionError(
        f"predict makes no {min(unmade)}, which {decider.model.name} reads. Use `run`."
    )
