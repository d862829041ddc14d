"""From what a model said to one class per sample, under the rules for a number."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from affectbench.core.emotions import canonical, resolve
from affectbench.core.errors import OptionError, some
from affectbench.core.options import ScoringOptions
from affectbench.core.probabilities import are_plainly_probabilities, could_be_probabilities, sum_to
from affectbench.kinds.base import in_order, score_matrix
from affectbench.metrics.base import NO_CLASS, Floats, Indices, Outcomes
from affectbench.parsers import Parser


@dataclass(frozen=True)
class ClassWords:
    """Further words that count as a class, such as "smiling". `meanings` leads to `classes`."""

    meanings: Mapping[str, str]
    classes: tuple[str, ...]

    @classmethod
    def of(cls, options: ScoringOptions, classes: tuple[str, ...]) -> Self:
        meanings: dict[str, str] = {}
        for given, words in (options.class_words or {}).items():
            if (name := resolve(given, classes)) not in classes:
                raise OptionError(
                    f"--class-words names '{given}', which is no class. Write CLASS=WORD,WORD "
                    f"with one of: {some(classes, 20)}."
                )
            for word in map(canonical, words):
                known = resolve(word, classes)
                meant = known if known in classes else meanings.setdefault(word, name)
                if meant != name:
                    raise OptionError(f"--class-words: '{word}' means {meant} already. Remove it.")
        return cls(meanings, classes)

    def describe(self) -> str:
        return ", ".join(f"{word} as {name}" for word, name in sorted(self.meanings.items()))

    def in_names(self, names: pl.Series) -> pl.Series:
        return names.replace(dict(self.meanings)) if self.meanings else names

    def renamed(self, outputs: tuple[str, ...], *, has_scores: bool) -> tuple[str, ...]:
        """A model's classes under the names that they count as."""
        names = tuple(self.meanings.get(name, name) for name in outputs)
        if has_scores and len(set(names)) < len(names):
            raise OptionError(
                f"--class-words would give one class two scores ({self.describe()}). Add those "
                "scores up yourself, or drop the word."
            )
        return tuple(dict.fromkeys(names))

    def read(self, text: str, parser: Parser) -> str | None:
        """The words count only where the text names no class, so "smiling, but sad" stays sad."""
        found = parser.label(text, self.classes)
        if found in self.classes or not self.meanings:
            return found
        for word in sorted(self.meanings, key=len, reverse=True):
            name = self.meanings[word].replace("\\", "\\\\")
            text = re.sub(rf"(?i)(?<!\w){re.escape(word)}(?!\w)", name, text)
        return parser.label(text, self.classes) or found


@dataclass(frozen=True, kw_only=True)
class LabelOutcomes(Outcomes):
    """`top_choice` is the model's own answer, as a position in `model_classes`, before masking."""

    model_classes: tuple[str, ...]
    top_choice: Indices
    ties: int
    overruled_scores: int
    extra_classes: str

    @property
    def extra(self) -> list[str]:
        """The model's classes that the benchmark lacks."""
        return [name for name in self.model_classes if name not in self.classes]


def positions(names: pl.Series, classes: Sequence[str]) -> Indices:
    codes = names.replace_strict(
        list(classes), range(len(classes)), default=NO_CLASS, return_dtype=pl.Int64
    )
    return codes.fill_null(NO_CLASS).to_numpy().copy()


def decide(
    rows: pl.DataFrame,
    classes: tuple[str, ...],
    model_classes: tuple[str, ...],
    *,
    output: str | None = None,
    extra_classes: str | None = None,
    absent_classes: str | None = None,
    checked: bool = True,
) -> LabelOutcomes:
    """`rows` has the `gold`, the stated `value`, and the `scores` of `model_classes`.

    With `checked`, what the scores are goes by their values where those leave no doubt.
    """
    scored = rows["scores"].is_not_null().to_numpy()
    raw = score_matrix(rows["scores"], len(model_classes))
    named = rows["value"].is_not_null().to_numpy()
    if checked and len(model_classes) > 1:
        # Equal scores choose no class, and stand in for a failure. Two may well be even.
        may_tie = (named | (len(model_classes) == 2)) & (raw[:, 0] != 0)
        scored = scored & ((raw != raw[:, :1]).any(axis=1) | may_tie)
    failed = ~(scored | named)
    policy = extra_classes or ("mask" if scored.any() else "wrong")
    predicted = positions(rows["value"], classes)
    top_choice = positions(rows["value"], model_classes)
    if policy == "mask" and not scored.any() and (named & (predicted == NO_CLASS)).any():
        raise OptionError(
            "--extra-classes mask needs a score for every class, and these predictions have only "
            "names. Use --extra-classes wrong, or give scores."
        )
    scores = confidence = None
    ties = overruled = 0
    if scored.any():
        if checked and output == "logits" and are_plainly_probabilities(raw[scored]):
            output = "probabilities"
        ranks = not checked or output in ("logits", "scores") or _are_comparable(raw[scored])
        if output == "probabilities" and not could_be_probabilities(raw):
            output = "scores"
        output = output or ("probabilities" if _are_probabilities(raw[scored]) else "scores")
        top_choice = np.where(scored & ~named, raw.argmax(axis=1), top_choice)
        own = in_order(raw, model_classes, classes)
        best, best_score = own.argmax(axis=1), own.max(axis=1)
        valid = best_score > -np.inf if policy == "mask" else best_score >= raw.max(axis=1)
        masked = (policy == "mask") & (predicted == NO_CLASS) & (top_choice != NO_CLASS)
        by_score = scored & (~named | masked)
        stated = scored & (predicted != NO_CLASS)
        overruled = int(np.sum(stated & (own[np.arange(len(own)), predicted] < best_score)))
        rivals = own if policy == "mask" else raw
        ties = int(np.sum(by_score & valid & ((rivals == best_score[:, None]).sum(axis=1) > 1)))
        predicted = np.where(by_score, np.where(valid, best, NO_CLASS), predicted)
        if ranks and (scored | failed).all():
            scores = own
            if output != "scores":
                lost_mass = policy == "mask" and not set(model_classes) <= set(classes)
                scores = _probabilities(own, rivals, output, renormalise=lost_mass)
                confidence = _confidence(scores, predicted, raw, output, failed)
            scores[failed] = -np.inf
    gold, outside = positions(rows["gold"], classes), ~failed & (predicted == NO_CLASS)
    answer = rows["value"].fill_null(pl.Series([*model_classes, None], dtype=pl.String)[top_choice])
    return LabelOutcomes(
        classes,
        gold,
        predicted,
        scores,
        confidence,
        absent_classes or "skip",
        failed=(predicted == NO_CLASS) & (gold != NO_CLASS),
        cause=np.where(outside, "outside_classes", "unparsed"),
        detail=np.where(outside, answer.to_numpy(), np.array(None)),
        output=output if scored.any() and output else "classes",
        model_classes=model_classes,
        top_choice=top_choice,
        ties=ties,
        overruled_scores=overruled,
        extra_classes=policy,
    )


def _are_probabilities(scores: Floats) -> bool:
    return sum_to(np.where(np.isneginf(scores), 0.0, scores), 1)


def _are_comparable(scores: Floats) -> bool:
    """Whether undeclared scores rank samples. Logits don't: each row has a level of its own."""
    if scores.max() <= 0:
        return sum_to(np.exp(scores), 1)
    return could_be_probabilities(scores) or sum_to(np.nan_to_num(scores, neginf=0), 100)


def _weights(scores: Floats, among: Floats, output: str) -> Floats:
    if output != "logits":
        return np.maximum(scores, 0.0)
    highest = np.nan_to_num(among.max(axis=1, keepdims=True), neginf=0.0)
    return np.asarray(np.exp(scores - highest))


def _probabilities(scores: Floats, among: Floats, output: str, *, renormalise: bool) -> Floats:
    """Each score's share among the classes that compete: the benchmark's, or all the model's."""
    weights = _weights(scores, among, output)
    if output != "logits" and not renormalise:
        return weights  # Dividing by a sum of almost one would only split ties.
    total = _weights(among, among, output).sum(axis=1, keepdims=True)
    return np.asarray(weights / np.where(total > 0, total, 1.0))


def _confidence(
    probabilities: Floats, predicted: Indices, raw: Floats, output: str, failed: NDArray[np.bool_]
) -> Floats:
    """The predicted class's probability. An answer outside the classes is a confident miss."""
    overall = _probabilities(raw, raw, output, renormalise=False).max(axis=1)
    chosen = probabilities[np.arange(len(predicted)), predicted]
    return np.where(failed, np.nan, np.where(predicted == NO_CLASS, overall, chosen).clip(0, 1))
