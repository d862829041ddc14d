"""A leaderboard's mistakes, as pictures that the reader can filter."""

import io
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image

from affectbench.core.errors import SampleError, counted
from affectbench.core.hashing import seeded_order
from affectbench.core.records import Record
from affectbench.metrics.base import NO_CLASS, Outcomes
from affectbench.reporting.document import Block, Mistakes, Paragraph, Picture, Section
from affectbench.reporting.leaderboards import Entry
from affectbench.store.run_folder import METADATA_PREFIX

MOST_PICTURES = 2000
_SHOWN_AT_FIRST = 24
_MOST_SLICE_VALUES = 50
_LONGEST_SIDE = 112


def picture(caption: str, shown: Sequence[Record]) -> Picture:
    return Picture(list(map(_thumbnail, shown)), caption, [record.id for record in shown])


def _thumbnail(record: Record) -> bytes:
    try:
        image = Image.fromarray(record.inputs["image"].load())
    except SampleError:
        image = Image.new("RGB", (8, 8), "lightgray")
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    stream = io.BytesIO()
    image.save(stream, "JPEG", quality=88)
    return stream.getvalue()


def _wrong_rows(outcomes: Outcomes, ids: Sequence[str]) -> list[int]:
    """The surest first, and at random where the model gives no probabilities."""
    wrong = np.flatnonzero(~outcomes.correct & (outcomes.gold != NO_CLASS)).tolist()
    row_of = {ids[row]: row for row in wrong}
    rows = [row_of[name] for name in seeded_order(row_of, 0, "mistakes")]
    sure = None if outcomes.confidence is None else np.nan_to_num(outcomes.confidence, nan=-1)
    return rows if sure is None else sorted(rows, key=lambda row: -sure[row])


def _within_cap(each: Sequence[Outcomes], wrong: Sequence[list[int]]) -> list[int]:
    """The cells of all confusion matrices take turns, so that a rare confusion keeps its faces."""
    turn: dict[int, int] = {}
    for outcomes, rows in zip(each, wrong, strict=True):
        taken: Counter[tuple[int, int]] = Counter()
        for row in rows:
            taken[cell := (outcomes.gold[row], outcomes.predicted[row])] += 1
            turn[row] = min(turn.get(row, taken[cell]), taken[cell])
    kept = set(sorted(turn, key=turn.__getitem__)[:MOST_PICTURES])
    return [row for row in turn if row in kept]


def _answers(name: str, outcomes: Outcomes, rows: list[int]) -> dict[str, Any]:
    """The position after the last class stands for no valid answer."""
    size = len(outcomes.classes)
    said = np.where(outcomes.predicted == NO_CLASS, size, outcomes.predicted)
    labelled, counts = outcomes.gold != NO_CLASS, np.zeros((size, size + 1), int)
    np.add.at(counts, (outcomes.gold[labelled], said[labelled]), 1)
    sure = np.full(len(said), np.nan) if outcomes.confidence is None else outcomes.confidence
    return {
        "name": name,
        "counts": counts.tolist(),
        "said": said[rows].tolist(),
        "confidence": [None if np.isnan(one) else round(one, 4) for one in sure[rows].tolist()],
    }


def mistakes_section(entries: Sequence[Entry], records: Mapping[str, Record]) -> Iterator[Section]:
    each, samples = [entry.joined.outcomes[0] for entry in entries], entries[0].joined.samples
    if not (classes := entries[0].result.classes):
        return
    ids = samples["id"].to_list()
    wrong = [_wrong_rows(outcomes, ids) for outcomes in each]
    rows, total = _within_cap(each, wrong), len(set().union(*wrong))
    columns = (c for e in entries for c in e.joined.samples if c.name.startswith(METADATA_PREFIX))
    slices = {
        column.name.removeprefix(METADATA_PREFIX): column.gather(rows).to_list()
        for column in (samples["fold"], samples["group"], *columns)
        if 1 < column.n_unique() <= _MOST_SLICE_VALUES
    }
    models = [_answers(e.name, outcomes, rows) for e, outcomes in zip(entries, each, strict=True)]
    names, gold = [*classes, "no valid answer"], each[0].gold[rows].tolist()
    pictures = [
        picture(f"{names[truth]}, taken for {names[said]}", [records[ids[row]]])
        for row, truth, said in zip(rows, gold, models[0]["said"], strict=True)
    ]
    who = "a model" if len(entries) > 1 else entries[0].name
    text = f"All {counted(total, 'sample')} that {who} got wrong are in this file."
    if len(rows) < total:
        text = (
            f"A report holds at most {MOST_PICTURES:,} pictures per benchmark, and {who} got "
            f"{total:,} samples wrong. These are the surest of each cell of the matrix. "
            "The table of `report --per-sample` lists all."
        )
    if any(len(entry.result.seeds) > 1 for entry in entries):
        text += " Each model's first seed is shown."
    data = {"classes": names, "gold": gold, "models": models, "slices": slices}
    browser = Mistakes(pictures, data, min(_SHOWN_AT_FIRST, len(set(rows) & set(wrong[0]))))
    blocks: list[Block] = (
        [Paragraph(text, "aside"), browser] if total else [Paragraph("No answer was wrong.")]
    )
    yield Section("Mistakes", blocks, entries[0].result.marks)
