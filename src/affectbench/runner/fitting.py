"""A fit job: give the model its four sets and a context, and keep what it learned."""

import random
import shutil
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import polars as pl

from affectbench.core import registry
from affectbench.core.errors import (
    ChangedError,
    IncompleteError,
    ModelError,
    SampleError,
    counted,
    some,
)
from affectbench.core.folds import Fold, with_validation
from affectbench.core.hashing import digest_file, fingerprint
from affectbench.core.model import FitContext, Predict
from affectbench.core.names import storable
from affectbench.core.notices import Notice
from affectbench.core.options import ScoringOptions
from affectbench.core.parallel import (
    BATCH_BYTES,
    SMALL_INPUT_BYTES,
    batches,
    batches_within,
    loading_on,
    map_ahead,
)
from affectbench.core.progress import progress
from affectbench.core.records import Record
from affectbench.core.samples import Sample
from affectbench.core.secrets import hidden, holds_secret, secret_names, without_secrets
from affectbench.datasets.gold import gold_frame
from affectbench.metrics.catalog import find_metric
from affectbench.models.loading import restore
from affectbench.models.model_file import TRAINED, ModelFile, write_model_file
from affectbench.models.user_code import reporting
from affectbench.runner.label_noise import with_noise
from affectbench.runner.plan import FitJob, Plan, shuffled
from affectbench.runner.predicting import (
    RESUME_HINT,
    Answered,
    output_reader,
    over_frames,
    prepared,
)
from affectbench.runner.seen import seen_file
from affectbench.scoring.answers import decide_answers
from affectbench.store.files import read_json, write_json
from affectbench.store.journal import predictions_frame
from affectbench.store.record import Trial, own_name
from affectbench.store.run_folder import RunFolder

SEEN_FILE = "model.seen"
# An undefined score loses to every real one. JSON has no infinity.
_UNDEFINED = float(np.finfo(np.float32).min)


def fitted_model(plan: Plan, job: FitJob, folder: Path) -> Any:
    """The saved model of a finished job; else a fresh one, trained."""
    _seed_libraries(job.seed)  # A constructor draws the first weights.
    model, saved, keeps = plan.model.create_for(job.seed), folder / "model", plan.model.can_save
    with reporting(f"Training {plan.model.name}", IncompleteError, f"{RESUME_HINT}."):
        if keeps and (folder / "fit.json").exists():
            summary = read_json(folder / "fit.json")
            if summary["fingerprint"] != saved_digest(saved):
                raise ChangedError(f"{saved} was changed after training. Choose another --out.")
            return restore(model, saved, summary["classes"])
        started = time.monotonic()
        warned: list[Notice] = []
        with loading_on(plan.workers):
            summary = _fit(plan, job, model, folder, warned)
        output_reader(plan, model)  # Refuses classes that could never be scored.
        summary["classes"] = list(plan.model.info_of(model).classes or plan.stored_classes)
        if keeps:
            saved.mkdir(exist_ok=True)
            model.save(saved)
            _refuse_saved_secrets(plan, saved)
            _describe(plan, job.fold, model, saved, warned)
    summary |= {"fingerprint": saved_digest(saved), "seconds": round(time.monotonic() - started, 1)}
    write_json(folder / "fit.json", summary)
    for checkpoint in folder.glob("checkpoint.*") if keeps else ():
        (shutil.rmtree if checkpoint.is_dir() else Path.unlink)(checkpoint)
    return model


def _refuse_saved_secrets(plan: Plan, saved: Path) -> None:
    """A model that pickles itself takes its settings along."""
    names = secret_names({**plan.model.object_settings, **plan.model.given_settings})
    for file in filter(Path.is_file, [*saved.rglob("*")] if names else ()):
        if holds_secret(file.read_bytes()):
            shutil.rmtree(saved)
            raise ModelError(
                f"{plan.model.name}'s save() wrote its {names[0]} to {file.name}, so that was not "
                "kept. Leave the credential out of what it saves."
            )


def best_trial(plan: Plan, fit: FitJob, folder: RunFolder) -> tuple[Plan, FitJob]:
    """The tuned setting with the best validation score, and of equal ones the first.

    Each fold and seed chooses apart, since one fold's validation subjects are another's test.
    """
    trials = plan.trials(fit)
    if len(trials) == 1:
        return trials[0]
    scores = [read_json(folder.job_folder(job.name) / "fit.json")["score"] for _, job in trials]
    if None in scores:
        raise ModelError(f"Fold {fit.fold.name} has no validation data to --tune on. Drop --tune.")
    return trials[scores.index(max(scores))]


def all_trials(plan: Plan, folder: RunFolder) -> tuple[Trial, ...]:
    fits = {job.fit.name: job.fit for job in plan.jobs.values() if job.fit and plan.options.tune}
    found = []
    for fit in fits.values():
        best = best_trial(plan, fit, folder)[1]
        for own, job in plan.trials(fit):
            stored = read_json(folder.job_folder(job.name) / "fit.json")["score"]
            score = None if stored == _UNDEFINED else stored * _direction(plan)
            settings = hidden({key: own.model.given_settings[key] for key in plan.options.tune})
            found.append(Trial(fit.fold.name, fit.seed, settings, score, job.name == best.name))
    return tuple(found)


def fit_notices(plan: Plan, folder: RunFolder, trials: Sequence[Trial]) -> list[Notice]:
    files = filter(Path.exists, (folder.job_folder(name) / "fit.json" for name in plan.fits))
    notices = [Notice(**notice) for file in files for notice in read_json(file)["notices"]]
    chosen = Counter(trial.name for trial in trials if trial.chosen)
    listed = "; ".join(f"{text} in {counted(count, 'fit')}" for text, count in chosen.most_common())
    return notices + [Notice("tuned", f"Tuning chose {listed}.", "note")] * bool(trials)


def saved_digest(saved: Path) -> str:
    files = (file for file in sorted(saved.rglob("*")) if file.is_file() and file.suffix != ".toml")
    return fingerprint([digest_file(file) for file in files if not file.name.startswith(".")])


def _fit(plan: Plan, job: FitJob, model: Any, folder: Path, warned: list[Notice]) -> dict[str, Any]:
    """`warned` gathers the model's own warnings, which stay with its weights."""
    fold, loader = job.fold, SampleLoader(plan, job.seed)
    if plan.selection == "validation":
        # Seeded by the split, not by the training seed: all seeds select on the same samples.
        fold = with_validation(fold, plan.validation_share, plan.task.options.split_seed)
    if rate := plan.label_noise:  # Only now, so that the validation labels stay true.
        fold = replace(fold, train=with_noise(fold.train, plan.task.classes, rate, job.seed))
    train = loader.samples(fold.train, labelled=True)
    if not train:
        raise ModelError(
            f"No training sample of fold {fold.name} is usable: {some(loader.failed)}. One "
            f"cause: {loader.cause}. Check the files, or for missed faces --detect."
        )
    validation = loader.samples(fold.validation, labelled=True)
    adapt = loader.samples(fold.adapt if plan.adapts else (), labelled=False)
    notices = list(_fit_warnings(plan, job, train, validation, loader.failed))
    if plan.selection == "oracle":
        judged, samples = fold.test, cache(lambda: loader.samples(fold.test, labelled=False))
    else:
        judged = fold.validation if plan.selection == "validation" and validation else ()
        # Labelled samples are stills for a model of stills, and it is scored on whole clips.
        whole = partial(SampleLoader(plan, job.seed).samples, judged, labelled=False)
        samples = cache(whole if plan.averages_frames else lambda: validation)
    context = FitContext(
        classes=plan.task.outputs,
        answer_kinds=plan.task.kinds,
        input=plan.task.benchmark.input,
        seed=job.seed,
        folder=folder,
        score=lambda predict: _score(plan, model, predict, judged, samples) if judged else None,
        record_history=lambda rows: write_json(folder / "history.json", hidden(list(rows))),
        warn=lambda code, message: warned.append(Notice(code, message)),
    )
    _seed_libraries(job.seed)
    model.fit(list(train.values()), list(validation.values()), list(adapt.values()), context)
    notices += [*warned, *_skipped_steps(folder / "history.json")]
    return {
        "fold": fold.name,
        "train": len(train),
        "validation": len(validation),
        "score": context.score(quantised(plan, model, fold).predict) if plan.options.tune else None,
        "notices": hidden([asdict(notice) for notice in notices]),
    }


def _fit_warnings(
    plan: Plan,
    job: FitJob,
    train: dict[str, Sample],
    validation: dict[str, Sample],
    failed: list[str],
) -> list[Notice]:
    notices = []
    if failed:
        message = (
            f"Training went without {counted(len(failed), 'unusable sample')}: {some(failed, 3)}."
        )
        notices.append(Notice("unusable-in-training", message))
    if unseen := set(plan.task.classes) - {sample.label for sample in train.values()}:
        message = f"Fold {job.fold.name} has no training sample of {some(sorted(unseen))}."
        notices.append(Notice("fold-lacks-class", message))
    if plan.selection == "validation" and not validation:
        message = (
            "There was too little data to set any aside for validation: the last epoch counts."
        )
        notices.append(Notice("no-validation", message, "note"))
    return notices


def _skipped_steps(history: Path) -> list[Notice]:
    rows = read_json(history) if history.exists() else ()
    kept = (row for row in rows if isinstance(row, dict) and row.get("selected"))
    if (share := max((row.get("skipped_steps", 0) for row in kept), default=0)) < 0.25:
        return []
    message = (
        f"In fp16, {share:.0%} of the training steps up to the kept epoch overflowed and were "
        "skipped. Train for longer, or use --set training_precision=fp32."
    )
    return [Notice("hardly-trained", message)]


def _score(
    plan: Plan,
    model: Any,
    predict: Predict,
    records: Sequence[Record],
    samples: Callable[[], dict[str, Sample]],
) -> float:
    reader, loaded = output_reader(plan, model), samples()
    answered: Answered = []
    info = plan.model.info_of(model)
    if plan.averages_frames:
        averaging, info = over_frames(predict, info, reader)
        predict = averaging.predict
    work = [*batches_within(loaded, plan.batch_size, lambda i: loaded[i].nbytes, BATCH_BYTES)]
    ahead = map_ahead(lambda ids: prepared(info, [loaded[i] for i in ids]), work, plan.workers)
    with closing(ahead):
        for ids, batch in zip(work, ahead, strict=True):
            answered += zip(ids, reader.read(predict(batch), ids), strict=True)
    gold = gold_frame([r.target for r in records]).with_columns(
        id=pl.Series([r.id for r in records])
    )
    rows = gold.join(predictions_frame(0, answered), on="id", how="left")
    outcomes = decide_answers(
        rows, plan.task.kinds, plan.model_record(), ScoringOptions()
    ).by_kind.values()
    metric = find_metric(plan.task.benchmark.headline)
    value = metric.value(next(filter(metric.applies, outcomes))) * _direction(plan)
    return _UNDEFINED if np.isnan(value) else float(value)


def _direction(plan: Plan) -> int:
    """A fit's score is turned so that higher is better."""
    return 1 if find_metric(plan.task.benchmark.headline).higher_is_better else -1


def _seed_libraries(seed: int) -> None:
    """For users' code that draws from the global generators."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)


def _training_data(plan: Plan) -> str:
    """As a table names it."""
    benchmark = plan.task.benchmark
    return " + ".join(
        own_name(one.location) if benchmark.own_data else registry.load("datasets", one.name).title
        for one in plan.task.datasets
        if one.name in benchmark.training_only or not benchmark.training_only
    )


def _describe(plan: Plan, fold: Fold, model: Any, saved: Path, warned: Sequence[Notice]) -> None:
    """The model file with which `run` and `predict` use the trained model elsewhere."""
    if plan.model.spec is None or len(plan.stored_classes) < 2:
        return
    oracle = plan.selection == "oracle"
    names = plan.task.train_splits + (plan.task.test_splits if oracle else ())
    shown = [*fold.train, *fold.validation, *(fold.test if oracle else ())]
    (saved / SEEN_FILE).write_bytes(seen_file(plan.model.seen, shown))
    given = plan.model.given_settings
    described = ModelFile(
        kind=TRAINED,
        path=Path(),
        name=storable(plan.model.name),
        training_data=storable(_training_data(plan)),
        model=plan.model.spec,
        classes=tuple(plan.model.info_of(model).classes or plan.stored_classes),
        trained_on=tuple(dict.fromkeys(plan.model.trained_on + names)),
        seen=Path(SEEN_FILE),
        files=plan.model.watch.files() or None,
        face=plan.trained_crop,
        label_noise=plan.label_noise or None,
        prompt=storable(plan.prompt.name) if plan.prompt else None,
        warnings={notice.code: without_secrets(storable(notice.message)) for notice in warned}
        or None,
        # The file is passed on, and to other machines. TOML has no null.
        settings={
            key: value
            for key, value in given.items()
            if key not in ("device", *secret_names(given)) and value is not None
        },
    )
    write_model_file(saved / "model.toml", described)


_DECODED_BYTES_KEPT = 2**30
_CHUNK = 8


class SampleLoader:
    """Sets broken samples aside, and keeps decoded ones in memory while they fit."""

    def __init__(self, plan: Plan, seed: int) -> None:
        self._plan, self._seed, self._room = plan, seed, _DECODED_BYTES_KEPT
        self._lock = Lock()
        self.failed: list[str] = []
        self.cause = ""  # Why the last of them failed.

    def samples(self, records: Sequence[Record], *, labelled: bool) -> dict[str, Sample]:
        def load(chunk: Sequence[Record]) -> list[tuple[str, Sample | None]]:
            return [(record.id, self._loaded(record, labelled)) for record in chunk]

        ordered = shuffled(records)
        found = dict(load(ordered[:1]))
        small = any(sample and sample.nbytes < SMALL_INPUT_BYTES for sample in found.values())
        chunks = map_ahead(load, batches(ordered[1:], _CHUNK), 1 if small else self._plan.workers)
        with progress("Reading", len(ordered), len(found)) as advance, closing(chunks):
            for chunk in chunks:
                found.update(chunk)
                advance(len(chunk))
        self.failed += [name for name, sample in found.items() if sample is None]
        return {name: sample for name, sample in found.items() if sample}

    def _loaded(self, record: Record, labelled: bool) -> Sample | None:
        sample = self._plan.sample(record, self._seed, labelled=labelled)
        try:
            size = sample.load(keep=self._room > 0)
        except SampleError as error:
            self.cause = str(error)
            return None
        with self._lock:
            self._room -= size
        return sample


QUANTISATION_SAMPLES = 256


def quantisation_records(plan: Plan) -> list[Record]:
    """A ready model serves all folds, so it gets only samples that none of them tests."""
    if not plan.model.info.needs_calibration or plan.trains:
        return []
    tested = {record.id for record in plan.task.test}
    spare = [record for record in plan.task.folds[0].train if record.id not in tested]
    return shuffled(spare)[:QUANTISATION_SAMPLES]


def quantised(plan: Plan, model: Any, fold: Fold | None) -> Any:
    """The model, with its value ranges set. `fold` is the one that it was trained on, if any."""
    if not plan.model.info_of(model).needs_calibration:
        return model
    records = shuffled(fold.train)[:QUANTISATION_SAMPLES] if fold else quantisation_records(plan)
    if samples := SampleLoader(plan, 0).samples(records, labelled=False):
        model.calibrate(list(samples.values()))
    return model
