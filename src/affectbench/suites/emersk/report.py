"""What a model's stored explanations show: each stream against the fusion, and examples."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest

import polars as pl

from affectbench.core.errors import DamagedError
from affectbench.kinds.labels import Labels
from affectbench.metrics.intervals import Estimate
from affectbench.reporting.document import Block, Cell, Paragraph, Table
from affectbench.reporting.leaderboards import Entry
from affectbench.reporting.tables import score_cells
from affectbench.scoring.joined import decided
from affectbench.scoring.wording import in_percent, metric_labels
from affectbench.store.journal import SCORES
from affectbench.suites.emersk.explanations import Explanation, Scores, masked, read_explanation
from affectbench.suites.emersk.people import STREAM_INPUTS

_MOST_EXAMPLES = 12
_Found = Sequence[Explanation | None]


def stream_blocks(entry: Entry) -> dict[str, list[Block]]:
    stored = entry.joined.run.predictions["explanation"]
    try:
        found = [read_explanation(text) if text else None for text in stored]
    except ValueError:
        raise DamagedError(
            f"{entry.folder.path} holds a damaged explanation. Run again with another --out."
        ) from None
    return {"Streams": [_streams(entry, found)], "Explanations": list(_examples(entry, found))}


def _estimates(entry: Entry, answers: Sequence[Scores | None]) -> Mapping[str, Estimate]:
    """The run scored as if these had been its answers."""
    run, classes = entry.joined.run, entry.record.model.classes
    rows = [answer and [answer.get(name) for name in classes] for answer in answers]
    scores = pl.Series(SCORES + Labels.name, rows, pl.List(pl.Float64))
    run = replace(run, predictions=run.predictions.with_columns(scores))
    return decided(run, entry.joined.samples).estimates()


def _streams(entry: Entry, found: _Found) -> Table:
    keys = [key for key in entry.result.shown_metrics if key in (entry.headline, "uf1", "map")]
    predictions = entry.joined.run.predictions
    scored = predictions["id"].is_in(entry.joined.samples["id"].to_list())
    scored &= predictions["seed"] == entry.result.seeds[0]

    def row(name: str, answers: Sequence[Scores | None], *, strong: bool = False) -> list[Cell]:
        answered = sum(bool(a) and counts for a, counts in zip(answers, scored, strict=True))
        figures = score_cells(_estimates(entry, answers), keys)
        return [Cell(name, strong=strong), Cell(f"{answered:,}"), *figures]

    given = [one for one in found if one]
    used = [name for name in STREAM_INPUTS if any(name in one.streams for one in given)]
    rows = [row(f"{name} alone", [_alone(one, name) for one in found]) for name in used]
    for name in used if len(used) > 2 else ():
        rows.append(row(f"all but {name}", [_without(one, name) for one in found]))
    notes = [f"Every row is scored on all {entry.result.samples:,}. A missing answer is wrong."]
    if len(used) > 1:
        name = "joined" if given[0].joined else "fusion"
        rows.append(row(name, [one.scores if one else None for one in found], strong=True))
        notes.append(
            "The streams were trained apart, and their probabilities are added."
            if given[0].joined
            else "Each stream answers through its own head, trained together with the fusion."
        )
    if unused := [name for name in STREAM_INPUTS if name not in used]:
        notes.append(f"Not used: {', '.join(unused)}.")
    subject = "Each stream alone against the fusion" if len(used) > 1 else "The only stream"
    caption = f"{subject}{in_percent(keys)}, with {entry.result.interval}"
    header = ["Streams", "Answered", *metric_labels(keys)]
    return Table(caption, header, rows, notes=notes)


def _alone(found: Explanation | None, stream: str) -> Scores | None:
    return found.streams[stream].alone if found and stream in found.streams else None


def _without(found: Explanation | None, stream: str) -> Scores | None:
    if found is None:
        return None
    return found.streams[stream].without if stream in found.streams else found.scores


def _examples(entry: Entry, found: _Found) -> Iterator[Block]:
    """Right and wrong answers in turn, so that neither flatters nor fills the table."""
    seed, joined = entry.result.seeds[0], entry.joined
    keys = joined.run.predictions.select("id", "seed").iter_rows()
    masks = entry.result.choices.get("extra_classes", "").startswith("mask")
    shown = (masked(one, entry.result.classes) if one and masks else one for one in found)
    sentences = {key: one.sentence for key, one in zip(keys, shown, strict=True) if one}
    kinds: dict[bool, list[list[str]]] = {True: [], False: []}
    ids, golds = joined.samples["id"], joined.samples["gold"]
    for name, gold, right in zip(ids, golds, joined.outcomes[0].correct.tolist(), strict=True):
        if sentence := sentences.get((name, seed)):
            kinds[right].append([name, gold, "right" if right else "wrong", sentence])
    # Spread over the ids, whose order often follows the classes.
    spread = (rows[:: max(1, 2 * len(rows) // _MOST_EXAMPLES)] for rows in kinds.values())
    rows = [row for pair in zip_longest(*spread) for row in pair if row][:_MOST_EXAMPLES]
    yield Paragraph(
        f"{len(rows)} of {sum(map(len, kinds.values())):,}, right and wrong in turn. All are in "
        "the run's jobs/predict-*/predictions.jsonl.",
        "aside",
    )
    yield Table("Explanations", ["Sample", "Gold", "Answer", "Explanation"], rows, "<<<<")
