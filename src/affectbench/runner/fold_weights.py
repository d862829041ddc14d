"""Published weights, a file per fold: `{fold}` in a setting stands for the fold's name."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from affectbench.benchmarks.task import Task
from affectbench.core.errors import InputError, ModelError, some
from affectbench.core.hashing import digest_file
from affectbench.core.options import VALIDATION, ModelOptions
from affectbench.models.loading import LoadedModel, load_part
from affectbench.models.model_file import TRAINED
from affectbench.runner.plan import will_train

FOLD = "{fold}"


def patterns_in(settings: Mapping[str, Any]) -> dict[str, str]:
    return {key: str(value) for key, value in settings.items() if FOLD in str(value)}


def _digests(places: Iterable[Path]) -> list[str]:
    return [digest_file(f) for p in places for f in (p, *sorted(p.rglob("*"))) if f.is_file()]


def _fold_files(patterns: Mapping[str, str], task: Task) -> dict[str, dict[str, str]]:
    """Each fold's settings. Where sets are joined, a subject's file needn't name its set."""
    if task.options.on == VALIDATION:
        raise ModelError(f"Weights for each {FOLD} know its training data. Drop --on validation.")
    names = {fold.name: fold.name.rpartition("/")[2] for fold in task.folds}
    if len(set(names.values())) < len(names):
        names = {name: name for name in names}
    files = {
        fold: {k: Path(p.replace(FOLD, name)).expanduser() for k, p in patterns.items()}
        for fold, name in names.items()
    }
    if absent := [str(f) for own in files.values() for f in own.values() if not f.exists()]:
        raise ModelError(
            f"{FOLD} stands for each of {some([*names.values()])}, and these files don't exist: "
            f"{some(absent, 3)}. Correct --set {min(patterns)}, or rename the files."
        )
    return {fold: {k: str(f.absolute()) for k, f in own.items()} for fold, own in files.items()}


def _refuse_twins(files: Mapping[str, Mapping[str, str]]) -> None:
    """Two ONNX graphs can be equal, with their weights in further files of their own folders."""
    seen: dict[tuple[str, ...], list[Path]] = {}
    for own in ([*map(Path, settings.values())] for settings in files.values()):
        twin = seen.setdefault(tuple(_digests(own)), own)
        folders = {tuple(place.parent for place in side) for side in (twin, own)}
        if twin != own and (len(folders) == 1 or len({tuple(_digests(f)) for f in folders}) == 1):
            raise ModelError(
                f"{twin[0]} and {own[0]} hold the same weights, which have then trained on the "
                "test samples of one of these folds. Put each fold's own file there."
            )


def _saved_by_a_run(model: object) -> InputError:
    return ModelError(
        f"{model} was saved by a run, and --set weights with {FOLD} is for weights from elsewhere. "
        "To score all its folds again, repeat that run's command, or `score` its folder. To use "
        "one fold's model, give its model.toml to --model, without --set weights."
    )


def loaded_for_folds(
    load: Callable[[Mapping[str, str]], list[LoadedModel]],
    model: Any,
    options: ModelOptions,
    task: Task,
) -> LoadedModel:
    """With the first fold's weights. The others are loaded one at a time, when needed."""
    files = _fold_files(patterns_in(options.settings), task)
    first_files = next(iter(files.values()))
    try:
        first = load(first_files)[0]
    except InputError:
        for place in map(Path, first_files.values()):
            if any((folder / "fit.json").is_file() for folder in (place, *place.parents[:2])):
                raise _saved_by_a_run(place) from None
        raise
    if "weights" in first_files and first.described and first.described.kind == TRAINED:
        raise _saved_by_a_run(model)  # Its own weights would answer for every fold.
    if will_train(first, options):
        raise ModelError(f"Weights for each {FOLD} are for testing as they are. Add --no-train.")

    _refuse_twins(files)

    def of_fold(fold: str) -> Any:
        first.watch.afresh()
        own = load_part(model, {**options.settings, **files[fold]}, task.benchmark.input)
        for file in own.info.files or ():  # Such as the further files of an ONNX graph.
            first.watch.note(file.absolute())
        return own.instance

    digests = _digests(Path(place) for own in files.values() for place in own.values())
    # A file is tested on samples that it was not trained on, though of the same data set.
    shared = set(task.train_splits) & set(task.test_splits)
    elsewhere = tuple(name for name in first.trained_on if name not in shared)
    info = replace(
        first.info,
        version=[first.info.version, digests],
        choices={**first.info.choices, "weights": "a file for each fold"},
        trained_on=elsewhere,
    )
    described = first.described and first.described.model_copy(update={"trained_on": elsewhere})
    return replace(first, of_fold=of_fold, info=info, described=described)
