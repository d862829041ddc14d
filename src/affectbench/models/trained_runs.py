"""A run folder as a model: the fit that it kept for each seed."""

import re
from dataclasses import dataclass
from pathlib import Path

from affectbench.core.errors import AmbiguousError, IncompleteError, ModelError, counted, some
from affectbench.store.files import read_json
from affectbench.store.run_folder import RunFolder

MODEL_FILE = "model.toml"


@dataclass(frozen=True)
class TrainedRun:
    """`folders` has each seed's saved model, and `key` is that of the run's record."""

    name: str
    key: str
    folders: dict[int, Path]

    @property
    def first(self) -> Path:
        return next(iter(self.folders.values()))

    def require(self, seed: int) -> None:
        """A lone model serves any seed. Of several, each serves its own."""
        if len(self.folders) > 1 and seed not in self.folders:
            raise ModelError(
                f"{self.name} has the seeds {some(self.folders, 10)}, and not {seed}. Give --seeds "
                f"among those, or name one fit, such as {self.first.parent}."
            )


def saved_model(folder: Path) -> Path | None:
    """The folder of the model file, for the folder of a fit or that folder itself."""
    return next((f for f in (folder, folder / "model") if (f / MODEL_FILE).is_file()), None)


def trained_run(folder: Path) -> TrainedRun:
    record = RunFolder(folder).read_record()
    if not record.model.trained_here:
        raise ModelError(f"{folder} trained nothing. Name the model that this run was given.")
    if record.status != "complete":
        raise IncompleteError(f"{folder} is not finished. Repeat that run's command first.")
    kept = {seed: _kept_fits(folder, seed) for seed in sorted(record.model.seeds)}
    if (fits := next(iter(kept.values())))[1:]:
        raise AmbiguousError(
            f"{folder} is cross-validated, so it has a model for each of "
            f"{counted(len(fits), 'fold')}. Name one fit, such as {fits[0]}, or train once with "
            "--split holdout."
        )
    saved = {seed: found for seed in kept for fit in kept[seed] if (found := saved_model(fit))}
    if len(saved) < len(kept):
        raise ModelError(
            f"{folder} holds no saved model. A run saves one if it gets the model by name, as in "
            "FILE.py:Class, and the model has `save` and `load`."
        )
    folders = {seed: found.absolute() for seed, found in saved.items()}
    return TrainedRun(record.model.name, record.key, folders)


def _kept_fits(folder: Path, seed: int) -> list[Path]:
    """For each fold, the fit that predicted: of tuned ones the best, and of equals the first."""
    folds: dict[int, dict[int, Path]] = {}
    for file in folder.glob("jobs/*/fit.json"):
        if found := re.fullmatch(rf"fit-fold(\d+)-seed{seed}(?:-setting(\d+))?", file.parent.name):
            folds.setdefault(int(found[1]), {})[int(found[2] or 0)] = file
    trials = ([own[number] for number in sorted(own)] for _, own in sorted(folds.items()))
    return [max(files, key=lambda file: read_json(file).get("score")).parent for files in trials]
