"""The pictures that a model was trained on, known by their pixels under whatever name."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from affectbench.auditing.findings import pixel_digests
from affectbench.benchmarks.task import Task
from affectbench.core.errors import DamagedError, LeakError, counted, some
from affectbench.core.hashing import fingerprint
from affectbench.core.notices import Notice
from affectbench.core.options import VALIDATION
from affectbench.core.records import Record
from affectbench.models.loading import LoadedModel
from affectbench.models.model_file import TRAINED
from affectbench.preprocess.face_sources import DetectedFace
from affectbench.store.migrate import names_folder

_STORED = np.dtype(">u8")


def picture_digests(records: Sequence[Record]) -> dict[str, int]:
    """Of each picture as the data has it, so that another detector changes nothing."""

    def undetected(record: Record) -> Record:
        image = record.inputs.get("image")
        return (
            replace(record, inputs={"image": image.source})
            if isinstance(image, DetectedFace)
            else record
        )

    found = pixel_digests([*map(undetected, records)])
    return {sample_id: int(digest[:16], 16) for sample_id, digest in found.items()}


def _subject_digests(records: Sequence[Record]) -> dict[str, int]:
    names = filter(None, {record.group for record in records})
    return {name: int(fingerprint("subject", name)[:16], 16) for name in names}


def _digests(records: Sequence[Record]) -> set[int]:
    return {*picture_digests(records).values(), *_subject_digests(records).values()}


def _read(files: Sequence[Path]) -> set[int]:
    found: set[int] = set()
    for file in files:
        if len(content := Path(file).read_bytes()) % _STORED.itemsize:
            raise DamagedError(f"{file} is damaged. Restore it, or train the model again.")
        found.update(np.frombuffer(content, _STORED).tolist())
    return found


def seen_file(earlier: Sequence[Path], records: Sequence[Record] = ()) -> bytes:
    """The content of a model's `seen` file: eight bytes a picture or subject, sorted."""
    return np.array(sorted(_read(earlier) | _digests(records)), _STORED).tobytes()


def _among(records: Sequence[Record], seen: set[int]) -> set[str]:
    return {name for name, digest in picture_digests(records).items() if digest in seen}


def _drops_seen(task: Task) -> bool:
    return task.benchmark.own_data and task.options.on != VALIDATION


def unseen(task: Task, model: LoadedModel) -> Task:
    """Own data without the test samples that the model knows. A protocol keeps its test set."""
    if not _drops_seen(task):
        return task
    location = next(d.location for d in task.datasets if d.name not in task.benchmark.training_only)
    trained = model.described and model.described.kind == TRAINED
    if not model.seen and (trained or names_folder(model.trained_on, location)):
        message = (
            f"{model.name} comes without the digests of its training pictures, so nothing "
            "shows whether it has seen these samples. Train it again to have that checked."
        )
        return replace(task, notices=(*task.notices, Notice("may-have-seen-test", message)))
    if not model.seen:
        return task
    seen = _read(model.seen)
    known = _among(task.test, seen)
    subjects = _subject_digests([record for record in task.test if record.id not in known])
    if shared := sorted(name for name, digest in subjects.items() if digest in seen):
        message = (
            f"The model was trained on subjects with the names of {len(shared):,} of these "
            f"({some(shared, 3)}). If they are the same people, this is no score on new people."
        )
        task = replace(task, notices=(*task.notices, Notice("group-overlap", message)))
    if not known:
        return task
    folds = [replace(f, test=[r for r in f.test if r.id not in known]) for f in task.folds]
    if not any(fold.test for fold in folds):
        raise LeakError(
            f"{model.name} was trained on every test picture in {location}, so "
            "nothing is left to score. Give --data pictures that it has not seen."
        )
    message = f"{counted(len(known), 'sample')} that the model was trained on went unscored."
    notices = (*task.notices, Notice("seen-left-out", message, "note"))
    return replace(task, folds=[fold for fold in folds if fold.test], notices=notices)


def seen_leaks(task: Task, model: LoadedModel) -> tuple[dict[str, str], list[Notice]]:
    """The test samples that the model knows, as a run's `leaks`: with no id for their copies."""
    known = _among(task.test, _read(model.seen)) if model.seen and not _drops_seen(task) else set()
    message = f"The model was trained on {len(known):,} of the {len(task.test):,} scored pictures."
    # Fewer are the stray copies that official splits have.
    notices = [Notice("trained-on-test", message)] if 4 * len(known) > len(task.test) else []
    if model.seen and task.declared.domains and model.can_train and not model.described:
        source = _digests([r for f in task.folds for r in (*f.train, *f.validation)])
        if source and not _read(model.seen) <= source:
            message = "The model was trained before on pictures beyond this run's source."
            notices.append(Notice("other-source", message))
    return dict.fromkeys(sorted(known), ""), notices
