"""What the harness needs of a model, what it may declare, and what it gets and gives."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from affectbench.core.folds import VALIDATION_SHARE
from affectbench.core.hashing import digest_bytes
from affectbench.core.image_spec import ImageSpec
from affectbench.core.records import Fallback
from affectbench.core.samples import Sample

Output = Literal["probabilities", "logits", "scores", "text"]


class Model(Protocol):
    """Any object with `predict`. It needs no base class.

    `ModelInfo` lists its optional attributes and methods. A classifier needs `classes`.
    """

    def predict(self, samples: Sequence[Sample], /) -> Any:
        """One answer per sample, in order: scores, a class, None or a `SampleError`."""


@dataclass(frozen=True)
class ModelInfo:
    """A model's optional attributes, as they were when it was loaded.

    Each field has the attribute's name, and its default stands for one that is absent or None.
    docs/reference/models.md explains them.
    """

    # What it takes and gives. `inputs` is None for a model that reads all of them.
    classes: tuple[str, ...] = ()
    answer_kinds: tuple[str, ...] = ()
    output: Output | None = None
    explains: bool = False
    inputs: tuple[str, ...] | None = None
    blind: bool = False
    input: ImageSpec | None = None
    takes_benchmark_input: bool = False
    takes_examples: bool = False

    # What it is. `files` is None if its weights are unknown, and `resolved` holds the values
    # that it chose for settings such as "auto".
    files: tuple[Path, ...] | None = None
    version: Any = None
    settings: Mapping[str, Any] | None = None
    resolved: Mapping[str, Any] = field(default_factory=dict)
    choices: Mapping[str, str] = field(default_factory=dict)
    trained_on: tuple[str, ...] = ()
    training_digests: tuple[Path, ...] = ()

    # How it runs.
    batch_size: int = 32
    thread_safe: bool = False
    workers: int | None = None
    served: bool = False
    destination: str = "this machine"
    needs_calibration: bool = False

    # How it trains.
    pretrained: bool = False
    adapts: bool = True
    validation_share: float = VALIDATION_SHARE

    # Its methods, bound to the instance that was read.
    fit: Callable[..., Any] | None = None
    save: Callable[[Path], Any] | None = None
    load: Callable[[Path], Any] | None = None
    explain: Callable[[Sequence[Sample], Sequence[int]], Any] | None = None
    embed_samples: Callable[[Sequence[Sample]], Any] | None = None
    to_onnx: Callable[[Sequence[Sample]], bytes] | None = None
    prepare_ahead: Callable[[Sequence[Sample]], Sequence[Sample]] | None = None

    # Where it computes, such as "cuda:0". It is recorded, and never fingerprinted.
    device: str | None = None


@dataclass(frozen=True, slots=True)
class Text:
    """A source for the input `question`."""

    text: str

    def load(self) -> str:
        return self.text

    def digest(self) -> str:
        return digest_bytes(self.text.encode())


@dataclass(frozen=True, slots=True)
class Answer:
    """A reply as it came. `ending` is `cut_off` or `refused` if it did not end by itself.

    `served_by` is the model's name as the server gave it.
    """

    text: str
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    ending: str | None = None
    served_by: str | None = None


Predict = Callable[[Sequence[Sample]], Any]


@dataclass(frozen=True)
class FitContext:
    """The last argument of `fit`.

    `score(predict)` rates a candidate (an epoch, a penalty) by the benchmark's headline metric
    under the run's selection rule; higher is better. None means: keep the last candidate.
    The runner holds the labels, so the model sees no test label even under oracle selection.

    `folder` belongs to this fit and survives a kill: checkpoints go there.
    `record_history` stores a row per epoch, for the report's learning curves.
    `warn(code, message)` adds a warning to the result.
    """

    classes: tuple[str, ...]
    input: ImageSpec
    seed: int
    folder: Path
    score: Callable[[Predict], float | None]
    record_history: Callable[[Sequence[dict[str, Any]]], None]
    warn: Callable[[str, str], None] = lambda code, message: None
    answer_kinds: Sequence[Any] = ()  # The benchmark's, which own the `classes`.


@dataclass(frozen=True, slots=True)
class InMemory:
    value: Any

    def load(self) -> Any:
        return self.value

    def digest(self) -> str:
        raise NotImplementedError("nothing is stored under a live frame's digest")


class Explained(ABC):
    """Scores with the reasons for them, from a model that sets `explains`."""

    scores: Mapping[str, float]

    @abstractmethod
    def to_text(self) -> str:
        """A JSON object, whose `sentence` says it in words and whose `scene` says what was seen."""

    @abstractmethod
    def with_caveats(self, of_input: Callable[[str], Iterable[Fallback]]) -> "Explained":
        """A model sees its inputs, but not what was guessed in making them."""
