"""A run as jobs. A fit job leaves a model; each predict job uses it on one shard of a test set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

from affectbench.benchmarks.prompts import Prompt, find_prompt
from affectbench.benchmarks.shots import choose_shots
from affectbench.benchmarks.task import Task
from affectbench.core import registry
from affectbench.core.errors import (
    AmbiguousError,
    DataError,
    IdleOptionError,
    ModelError,
    OptionError,
    SampleError,
    some,
)
from affectbench.core.folds import Fold
from affectbench.core.hashing import opaque_key
from affectbench.core.image_spec import FaceCrop
from affectbench.core.model import InMemory, ModelInfo
from affectbench.core.notices import Notice
from affectbench.core.options import VALIDATION, ModelOptions
from affectbench.core.parallel import batches, loader_count, usable_cores
from affectbench.core.records import Record, Source
from affectbench.core.samples import Sample
from affectbench.kinds.catalog import model_outputs
from affectbench.models.loading import LoadedModel
from affectbench.models.outputs import declared_classes
from affectbench.preprocess.detectors import USUAL_CROP, FaceDetector, unmet
from affectbench.preprocess.faces import detector_of, with_face_crop
from affectbench.preprocess.perturbations import PICTURES, perturbed
from affectbench.store.record import ModelRecord

SHARD_SIZE = 25_000


@dataclass(frozen=True)
class FitJob:
    name: str
    fold: Fold
    seed: int


@dataclass(frozen=True)
class PredictJob:
    """`fit` is None for a ready model."""

    name: str
    fold: str
    records: Sequence[Record]
    seed: int
    fit: FitJob | None


def shuffled(records: Sequence[Record]) -> list[Record]:
    """In key order: the order of class folders would spell the labels."""
    return sorted(records, key=lambda record: opaque_key(record.id))


def will_train(model: LoadedModel, options: ModelOptions) -> bool:
    if options.train and not model.can_train:
        raise ModelError(f"{model.name} can't be trained: it has no fit method. Drop --train.")
    return model.trains_by_default if options.train is None else options.train


def reads_faces(model: LoadedModel) -> bool:
    """Known from its model file's [face], or from the data set of faces that it was trained on."""
    names = {name.partition(":")[0] for name in model.trained_on} & {*registry.names("datasets")}
    return bool(model.face_crop) or any(registry.load("datasets", n).cropped for n in names)


@dataclass(frozen=True, slots=True)
class _Face:
    """The stream `face` for a model that can't do without it."""

    stream: Source

    def load(self) -> Any:
        if (pixels := self.stream.load()) is None:
            raise SampleError("no_face", "no face found")
        return pixels

    def digest(self) -> str:
        return self.stream.digest()


@dataclass(frozen=True)
class Plan:
    """`candidates` holds the model under each setting to tune; `model` is the first of them."""

    task: Task
    model: LoadedModel
    options: ModelOptions
    candidates: Sequence[LoadedModel] = ()

    def __post_init__(self) -> None:
        if self.trains and not all(fold.train for fold in self.task.folds):
            raise DataError(
                f"{self.model.name} must be trained, and {self.task.datasets[0].location} gives "
                "no training split. Add one, or use --no-train if the model is trained already."
            )
        takes_shots = self.prompt and self.model.info.takes_examples and not self.trains
        if self.options.shots and not takes_shots:
            raise IdleOptionError(
                "--shots needs a ready language model that sets takes_examples, as hf: and "
                f"openai: models do. {self.model.name} is none here, so drop it."
            )
        if self.trains or self.options.shots:
            self.task.require_subjects()
        asked, given = self.model.info.inputs, self.task.folds[0].test[0].inputs
        if asked and given.keys().isdisjoint(asked):
            raise ModelError(
                f"{self.model.name} reads {', '.join(asked)}, and {self.task.benchmark.id} gives "
                f"{', '.join(given)}. Choose another model or benchmark."
            )
        if (self.options.select or self.options.tune) and not self.trains:
            raise IdleOptionError(
                f"--select and --tune are for training, and {self.model.name} does not train here."
            )
        if self.options.noise_rate and not self.trains:
            raise IdleOptionError(
                f"--label-noise is for training, and {self.model.name} does not train here."
            )
        if self.options.noise_rate and not self._can_flip:
            raise IdleOptionError(
                f"--label-noise flips a sample's one class, and {self.task.benchmark.id} has none."
            )
        if self.options.features and not self.model.info.embed_samples:
            raise ModelError(
                f"{self.model.name} gives no features. Drop --features, or give the model a method "
                "embed_samples(samples) that returns a row of numbers for each."
            )
        if self.model.run:
            for seed in self.seeds:
                self.model.run.require(seed)
        if self.options.select == "oracle" and self.task.options.on == VALIDATION:
            raise OptionError("--on validation never looks at the test set. Drop --select oracle.")
        if self.task.benchmark.rouge and not self.prompt:
            raise ModelError(
                f"{self.task.benchmark.id} scores texts, and {self.model.name} writes none. Use a "
                "language model, or a class with output = 'text'."
            )
        learned = self.model.described and self.model.described.prompt
        if learned and self.prompt and not self.options.prompt and learned != self.prompt.name:
            raise AmbiguousError(
                f"{self.model.name} was trained with the prompt {learned}, and the default here is "
                f"{self.prompt.name}. Name the one to ask with --prompt."
            )
        if not self.prompt and (self.options.prompt or self.options.option_orders):
            raise IdleOptionError(
                f"{self.model.name} reads no prompt. Drop --prompt and --option-orders."
            )
        if self.options.option_orders and (
            self.trains or self.model.of_seed or not (self.prompt and self.prompt.lists_options)
        ):
            raise OptionError(
                "--option-orders needs one ready model, and a prompt with {options} or {units}."
            )

    @property
    def _can_flip(self) -> bool:
        classes = self.task.classes
        return len(classes) > 1 and any(r.target.label in classes for r in self.task.folds[0].train)

    @property
    def label_noise(self) -> float:
        """The share of flipped labels in the model's last training, here or earlier."""
        return self.options.noise_rate if self.trains else self.model.label_noise

    @cached_property
    def prompt(self) -> Prompt | None:
        writes = self.model.info.output == "text"
        return find_prompt(self.task, self.options.prompt) if writes else None

    @property
    def _seed_of_shots(self) -> int:
        return (self.options.seeds or (0,))[0]

    @cached_property
    def shots(self) -> dict[str, list[Record]]:
        """Each fold's examples for the prompt."""
        if not (self.prompt and self.options.shots):
            return {}
        choice = self.prompt, self.options.shots, self._seed_of_shots
        return {fold.name: choose_shots(fold, *choice) for fold in self.task.folds}

    @cached_property
    def _examples(self) -> dict[tuple[str, int], Source]:
        """By test sample and seed, since the examples list the options in the same order."""
        found: dict[tuple[str, int], Source] = {}
        for fold, seed in product(self.task.folds, self.seeds):
            samples = tuple(self.sample(r, seed, labelled=True) for r in self.shots[fold.name])
            for sample in samples:
                sample.load()
            found |= dict.fromkeys(((record.id, seed) for record in fold.test), InMemory(samples))
        return found

    @property
    def trains(self) -> bool:
        return will_train(self.model, self.options)

    @property
    def seeds(self) -> tuple[int, ...]:
        """For a ready language model, each stands for one order of the prompt's options."""
        if self.prompt and not (self.trains or self.model.of_seed):
            return tuple(range(self.options.option_orders or 1))
        own = tuple(self.model.run.folders) if self.model.run else ()
        if self.trains or own[1:]:
            return tuple(self.options.seeds or own or (0,))
        return own or tuple(self.options.seeds or (0,))[:1]

    @property
    def validation_share(self) -> float:
        return float(self.model.info.validation_share)

    @property
    def selection(self) -> str | None:
        if not self.trains:
            return None
        return self.options.select or ("validation" if self.validation_share else None)

    @property
    def batch_size(self) -> int:
        return self.options.batch_size or self.model.info.batch_size

    @property
    def workers(self) -> int:
        info = self.model.info
        default = usable_cores() if info.thread_safe else loader_count()
        return self.options.workers or info.workers or default

    @cached_property
    def stored_classes(self) -> tuple[str, ...]:
        """A model that trains here may take its classes from the benchmark only then."""
        classes = self.task.outputs
        if self.prompt or (self.trains and not self.model.info.classes):
            return classes
        own = declared_classes(self.model.info, self.model.name, self.task.kinds)
        if self.trains:
            refitted = self.model.info.pretrained or self.model.described
            return classes if refitted else tuple(dict.fromkeys((*classes, *own)))
        if not set(own) & set(classes):
            raise ModelError(
                f"{self.model.name} has none of the benchmark's classes ({', '.join(classes)}); it "
                f"has {', '.join(own[:8])}. Rename its classes, or fine-tune it with --train."
            )
        return own

    @cached_property
    def outputs(self) -> dict[str, tuple[str, ...]]:
        """The stored classes by their answer kind."""
        model = self.model
        return model_outputs(model.name, self.stored_classes, model.answer_kinds, self.task.kinds)

    @cached_property
    def adapts(self) -> bool:
        return self.trains and bool(self.model.info.adapts)

    @property
    def _takes_stills_of_clips(self) -> bool:
        asked = self.model.info.inputs
        of_stills = asked is None or ("image" in asked and not {"clip", "onset"} & set(asked))
        return of_stills and self.task.benchmark.has_plain_clips and not self.model.info.blind

    @property
    def averages_frames(self) -> bool:
        return self._takes_stills_of_clips and not self.prompt

    @cached_property
    def _gets_face_stream(self) -> bool:
        """Where a context comes with it, `image` is the whole person."""
        of_images = {*(self.model.info.inputs or ())} <= {"image"} and not self.trains
        has_streams = {"face", "context"} <= self.task.folds[0].test[0].inputs.keys()
        return of_images and has_streams and reads_faces(self.model)

    def as_seen(self, record: Record, *, labelled: bool = False) -> Record:
        """With only the inputs that the model reads, and a detected face in the model's crop."""
        if self._gets_face_stream:
            record = replace(record, inputs={"image": _Face(record.inputs["face"])})
        if crop := self.model.face_crop:
            record = with_face_crop(record, crop)
        asked, costly = self.model.info.inputs, self.task.benchmark.on_request
        if self.model.info.blind and "image" in record.inputs:
            asked = ("image", "clip")  # So that broken files count wrong, as for any model.
        if asked and self._takes_stills_of_clips and (self.prompt or not labelled):
            asked = (*asked, "clip")
        if asked is None and not costly:
            return record
        names = [n for n in record.inputs if (n not in costly if asked is None else n in asked)]
        return replace(record, inputs={name: record.inputs[name] for name in names})

    def sample(self, record: Record, seed: int, *, labelled: bool = False) -> Sample:
        """For fitting, so never perturbed."""
        return self._sample(record, self.as_seen(record, labelled=labelled), seed, labelled)

    def test_sample(self, record: Record, seed: int) -> Sample:
        crop = self.model.face_crop
        margin = crop.margin if crop and detector_of(record) else 0
        seen = perturbed(self.as_seen(record), self.task.perturbation, margin)
        if self.shots:
            examples = self._examples[record.id, seed]
            seen = replace(seen, inputs={**seen.inputs, "examples": examples})
        return self._sample(record, seen, seed, False)

    def _sample(self, record: Record, seen: Record, seed: int, labelled: bool) -> Sample:
        visible = self.task.benchmark.visible_metadata
        if self.prompt:
            order = seed if self.options.option_orders else 0
            asked = self.prompt.inputs(record, order, labelled=labelled)
            seen = replace(seen, inputs={**seen.inputs, **asked})
        return Sample(seen, labelled=labelled, seed=seed, visible=visible)

    @cached_property
    def jobs(self) -> dict[str, PredictJob]:
        jobs = {}
        for seed, (number, fold) in product(self.seeds, enumerate(self.task.folds, 1)):
            stem = f"fold{number:02}-seed{seed}"
            fit = FitJob(f"fit-{stem}", fold, seed) if self.trains else None
            for shard, records in enumerate(batches(shuffled(fold.test), SHARD_SIZE), 1):
                name = f"predict-{stem}-shard{shard}"
                jobs[name] = PredictJob(name, fold.name, records, seed, fit)
        return jobs

    @cached_property
    def fits(self) -> dict[str, tuple["Plan", FitJob]]:
        trials = (trial for job in self.jobs.values() if job.fit for trial in self.trials(job.fit))
        return {fit.name: (plan, fit) for plan, fit in trials}

    @property
    def sizes(self) -> dict[str, int]:
        """Each job's number of predictions."""
        return dict.fromkeys(self.fits, 0) | {n: len(job.records) for n, job in self.jobs.items()}

    @property
    def largest_job(self) -> PredictJob:
        return max(self.jobs.values(), key=lambda job: len(job.records))

    @property
    def models(self) -> Sequence[LoadedModel]:
        return self.candidates or [self.model]

    def trials(self, fit: FitJob) -> list[tuple["Plan", FitJob]]:
        """The fits among which tuning chooses, each with a plan of its own."""
        return [
            (replace(self, model=model, candidates=()), replace(fit, name=f"{fit.name}-setting{n}"))
            for n, model in enumerate(self.candidates, 1)
        ] or [(self, fit)]

    @cached_property
    def _detector(self) -> FaceDetector | None:
        return next(filter(None, map(detector_of, self.task.test)), None)

    @property
    def trained_crop(self) -> FaceCrop | None:
        """For the file of a model that trains here, so that it gets such faces again."""
        detector, own = self._detector, self.model.face_crop
        if not detector:
            return own
        name: Any = detector.name
        return replace(detector.settled(own or USUAL_CROP), detector=name)

    def notices(self) -> tuple[Notice, ...]:
        notices = [*self.task.notices, *self._crop_notices(), *self._perturbation_notices()]
        notices += self._history_notices()
        if len(self.options.seeds or ()) > len(self.seeds):
            message = (
                f"--seeds repeats training, and {self.model.name} does not train: it ran once."
            )
            notices.append(Notice("seeds-unused", message, "note"))
        return tuple(notices)

    def _history_notices(self) -> list[Notice]:
        """What the model's earlier training means for this run."""
        if not self.trains:
            stored = self.model.described and self.model.described.warnings
            return [Notice(*warning) for warning in (stored or {}).items()]
        others = [name for name in self.model.trained_on if name not in self.task.train_splits]
        if not (others and self.task.protocol().domains):
            return []
        message = (
            f"The model was trained before on {some(others)}, beyond this run's source. Those "
            "images were not checked for copies of the target's, and other methods may lack them."
        )
        return [Notice("other-source", message)]

    def _crop_notices(self) -> list[Notice]:
        crop = self.model.face_crop
        message = crop and unmet(self.model.name, crop, self._detector)
        notices = [Notice("not-aligned", message, "note")] if message else []
        info, first = self.model.info, self.task.test[0]
        whole = "context" in first.inputs and "image" in self.as_seen(first).inputs
        if whole and not (self._gets_face_stream or info.blind):
            message = f"{self.model.name} gets `image`, which is the whole person or picture here"
            if self.task.perturbation:
                raise ModelError(
                    f"{message}, and --perturb would take all of that for the face. Drop it, or "
                    "leave `image` out of the model's `inputs`."
                )
            notices.append(Notice("whole-person", f"{message}. `face` is the face.", "note"))
        return notices

    def _perturbation_notices(self) -> list[Notice]:
        """A score would look robust for no better reason than that its inputs were spared."""
        if not self.task.perturbation:
            return []
        seen = [name for name in self.as_seen(self.task.test[0]).inputs if name != "question"]
        if not (spared := [name for name in seen if name not in PICTURES]):
            return []
        if spared == seen:
            raise OptionError(
                f"--perturb changes pictures of faces, and {self.model.name} gets only "
                f"{', '.join(seen)} here. Drop it."
            )
        message = f"Only the pictures of the face are perturbed, and not: {', '.join(spared)}."
        return [Notice("partly-perturbed", message)]

    @property
    def runs_here(self) -> bool:
        info = self.model.info
        return not info.served and info.destination == ModelInfo.destination

    def _use_of_clips(self) -> str:
        if self.prompt:
            return "to offer all its frames, in order"
        unless = ", unless the model reads the clip itself" * (self.model.info.inputs is None)
        trained = ", and to train on the middle one" * self.trains
        return f"to average the answers for its frames{trained}{unless}"

    def model_record(self) -> ModelRecord:
        each = [model.choices() for model in self.models]
        choices = {k: " or ".join(dict.fromkeys(one.get(k, "") for one in each)) for k in each[0]}
        if self.options.tune:
            choices["tuned"] = f"{', '.join(self.options.tune)}, in each fold and seed"
        lacking = VALIDATION in self.task.benchmark.counts and not self.task.folds[0].validation
        if lacking and self.selection == VALIDATION:
            choices["validation data"] = f"{self.validation_share:.0%} of the training data"
            choices["validation data"] += ", as this copy has no validation split"
        if self.model.training_data:
            choices["earlier training" if self.trains else "training data"] = (
                self.model.training_data
            )
        flips = "{:g}% of the training labels, each flipped to another class at random".format
        if self.label_noise:
            choices["label noise"] = flips(100 * self.label_noise)
        if self.trains and self.model.label_noise:
            choices["earlier label noise"] = flips(100 * self.model.label_noise)
        if self.trains and self.model.info.takes_benchmark_input:
            choices["input"] = self.task.benchmark.input.describe()
        if crop := self.model.face_crop:
            cut = self._detector.settled(crop).describe() if self._detector else "as in the data"
            choices["face crop"] = cut
        if self._gets_face_stream:
            choices["face crop"] = "the stream `face`"
        used = ", ".join(one.packaging_for(self.model.info.inputs) for one in self.task.datasets)
        if used != self.task.packaging:
            choices["packaging"] = used
        if self.prompt:
            choices["prompt"] = self.prompt.describe()
        if self.shots:
            ids = "; ".join(", ".join(r.id for r in shots) for shots in self.shots.values())
            choices["shots"] = f"{self.options.shots}, with seed {self._seed_of_shots}: {ids}"
        if self._takes_stills_of_clips:
            choices["use of a clip"] = self._use_of_clips()
        return ModelRecord(
            name=self.model.name,
            classes=self.stored_classes,
            output=self.model.info.output,
            trained_on=self.model.trained_on,
            settings=self.model.further_settings() | self.model.settings | dict(self.options.tune),
            choices=choices,
            trained_here=self.trains,
            selection=self.selection,
            seeds=self.seeds,
            option_orders=bool(self.options.option_orders),
            outputs=self.outputs,
            label_noise=self.label_noise,
            training_data=None if self.trains else self.model.training_data,
            trained_in=self.model.run.key if self.model.run and not self.trains else None,
        )
