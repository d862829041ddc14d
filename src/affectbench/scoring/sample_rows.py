"""A row per sample: its gold, what each run answered, and its metadata."""

from collections.abc import Mapping

import polars as pl

from affectbench.datasets.gold import gold_columns
from affectbench.scoring.joined import JoinedRun
from affectbench.store.journal import VALUE, answer_columns
from affectbench.store.run_folder import METADATA_PREFIX


def sample_rows(joined: JoinedRun) -> pl.DataFrame:
    return side_by_side({"": joined}, named=False)


def side_by_side(runs: Mapping[str, JoinedRun], *, named: bool) -> pl.DataFrame:
    """Runs by name, whose ids mean the same samples. A run's cells are empty where it lacks one."""
    first = next(iter(runs.values())).samples
    known = pl.concat((run.samples for run in runs.values()), how="diagonal_relaxed")
    samples = known.group_by("id").agg(pl.all().drop_nulls().first()).sort("id")
    rows = samples.select("id", *(n for n in gold_columns(first) if first[n].is_not_null().any()))
    for name, joined in runs.items():
        model = joined.run.record.model
        for position, seed in enumerate(model.seeds):
            repeat = f"{'order' if model.option_orders else 'seed'} {seed}"
            whose = ", ".join([name] * named + [repeat] * (len(model.seeds) > 1))
            own = _answers(joined, position)
            own = own.select("id", pl.exclude("id").name.suffix(f" ({whose})" if whose else ""))
            rows = rows.join(own, on="id", how="left", maintain_order="left")
    placed = [n for n in ("fold", "group") if samples[n].drop_nulls().n_unique() > 1]
    rows = rows.hstack(samples.select(placed).get_columns())
    for column in (c for c in samples if c.name.startswith(METADATA_PREFIX)):
        short = column.name.removeprefix(METADATA_PREFIX)
        taken = short in rows.columns or short in ("benchmark", "data", "marks")
        rows = rows.with_columns(column.alias(column.name if taken else short))
    return rows


def _answers(joined: JoinedRun, position: int) -> pl.DataFrame:
    record, decisions = joined.run.record, joined.decisions[position]
    stored = joined.run.predictions.filter(seed=record.model.seeds[position])
    raw = joined.samples.select("id").join(stored, on="id", how="left", maintain_order="left")
    columns = {"id": joined.samples["id"]}
    for kind, scored in joined.kinds:
        columns |= kind.sample_columns(scored.seeds[position])
    stated = (raw[name] for name in answer_columns(raw, VALUE) if record.protocol.classes)
    columns |= {"answer": pl.select(pl.coalesce(raw["answer"], *stated)).to_series()}
    columns |= {"failure": decisions.failure}
    marks = {"partial": joined.samples.height < record.protocol.samples, **record.marks}
    if marked := " ".join(mark for mark, applies in marks.items() if applies):
        columns["marks"] = pl.repeat(marked, len(raw), eager=True)
    return pl.DataFrame(columns)
