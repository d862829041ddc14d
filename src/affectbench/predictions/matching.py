"""Giving each row of a predictions file its test sample."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache

import polars as pl

from affectbench.core.errors import (
    IncompleteError,
    TableError,
    counted,
    did_you_mean,
    some,
)
from affectbench.core.folds import Fold
from affectbench.core.ids import IdIndex, subject_key
from affectbench.core.notices import Notice
from affectbench.core.records import Record
from affectbench.datasets.folders import SPLIT_WORDS
from affectbench.datasets.gold import gold_frame
from affectbench.datasets.manifest import identifiers
from affectbench.datasets.roles import split_names
from affectbench.datasets.subjects import names_people, refuse_alike
from affectbench.kinds.columns import is_number
from affectbench.predictions.file import ROLES, PredictionsFile
from affectbench.predictions.frames import with_frame_ids
from affectbench.predictions.tools import PASSING
from affectbench.store.run_folder import METADATA_PREFIX
from affectbench.tables.candidates import choose

_ROUNDING = 0.0051


@dataclass(frozen=True)
class Matched:
    """The file's rows that belong to the test set, their ids, and the test set itself."""

    file: PredictionsFile
    ids: pl.Series
    samples: pl.DataFrame
    notices: list[Notice]
    own_folds: bool = False

    @property
    def truth(self) -> pl.DataFrame:
        """The sample of each of the file's rows."""
        return self.ids.to_frame("id").join(self.samples, "id", "left", maintain_order="left")


def sample_table(folds: Sequence[Fold]) -> pl.DataFrame:
    """The test samples, as a run folder stores them."""
    records = [record for fold in folds for record in fold.test]
    columns = {
        "id": [record.id for record in records],
        "fold": [fold.name for fold in folds for _ in fold.test],
        "group": [record.group for record in records],
    }
    places = pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
    return with_metadata(places.hstack(gold_frame([record.target for record in records])), records)


def with_metadata(samples: pl.DataFrame, records: Sequence[Record]) -> pl.DataFrame:
    """The table with the groups and metadata of `records`, which are in its order."""
    columns = {"group": [record.group for record in records]}
    for name in dict.fromkeys(name for record in records for name in record.metadata):
        columns[METADATA_PREFIX + name] = [record.metadata.get(name) for record in records]
    return samples.with_columns(pl.Series(k, values, pl.String) for k, values in columns.items())


def match_own_gold(file: PredictionsFile, classes: tuple[str, ...] | None) -> Matched:
    """The file is its own test set. `classes` is None where the gold names them."""
    table, columns = file.table, file.columns
    ids = table.filled(columns["id"])
    _refuse_repeats(file, ids)
    gold = file.gold(classes).read()
    table.refuse(
        ids.str.contains(r"(?i)^(?:total|sum|mean|average):?$"),
        lambda row: f"'{ids[row]}' looks like a row of totals, and not a sample. Remove it.",
    )
    rows = (
        pl.DataFrame({"id": ids})
        .with_columns(
            fold=_names(file, "fold") if "fold" in columns else pl.lit("test"),
            group=_names(file, "group") if "group" in columns else pl.lit(None, pl.String),
        )
        .hstack(gold)
    )
    if "seed" in columns:
        differs = pl.struct("fold", "group", *gold.columns).is_first_distinct().over("id")
        table.refuse(
            rows.select(differs & ~pl.col("id").is_first_distinct()).to_series(),
            lambda index: (
                f"'{ids[index]}' has another gold, group or fold than under an earlier seed. "
                "Seeds must share one test set: score different splits apart."
            ),
        )
    return Matched(file, ids, rows.filter(ids.is_first_distinct()), [])


def _names(file: PredictionsFile, role: str) -> pl.Series:
    """Each row's group or fold."""
    names = identifiers(file.table, file.columns[role])
    refuse_alike(role, names.unique(), file.table.path)
    return names.alias(role)


def _splits_of(file: PredictionsFile) -> pl.Series | None:
    """Each row's split, unless the column holds something else, such as the numbers of folds."""
    if "split" not in file.columns:
        return None
    names = file.table.text(file.columns["split"]).str.to_lowercase()
    is_found = "split" in file.named or file.columns["split"] != "split"
    if not is_found and not names.is_in(list(SPLIT_WORDS)).any():
        return None
    return split_names(file.table, file.columns["split"])


def rows_of_split(
    file: PredictionsFile, tested: Sequence[str]
) -> tuple[PredictionsFile, list[Notice]]:
    """The rows of the first split in `tested` that a file with its own gold has."""
    names = _splits_of(file)
    if names is None:
        columns = {role: key for role, key in file.columns.items() if role != "split"}
        return replace(file, columns=columns), []
    split = next((name for name in tested if name in names), None)
    if split is None:
        remedy = "Drop --on validation" if "test" not in tested else "--split all scores every row"
        raise TableError(f"{file.table.path} has no {tested[0]} rows. {remedy}.")
    others = counted(int((names != split).sum()), "row")
    message = (
        f"Scored the {split} rows of {file.table.path.name}, and set aside {others} of other "
        "splits. --split all scores every row."
    )
    if split != tested[0]:
        notices = [Notice("split-differs", f"The file has no {tested[0]} rows. {message}")]
    else:
        notices = [Notice("rows-outside-test", message, "note")] if names.n_unique() > 1 else []
    return file.keep(names == split), notices


def match_data(
    file: PredictionsFile,
    folds: Sequence[Fold],
    records: Sequence[Record],
    *,
    free_folds: bool = False,
) -> Matched:
    """Match to the data set's test samples. Rows for its other samples are set aside.

    With `free_folds`, nobody has fixed the folds, so the file's own folds and split count.
    """
    samples = sample_table(folds)
    tested, index = set(samples["id"]), IdIndex(records)
    groups = cache(lambda: {record.id: subject_key(record.group) for record in records})

    def find(both: str) -> str:
        """A clip's name may be unique only within its subject."""
        subject, _, written = both.rpartition("\0")
        if len(found := index.find(written)) > 1 and subject:
            found = [one for one in found if groups()[one] == subject_key(subject)] or found
        candidates = [sample_id for sample_id in found if sample_id in tested] or found[:1]
        if len(candidates) > 1:
            raise ValueError(
                f"the id '{written}' fits {some(candidates, 3)}. Add its folder or subject, or "
                "name another column with --column id=HEADER."
            )
        if not candidates:
            examples = samples["id"].head(2000)
            raise ValueError(
                f"the id '{written}' is not in the data set.{did_you_mean(written, examples)} Its "
                f"ids look like '{examples[0]}', and `affectbench export` lists them."
            )
        return candidates[0]

    notices: list[Notice] = []
    if file.tool and "id" not in file.named and file.table.has("frame"):
        file, notices = with_frame_ids(file, records, index)
    file = _with_id_column(file, index)
    written = file.text("group").fill_null("") + "\0" + file.table.filled(file.columns["id"])
    ids = file.table.convert(written, find)
    wanted = ids.is_in(samples["id"].implode())
    if unused := int((~wanted).sum()):
        message = f"Set aside {counted(unused, 'row')} for samples outside this test set."
        notices.append(Notice("rows-outside-test", message, "note"))
    if not wanted.any():
        raise TableError(
            f"{file.table.path} has no row for a test sample, such as '{samples['id'][0]}'. "
            "Check the benchmark; `affectbench export` lists its test samples. For validation "
            "samples, add --on validation."
        )
    file, ids = file.keep(wanted), ids.filter(wanted)
    if free_folds:
        every, (file, set_aside) = ids, rows_of_split(file, ("test", "validation"))
        written = file.text("group").fill_null("") + "\0" + file.text("id")
        ids, notices = file.table.convert(written, find), notices + set_aside
        samples = samples.filter(~pl.col("id").is_in(list(set(every) - set(ids))))
    _refuse_repeats(file, ids)
    truth = ids.to_frame("id").join(samples, on="id", how="left", maintain_order="left")
    marked = _splits_of(file)
    if marked is not None and (trained := int((marked == "train").sum())):
        message = (
            f"{file.table.path} marks {counted(trained, 'row')} as training samples that are test "
            "samples here. They are scored, though the model may have trained on them."
        )
        notices.append(Notice("split-differs", message))
    added = []
    if not names_people(records) and "group" in (file := file.with_roles("group")).columns:
        samples = samples.drop("group")
        added.append(_names(file, "group"))
    other_folds = _has_other_folds(file, truth)
    if other_folds and free_folds:
        samples = samples.drop("fold")
        added.append(_names(file, "fold"))
    elif other_folds:
        message = (
            f"The folds in {file.table.path} are not the benchmark's, so the model may have "
            "trained on other samples than this protocol allows."
        )
        notices.append(Notice("split-differs", message))
    extra = pl.DataFrame([ids.alias("id"), *added]).unique("id", keep="first")
    samples = samples.join(extra, on="id", how="left")
    ordered = samples.select("id", "fold", "group", pl.exclude("id", "fold", "group"))
    return Matched(file, ids, ordered, notices, other_folds and free_folds)


def _with_id_column(file: PredictionsFile, index: IdIndex) -> PredictionsFile:
    """An `id` that merely numbers the rows can fit numbered files by accident."""
    table = file.table
    if "id" in file.columns and ("id" in file.named or file.tool):
        return file

    def names_samples(key: str) -> bool:
        cells, is_usual = file.first_cells(key), key in ROLES["id"]
        if not is_usual and all(map(is_number, cells)):
            return False  # Any numbers might fit.
        distinct = is_usual or "seed" in file.columns or 2 * len(set(cells)) > len(cells)
        return distinct and 2 * sum(bool(index.find(cell)) for cell in cells) > len(cells)

    def same(one: str, other: str) -> bool:
        pairs = zip(table.text(one), table.text(other), strict=True)
        found = ((set(index.find(a or "")), index.find(b or "")) for a, b in pairs)
        return not any(a and b and a.isdisjoint(b) for a, b in found)

    own = [file.columns["id"]] if "id" in file.columns else []
    others = list(filter(names_samples, file.free))
    keys = [*filter(names_samples, own), *others] if others else own
    flag = " or ".join(f"--column id={table.headers[key]}" for key in keys)
    if not (key := choose(keys, where=table.path, role="the id", flag=flag, same=same)):
        raise table.lacks("id", "that names each sample")
    return replace(file, columns={**file.columns, "id": key})


def without_failed_requests(matched: Matched) -> Matched:
    """A request that failed, or that a batch lacks, has no answer yet. It is no wrong one."""
    file, missing = matched.file, pl.Series([], dtype=pl.String)
    failed = pl.repeat(False, len(file.table), eager=True)
    if PASSING in file.table.headers:
        failed = file.table.text(PASSING).eq_missing("True")
    if file.tool and file.tool.omits_failures:
        missing = matched.samples.join(matched.ids.to_frame("id"), "id", "anti")["id"]
    lacking = pl.concat([matched.ids.filter(failed), missing])
    if len(lacking) and (failed.all() or not file.scoring.partial):
        raise IncompleteError(
            f"In {file.table.path}, {counted(len(lacking), 'request')} failed or got no reply: "
            f"{some(lacking, 3)}. Send those again and add the replies to the file, or score the "
            "rest with --partial."
        )
    return replace(matched, file=file.keep(~failed), ids=matched.ids.filter(~failed))


def refuse_missing(matched: Matched, excused: Collection[str] = ()) -> None:
    expected = matched.samples.filter(~pl.col("id").is_in(list(excused)))
    rows = pl.DataFrame({"id": matched.ids, "seed": matched.file.seeds()})
    for (seed,), present in rows.group_by("seed", maintain_order=True):
        missing = expected.join(present, on="id", how="anti")["id"]
        if len(missing):
            under = f" under seed {seed}" if "seed" in matched.file.columns else ""
            raise TableError(
                f"{matched.file.table.path} has no row{under} for {len(missing):,} of the "
                f"{matched.samples.height:,} test samples: {some(missing, 3)}. Add them (an empty "
                "prediction counts as wrong), or ask for a marked partial result with --partial."
            )


def _refuse_repeats(file: PredictionsFile, ids: pl.Series) -> None:
    keys = ids + ", seed " + file.seeds().cast(pl.String) if "seed" in file.columns else ids
    file.table.refuse_repeats(keys, "id", "Keep one row per sample, or add a 'seed' column.")


def with_file_metadata(matched: Matched) -> pl.DataFrame:
    """The samples, with the file's unused columns as further metadata."""
    file, samples = matched.file, matched.samples
    # A group or fold that was found under another header stays what --by looks for.
    found = {role for role in ("group", "fold") if file.columns.get(role) not in ROLES[role]}
    used = {key for role, key in file.columns.items() if role not in {"split", *found}}
    used |= {*file.scores.columns.values(), *file.further_columns}
    used |= {key for key in file.table.headers if METADATA_PREFIX + key in samples}
    others = file.table.others(used).items()
    added = [pl.Series(METADATA_PREFIX + key, cells, pl.String) for key, cells in others]
    extra = pl.DataFrame([matched.ids.alias("id"), *added]).unique("id", keep="first")
    return samples.join(extra, on="id", how="left", maintain_order="left")


def refuse_other_gold(file: PredictionsFile, truth: pl.DataFrame, classes: tuple[str, ...]) -> None:
    """A gold that is not the data's shows that the ids, or the data, are not those meant."""
    roles = (role for kind in file.gold().required for role in kind.file_gold_roles)
    if not (stated := next((role for role in roles if role in file.columns), None)):
        return
    given = file.text(stated).is_not_null()
    gold = file.keep(given).gold(classes).read()
    shared = [c for c in gold if c.name in truth.columns and c.name != "unknown_aus"]
    differs = (_differs(own, truth[own.name].filter(given)).fill_null(False) for own in shared)
    file.table.keep(given).refuse(
        pl.select(pl.any_horizontal(differs)).to_series(),
        lambda row: (
            f"its gold is not that of {truth['id'].filter(given)[row]} in the data. Check the ids "
            f"and the data's edition. To go by the data's gold, give --column {stated}=none."
        ),
    )


def _differs(first: pl.Series, second: pl.Series) -> pl.Series:
    """Numbers may have been rounded on their way into the file."""
    return (first - second).abs() > _ROUNDING if first.dtype.is_float() else first.ne(second)


def _has_other_folds(file: PredictionsFile, truth: pl.DataFrame) -> bool:
    """Whether the file divides the samples otherwise. The folds' names don't matter."""
    if "fold" not in file.columns:
        return False
    own = file.table.names(file.columns["fold"]).alias("own")
    pairs = pl.DataFrame([own, truth["fold"]]).unique()
    return pairs.height > min(pairs["own"].n_unique(), pairs["fold"].n_unique())
