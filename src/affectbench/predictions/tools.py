"""The output files of other tools, each declared by its marks and by what its columns mean."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from functools import partial
from string import ascii_uppercase
from typing import Any

import polars as pl

from affectbench.core.emotions import class_name, parse_codes
from affectbench.core.names import VIDEO_SUFFIXES
from affectbench.tables.table import Table

Row = dict[str, Any]
Cells = Mapping[str, pl.Series | pl.Expr]

# Columns that only a tool's file is given. PASSING marks a request that must be sent again.
MISSED, AREA, PASSING = "(missed)", "(area)", "(passing)"
# Asking again would change nothing where the request's own picture or text was turned down.
_LASTING_ERROR = re.compile(
    r"(?i)^\[400,(?!.*(?:time.?out|download)).*(?:image|content.?(?:filter|policy))"
)
# The ways to choose an option by its letter, the surest first. "A happy face" chooses none.
_LETTER = r"(?![AI] (?!because|since|as )[a-z])([A-Z])\b"
_CHOICES = (
    r"^\W*([A-Za-z])\W*$",
    r"(?s).*(?:<answer>|boxed\{|(?i:answer\W*:|\b(?:answer|option|choice)\W*(?:is|would be)\b"
    rf"|\bI(?:'d|'ll| would| will)? (?:choose|select|pick|go with)\b))\W*(?i:option\W*)?{_LETTER}",
    r"^\W*(?:(?i:option|answer)\W*)?([A-Z])(?:[.):]|\W*\n|\W*$)",
)
_RUNNER_UP = re.compile(
    r"(?i)\b(?:next|second|(?:an)?other|alternative|wrong|incorrect|worst|least)[\w -]{0,20}?"
    r"\b(?:answer|option|choice)\b[^.,;\n]*"
)


@dataclass(frozen=True)
class Tool:
    """A file is the tool's if it has all `marks`, as patterns of headers, and none of `unless`.

    With `unpack` the marks are keys of a JSON object, of which it makes rows. `columns` adds to
    the table. `answers` are the columns to empty where a face was MISSED, and `unused` are dropped.
    `scores` has its columns' pattern by kind. With `omits_misses`, it writes no row at all for
    a picture in which it finds no face, and with `omits_failures` none for a failed request.
    `clashing` headers differ from others only in letter case, and are never read.
    """

    name: str
    marks: tuple[str, ...]
    unless: tuple[str, ...] = ()
    unpack: Callable[[Row], list[Row]] | None = None
    columns: Callable[[Table], Cells] = lambda table: {}
    answers: str = ""
    unused: str = ""
    scores: Mapping[str, str] = field(default_factory=dict, hash=False)
    omits_misses: bool = False
    omits_failures: bool = False
    clashing: str = ""

    def fits(self, keys: list[str]) -> bool:
        def has(pattern: str) -> bool:
            return any(re.fullmatch(pattern, key) for key in keys)

        return all(map(has, self.marks)) and not any(map(has, self.unless))


def _number(table: Table, key: str) -> pl.Series:
    if key not in table.headers:
        return pl.repeat(None, len(table), dtype=pl.Float64, eager=True)
    return table.text(key).str.replace(",", ".").cast(pl.Float64, strict=False).fill_nan(None)


def _file_of(table: Table) -> pl.Series:
    """OpenFace names each file after its picture or video."""
    names = (
        pl.repeat(table.path.name, len(table), eager=True) if table.files is None else table.files
    )
    return names.str.replace(r"\.[^.]*$", "")


def _span(table: Table, axis: str) -> pl.Expr:
    points = [_number(table, f"{axis}_{n}") for n in range(68)]
    return pl.max_horizontal(points) - pl.min_horizontal(points)


def _openface_picture(table: Table) -> Cells:
    return {"id": _file_of(table), AREA: _span(table, "x") * _span(table, "y")}


def _openface_video(table: Table) -> Cells:
    """It counts frames from 1, and the harness from 0."""
    table.filled("frame")
    frame = (table.numbers("frame") - 1).cast(pl.Int64).cast(pl.String)
    found = {"id": _file_of(table) + "#" + frame, MISSED: _number(table, "success") == 0}
    return {**_openface_picture(table), **found}


def _picture_or_frame(table: Table, key: str) -> pl.Expr:
    name = table.text(key)
    is_video = name.str.to_lowercase().str.extract(r"(\.\w+)$").is_in(list(VIDEO_SUFFIXES))
    frame = _number(table, "frame").cast(pl.Int64).cast(pl.String)
    return pl.when(is_video & frame.is_not_null()).then(name + "#" + frame).otherwise(name)


def _py_feat(table: Table) -> Cells:
    area = _number(table, "facerectwidth") * _number(table, "facerectheight")
    found: Cells = {AREA: area, MISSED: area.is_null()}
    return {**found, "id": _picture_or_frame(table, "input")} if table.has("input") else found


def _own_table(table: Table) -> Cells:
    """With `frames`, a row is a whole clip."""
    if table.has("frames"):
        return {"id": table.text("source")}
    left, top, right, bottom = (_number(table, key) for key in ("left", "top", "right", "bottom"))
    return {"id": _picture_or_frame(table, "source"), AREA: (right - left) * (bottom - top)}


def _abaw(table: Table) -> Cells:
    """The header names the codes, and each line has one code, which lies under the first name."""
    first, *others = names = list(table.headers)[1:]
    if any(table.text(key).count() for key in others):
        return {}
    codes = parse_codes(names)
    said = table.convert(table.text(first), lambda cell: class_name(cell, codes))
    return {"prediction": said, first: said.clear(len(said))}


_DEEPFACE_ELSE = re.compile(r"region|box|dominant_.*|age|gender|race|prediction")


def _faces(entry: Row) -> list[Row]:
    """A row for each face, and one for a picture without any."""
    found = entry.get("prediction", [entry])
    faces = [face for face in found if isinstance(face, dict)] if isinstance(found, list) else []
    rows = [
        {key: value for key, value in face.items() if not _DEEPFACE_ELSE.fullmatch(key)}
        | {key: value for key, value in _nested(face, "region").items() if key in ("w", "h")}
        | dict(zip("wh", (face.get("box") or ())[2:], strict=False))
        for face in faces
    ]
    outer = {key: value for key, value in entry.items() if not _DEEPFACE_ELSE.fullmatch(key)}
    return [outer | row for row in rows or [{}]]


_DEEPFACE_CLASSES = ("angry", "disgust", "fear", "happy", "sad", "surprise", "neutral")


def _shares(total: int, table: Table) -> Cells:
    """deepface analyses the whole picture where it finds no face, as in a crop. That counts."""
    shares = {name: _number(table, name) / total for name in _DEEPFACE_CLASSES}
    area = _number(table, "w") * _number(table, "h")
    return {**shares, AREA: area, MISSED: shares["angry"].is_null()}


def _nested(entry: Row, key: str) -> Row:
    return found if isinstance(found := entry.get(key), dict) else {}


def _as_chat(body: Row) -> Row:
    """A reply of /v1/completions or /v1/responses, in the shape of a chat completion."""

    def objects(value: object) -> list[Row]:
        return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []

    if "output" not in body:
        choices = (
            {"message": {"content": c.get("text")}} | c for c in objects(body.get("choices"))
        )
        return body | {"choices": list(choices)}
    messages = (item for item in objects(body["output"]) if item.get("type") == "message")
    parts = [part for item in messages for part in objects(item.get("content"))]
    text, refusal = ("".join(str(p.get(key) or "") for p in parts) for key in ("text", "refusal"))
    why = _nested(body, "incomplete_details").get("reason") or body.get("status", "completed")
    reasons = {"completed": "stop", "max_output_tokens": "length", "content_filter": why}
    message = {"content": text, "refusal": refusal or None}
    used = _nested(body, "usage")
    return body | {
        "choices": [{"message": message, "finish_reason": reasons.get(str(why), "error")}],
        "usage": {
            "prompt_tokens": used.get("input_tokens"),
            "completion_tokens": used.get("output_tokens"),
        },
    }


def _batch_reply(entry: Row) -> list[Row]:
    from affectbench.clients.replies import read_answer

    response = _nested(entry, "response")
    body = _nested(response, "body") or response
    row = {key: value for key, value in entry.items() if key not in ("response", "error")}
    row["id"] = row.pop("custom_id", None)
    if answer := read_answer(json.dumps(_as_chat(body)).encode()):
        return [{**row, **asdict(answer), "text": None, "answer": answer.text}]
    error = entry.get("error") or body.get("error")
    said = f"[{response.get('status_code')}, {json.dumps(error)}]"
    passing = not _LASTING_ERROR.search(said)
    return [{**row, "answer": None, "detail": said[:200], PASSING: passing}]


def _swift_reply(entry: Row) -> list[Row]:
    media = entry.get("images") or entry.get("videos")
    first = media[0] if isinstance(media, list) and media else media
    path = first.get("path") if isinstance(first, dict) else first
    own = ("response", "images", "videos", "messages", "logprobs")
    rest = {key: value for key, value in entry.items() if key not in own}
    return [{"id": path, **rest, "answer": entry.get("response")}]


def _gold(cells: pl.Series) -> Cells:
    """Whole sentences are reference texts, and can't be classes."""
    return {"reference" if cells.str.contains(r"(?:\S+\s+){3}|<\w+>").any() else "gold": cells}


def _letter(text: str | None) -> str | None:
    said = _RUNNER_UP.sub("", (text or "").rpartition("</think>")[2])
    found = next(filter(None, (re.match(pattern, said) for pattern in _CHOICES)), None)
    return found[1].upper() if found else None


def _vlmevalkit(table: Table) -> Cells:
    def spelled_out(cells: pl.Series) -> pl.Series:
        letter = pl.Series(list(map(_letter, cells)), dtype=pl.String)
        options = (one for one in ascii_uppercase if table.has(one))
        chosen = [pl.when(letter == one).then(table.text(one.lower())) for one in options]
        return pl.select(pl.coalesce(*chosen, cells)).to_series()

    names = table.text("image_path" if table.has("image_path") else "index")
    gold = _gold(spelled_out(table.text("answer")))
    said = table.text("prediction")
    failed = pl.when(said.str.contains("Failed to obtain answer via API")).then(pl.lit("True"))
    return {"id": names, **gold, "answer": spelled_out(said), PASSING: failed}


_OPENFACE: dict[str, Any] = {
    "answers": r"au\d+_[rc]",
    "unused": r"(?:eye_lmk_|gaze_|pose_|[xyzp]_).*|face(?:_id)?|timestamp|confidence|success",
    "scores": {"action-units": "*_c", "au-intensity": "*_r"},
    "clashing": r"(?:eye_lmk_)?[XYZ]_\d+",  # Its 3D landmarks.
}
TOOLS = (
    Tool("OpenFace", ("frame", "success", r"au\d+_[rc]"), columns=_openface_video, **_OPENFACE),
    Tool(
        "OpenFace",
        ("face", "confidence", r"au\d+_[rc]"),
        columns=_openface_picture,
        omits_misses=True,
        **_OPENFACE,
    ),
    Tool(
        "py-feat",
        ("facerectx", "facerectwidth", "facerectheight"),
        columns=_py_feat,
        answers=r"au\d+|anger|disgust|fear|happiness|sadness|surprise|neutral",
        unused=r"facerect.*|[xyz]_\d+|identity.*|mesh_.*",
    ),
    Tool(
        "deepface",
        ("dominant_emotion", "emotion", "region"),
        unpack=_faces,
        columns=partial(_shares, 100),
        answers="|".join(_DEEPFACE_CLASSES),
        unused="w|h|emotion|prediction|face_confidence",
    ),
    Tool(
        "fer",
        ("box", "emotions"),
        unpack=_faces,
        columns=partial(_shares, 1),
        answers="|".join(_DEEPFACE_CLASSES),
        unused="w|h|prediction",
    ),
    Tool(
        "affectbench predict",
        ("source", "frame", "seconds", "face", "prediction"),
        columns=_own_table,
        unused="source|frame|seconds|face|left|top|right|bottom|track",
    ),
    Tool("an ABAW submission", ("image_location", "neutral", "other"), columns=_abaw),
    Tool(
        "an OpenAI or vLLM batch",
        ("custom_id", "response|error"),
        unpack=_batch_reply,
        unused="text",
        omits_failures=True,
    ),
    Tool(
        "ms-swift",
        ("response", "labels", "images|videos"),
        unpack=_swift_reply,
        columns=lambda table: _gold(table.text("labels")) if table.text("labels").count() else {},
        unused="labels",
    ),
    Tool(
        "VLMEvalKit",
        ("index", "answer", "prediction"),
        unless=("id|path|file.*|gold|label|true_label|y_true|reference",),
        columns=_vlmevalkit,
        unused="[a-z]|prediction|question|hint|image",
    ),
)
