"""`pack`: a run without its pictures, weights, paths and credentials, in one file."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

import polars as pl

from affectbench.api.comparing import Run, folder_of
from affectbench.core.errors import ChangedError, OptionError
from affectbench.core.hashing import sha256_of
from affectbench.core.plain import WithJson, with_texts
from affectbench.core.secrets import without_places
from affectbench.datasets.gold import gold_columns
from affectbench.scoring.evaluate import evaluate
from affectbench.scoring.joined import join_run
from affectbench.scoring.result import Result, unlike_figures
from affectbench.store import packs
from affectbench.store.outputs import Outputs, inputs_of
from affectbench.store.record import RunRecord, own_name
from affectbench.store.run_folder import (
    CLIP_COLUMN,
    METADATA_PREFIX,
    RunFolder,
    StoredRun,
    stored_form,
)
from affectbench.tables.table import column_key

FILE_OPTIONS = ("metadata", "fold_file", "image_root", "subsets")
# A path, perhaps after `data=` or `hf:`. An address and a hub's `hf:owner/model` are none.
_PATH = re.compile(
    r"(?:[\w.-]+=)?(?:[a-z-]{2,}:(?=[/.~]))?(?P<folder>(?!//)(?:[A-Za-z]:)?[^:=\n]*[/\\])[^/\\]+/?"
)


@dataclass(frozen=True)
class Pack(WithJson):
    """What `pack` wrote. A paper can quote its `sha256`, which `verify` prints too."""

    file: Path
    size: int
    sha256: str
    result: Result


def pack(run: Run, out: str | Path, *, overwrite: bool = False) -> Pack:
    """Write a run's protocol, answers, gold, scores and versions to a .zip file, for `verify`.

    The gold is the data set's labels, which may have terms of their own. Of the samples' metadata,
    only what the scores use goes with it.
    """
    file, folder = Path(out), RunFolder(folder_of(run))
    if file.suffix.lower() != packs.SUFFIX:
        raise OptionError(f"A pack is a zip file. Give --out {file}{packs.SUFFIX}.")
    stored = folder.read()
    outputs = Outputs("pack", overwrite, [folder.path, *inputs_of(stored.record, file)])
    outputs.check(file)
    whole = evaluate(join_run(stored)).to_json()
    for figure in unlike_figures({"metrics": (folder.scores() or {}).get("metrics", {})}, whole):
        if ".interval" not in figure:  # Their methods may have been bettered since.
            raise ChangedError(
                f"{folder.path} has scores that its answers don't give: {figure}. If nothing was "
                "edited, score the folder again with itself as --out."
            )
    cleaned = _passed_on(stored)
    result = evaluate(join_run(cleaned))
    with TemporaryDirectory() as scratch, outputs.writing(file) as zipped:
        (copy := RunFolder(Path(scratch))).write_whole(cleaned)
        copy.write_stored_form(
            stored_form(copy.read_record()) | {"versions": stored.record.versions}
        )
        copy.write_scores(result.to_json())
        packs.write(copy.path, zipped)
    return Pack(file, file.stat().st_size, sha256_of(file), result)


def shared_folder(names: pl.Series) -> str:
    """The folder in which all those lie that are absolute paths."""
    paths = names.filter(names.str.contains(r"^(/|[A-Za-z]:[/\\])")).to_list()
    return re.sub(r"[^/\\]*$", "", os.path.commonprefix(paths))  # noqa: RUF071


def _passed_on(run: StoredRun) -> StoredRun:
    slices = (re.split("[+:]", by) + by.split("+") + [by] for by in run.record.scoring.by or ())
    used = {CLIP_COLUMN, *(METADATA_PREFIX + column_key(w) for words in slices for w in words)}
    gold = gold_columns(run.samples)
    samples = run.samples.select(
        column if column.name in gold else column.str.strip_prefix(shared_folder(column))
        for column in run.samples
        if column.name in used or not column.name.startswith(METADATA_PREFIX)
    )
    root = shared_folder(run.samples["id"])
    ids, clean = pl.col("id").str.strip_prefix(root), _cleaner(run.record, root)
    details = {text: clean(text) for text in run.predictions["detail"].drop_nulls().unique()}
    predictions = run.predictions.filter(pl.col("seed").is_in(run.record.model.seeds))
    predictions = predictions.with_columns(ids, pl.col("detail").replace(details))
    verdicts = None if run.verdicts is None else run.verdicts.with_columns(ids)
    record = _record(run.record, clean)
    leaks = record.leaks and {name.removeprefix(root): "" for name in record.leaks}
    return StoredRun(replace(record, leaks=leaks), samples, predictions, None, verdicts)


def _file_name(word: str) -> str:
    found = _PATH.fullmatch(word)
    return word[: found.start("folder")] + word[found.end("folder") :] if found else word


def _path_words(record: RunRecord) -> list[bool]:
    """Which words of its command may be paths: not its benchmark, a name or a pattern."""
    flags = ("run", "score", "--name", "--subjects", "--column")
    return [False, *(last not in flags for last, _ in pairwise(record.command))]


def _cleaner(record: RunRecord, root: str) -> Callable[[str], str]:
    """For sentences, which name files as the command did."""
    words = (w for w, may in zip(record.command, _path_words(record), strict=True) if may)
    given = {found["folder"] for found in map(_PATH.fullmatch, words) if found} | {root}
    folders = sorted(map(re.escape, given - {"", "/"}), key=len, reverse=True)
    typed = re.compile(rf"(?<![\w./-])(?:{'|'.join(folders)})")
    return lambda text: without_places(typed.sub("", text), record.data.folders)


def _record(record: RunRecord, clean: Callable[[str], str]) -> RunRecord:
    def named(text: str) -> str:
        is_sentence = " " in text and not (Path(text).is_absolute() or PureWindowsPath(text).drive)
        return clean(text if is_sentence else _file_name(text))

    data, model = record.data, record.model
    files = {key: with_texts(data.options.get(key), _file_name) for key in FILE_OPTIONS}
    places = {name: own_name(location) for name, location in data.locations.items()}
    words = zip(record.command, _path_words(record), strict=True)
    return replace(
        record,
        protocol=replace(record.protocol, split=clean(record.protocol.split)),
        data=replace(data, locations=places, options=data.options and data.options | files),
        model=replace(
            model,
            name=named(model.name) if ":" in model.name else clean(model.name),
            settings=with_texts(model.settings, named),
            choices=with_texts(model.choices, clean),
        ),
        command=tuple(without_places(_file_name(word)) if may else word for word, may in words),
        notices=tuple(with_texts(one, clean, "message") for one in record.notices),
        trials=tuple(with_texts(trial, named, "settings") for trial in record.trials),
        devices=with_texts(record.devices, clean),
    )
