"""Which of a file's columns is the prediction: found by content, and then chosen by one rule."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from affectbench.core.errors import AmbiguousError, counted
from affectbench.core.notices import Notice
from affectbench.kinds.catalog import kinds_of
from affectbench.kinds.columns import (
    MAY_BE_GOLD,
    MEASURE,
    SAYS_GOLD,
    SAYS_PREDICTED,
    SCORES_ROLE,
    Family,
    Question,
    Rows,
    is_number,
    named_family,
)
from affectbench.predictions.failures import CAUSES, causes, marks_failures, placeholders
from affectbench.predictions.file import ROLES, PredictionsFile
from affectbench.scoring.checks import MANY_SAMPLES
from affectbench.store.record import ProtocolRecord
from affectbench.tables.candidates import choose

_INPUT_HEADER = re.compile(r"question|prompt|instruction|query|system|problem|option|choice")
_OUTPUT_HEADER = re.compile(r"(?:model_)?(?:answer|response|output|completion|reply)")
# A file's name or a nested object may hold a class's name, and is no answer.
_NO_ANSWER = re.compile(r"\.[a-zA-Z]\w{2,3}$|^\[?\{'")
_FEW_SAMPLES = 10
_ATTRIBUTE = re.compile(
    r"gender|sex|race|ethnic|skin|camera|view|pose|light|glasses|occlu|session|subject|person|"
    r"actor|participant|group|fold|split|usage|source|dataset|site|seed|epoch|batch|version|^run|"
    r"frame|track|width|height|success|valid|detected|correct|^ok$|^age|^(?:is|has|n|num)_"
)


@dataclass(frozen=True, eq=False)
class _Candidate:
    """A column by its key, or a family of scores by its pattern."""

    file: PredictionsFile
    question: Question
    key: str
    family: Family | None = None

    @property
    def name(self) -> str:
        return self.key if self.family else self.file.table.headers[self.key]

    @property
    def role(self) -> str:
        roles, own = self.question.roles, {key: role for role, key in self.file.columns.items()}
        if self.family:
            return SCORES_ROLE
        if own.get(self.key) in roles:
            return own[self.key]
        return "answer" if "answer" in roles and self.key in ROLES["answer"] else roles[0]

    @property
    def flag(self) -> str:
        name = self.name if self.name.isidentifier() else f"'{self.name}'"
        return f"--column {self.role}={name}"

    @property
    def is_usual(self) -> bool:
        return self.family.is_usual if self.family else self.key in self.file.roles[self.role]

    @property
    def is_sure(self) -> bool:
        """Others call their gold `answer`, `valence` or `happy`, but nobody calls it `pred`."""
        return self.is_usual and (self.key != "*" if self.family else "pred" in self.key)

    @property
    def tells(self) -> bool:
        return self.is_usual or bool(SAYS_PREDICTED.search(self.key))

    @cached_property
    def is_filled(self) -> bool:
        keys = self.family.columns.values() if self.family else [self.key]
        return any(self.file.table.text(key).count() for key in keys)

    @cached_property
    def answers(self) -> Rows:
        if self.family and self.question.from_scores:
            return self.question.from_scores(self.family)
        return self.question.from_cells(self.file.table.text(self.key))

    @cached_property
    def is_gold(self) -> bool:
        return bool(self.question.agree(self.answers, self.question.gold).all())

    def repeats(self, other: "_Candidate") -> bool:
        if self is other or self.family or other.family:
            return bool(self.question.agree(self.answers, other.answers).all())
        return np.array_equal(self.answers, other.answers, self.answers.dtype == float)


def _holds(file: PredictionsFile, key: str, question: Question) -> bool:
    """Whether most of a column's first cells could be answers."""
    if not (cells := file.first_cells(key)) or _INPUT_HEADER.search(key):
        return False
    if not question.header:
        if _OUTPUT_HEADER.fullmatch(key):
            return True
        # Numbers may be codes, but so may a column of genders or of folds.
        named = any(words.search(key) for words in (SAYS_PREDICTED, SAYS_GOLD, MAY_BE_GOLD))
        if all(map(_NO_ANSWER.search, cells)) or (not named and all(map(is_number, cells))):
            return False
    return 2 * sum(map(question.looks_like, cells)) >= len(cells)


def _columns(file: PredictionsFile, question: Question) -> Iterator[_Candidate]:
    """The columns under the question's roles, and then the free ones that hold such answers."""
    own = [file.columns[role] for role in question.roles if role in file.columns]
    taken = {key for role, key in file.columns.items() if role != "prediction"}
    free = [] if file.tool else [key for key in file.table.headers if key not in {*taken, *own}]
    fitting = (k for k in free if not question.header or question.header.search(k))
    for key in (*own, *(key for key in fitting if _holds(file, key, question))):
        yield _Candidate(file, question, key)


def _unread(file: PredictionsFile, question: Question) -> Iterator[_Candidate]:
    """Columns that call themselves the prediction, and hold codes or words that name no class."""
    for key in file.free if "prediction" in question.roles and not file.tool else ():
        cells = file.first_cells(key) if SAYS_PREDICTED.search(key) else []
        if 1 < len(set(cells)) < len(cells) and not MEASURE.search(key):
            yield _Candidate(file, question, key)


def _coded(file: PredictionsFile, label: _Candidate) -> Iterator[_Candidate]:
    """Columns of a few codes or words that may be the answers, where `label` is an older gold."""
    gold, own = (
        np.unique(r, axis=0, return_inverse=True)[1] for r in (label.question.gold, label.answers)
    )
    rows, agreement = len(gold), np.mean(label.question.agree(label.answers, label.question.gold))
    for key in file.free:
        if not 0 < len(cells := set(file.first_cells(key))) <= label.answers.shape[1]:
            continue
        table = pl.DataFrame(
            {"cell": file.table.text(key), "gold": gold.ravel(), "own": own.ravel()}
        )
        if table.n_unique(["cell", "own"]) == table["cell"].n_unique():
            continue  # It only repeats `label`, or groups its classes.
        hits = table.group_by("cell", "gold").len().group_by("cell").max()["len"].sum()
        follows_gold = hits - np.bincount(gold.ravel()).max() > 2 * np.sqrt(rows)
        # A poor model's codes show nothing, so only their header can clear them.
        are_codes = all(map(str.isdecimal, cells)) or len(cells) >= len(np.unique(gold)) > 1
        is_cleared = _ATTRIBUTE.search(key) or MEASURE.search(key)
        if follows_gold or (agreement > 0.5 and are_codes and not is_cleared):
            yield _Candidate(file, label.question, key)


def _choose(file: PredictionsFile, found: list[_Candidate]) -> _Candidate | None:
    """`found` has the likeliest first."""
    if len(found) > 1:
        # A copy of the gold is no prediction, if its own name or another's bears that out.
        is_told = any(one.tells and not one.is_gold for one in found)
        doubtful = [c for c in found if (is_told or MAY_BE_GOLD.search(c.key)) and not c.is_sure]
        found = [one for one in found if not (one in doubtful and one.is_gold)]
    by_name = {one.name: one for one in found}
    sure = [one.name for one in found if one.is_sure]
    # A stated prediction outranks scores, which may have been thresholded or smoothed since.
    sure = [name for name in sure if not by_name[name].family] or sure
    flags = " or ".join(one.flag for one in found[:4] if not sure or one.name in sure)
    name = choose(
        by_name,
        where=file.table.path,
        role="the prediction",
        flag=flags,
        sure=sure,
        same=lambda first, second: by_name[first].repeats(by_name[second]),
    )
    return by_name[name] if name else None


def _refuse_gold_as_prediction(used: _Candidate, found: list[_Candidate]) -> None:
    """A model may be right every time, but seldom is where other answers stand beside its own."""
    file, question, rows = used.file, used.question, len(used.question.gold)
    others = [one for one in found if one is not used and one.tells and rows >= MANY_SAMPLES]
    if question.header and not used.is_sure and rows >= _FEW_SAMPLES:
        others += [_Candidate(file, question, k) for k in file.free if _holds(file, k, question)]
    others = [one for one in others if not one.is_gold]
    if (others or not used.tells) and used.is_gold:
        raise AmbiguousError(
            f"{file.table.path}: '{used.name}' would be read as the prediction, but equals the "
            f"gold in all {counted(rows, 'row')}. Name the prediction, as in "
            f"{(others or [used])[0].flag}."
        )


def _refuse_other_gold(used: _Candidate, found: list[_Candidate]) -> None:
    """In a file that brings its own gold, `label` may be the prediction, or one gold of two."""
    file, key = used.file, used.file.columns.get("gold")
    if key in (None, "gold") or "gold" in file.named or "prediction" not in used.question.roles:
        return
    is_sure, name = bool(SAYS_GOLD.search(key)), file.table.headers[key]
    rivals = [
        one.name
        for one in found
        if SAYS_GOLD.search(one.key) or not (is_sure or one.tells or one.family)
        if not one.is_gold and (not one.repeats(used) or (one is used and not file.named))
    ]
    flag = "--column gold=HEADER"
    choose([name, *rivals], where=file.table.path, role="the gold", flag=flag)
    if not is_sure and used.family and len(file.table) >= _FEW_SAMPLES and used.is_gold:
        raise AmbiguousError(
            f"{file.table.path}: '{name}' is the top score in every row, so it may be the "
            f"prediction. Name the gold with {flag}, or give --data."
        )


def _with_scores(used: _Candidate, families: list[_Candidate]) -> PredictionsFile:
    """Scores count only if they give the prediction's own answers. Others may be the votes."""
    file = used.file
    for one in families:
        if SCORES_ROLE in file.named or (used.role != "answer" and one.repeats(used)):
            return replace(file, scores=one.family or file.scores)
    for one in (one for one in families if one.is_usual and one.is_filled):
        rows = int((~used.question.agree(one.answers, used.answers)).sum())
        message = (
            f"In {counted(rows, 'row')} the prediction is not what the scores '{one.name}' give, "
            f"so they were left out. To use both, give {used.flag} {one.flag}."
        )
        notice = Notice("prediction-against-scores", message, "note")
        return replace(file, notices=[*file.notices, notice]) if rows and not used.family else file
    return file


def _settled(
    file: PredictionsFile,
    question: Question,
    families: list[Family],
    own_gold: bool,
    is_rated: bool,
) -> tuple[PredictionsFile, _Candidate | None]:
    families = families if SCORES_ROLE in question.roles else []
    if SCORES_ROLE in file.named and SCORES_ROLE in question.roles:
        families = [named_family(file.table, families, file.named[SCORES_ROLE])]
    unlike_gold = (f for f in families if not f.holds_gold or SCORES_ROLE in file.named)
    scores = [_Candidate(file, question, family.pattern, family) for family in unlike_gold]
    in_family = {key for family in families for key in family.columns.values()}
    columns = [one for one in _columns(file, question) if one.key not in in_family]
    found = [one for one in columns if not SAYS_GOLD.search(one.key) or one.role in file.named]
    found = sorted([*found, *scores], key=lambda one: (one.role == "answer", not one.tells))
    named = [
        one
        for one in found
        if one.role in file.named and (one.family or one.key == file.columns.get(one.role))
        if not (is_rated and one.role == "answer" and len(question.roles) > 1)
    ]
    filled = [one for one in found if one.is_filled]
    if not any(one.family or SAYS_PREDICTED.search(one.key) for one in filled):
        filled += _unread(file, question)
    # With --data, a file's `label` is as often the prediction as the gold.
    label = None if own_gold or "gold" in file.named else file.columns.get("gold")
    if label and not SAYS_GOLD.search(label) and "prediction" in question.roles:
        last = _Candidate(file, question, label)
        filled = filled or [last, *([] if named else _coded(file, last))]
    else:
        label = None
    if not (used := next(iter(named), None) or _choose(file, filled or found[:1])):
        return file, None
    if not named:
        _refuse_gold_as_prediction(used, filled)
        if problem := question.doubt(used.answers, used.family):
            raise AmbiguousError(
                f"{file.table.path}: '{used.name}' {problem}, or confirm them with {used.flag}."
            )
    if own_gold:
        _refuse_other_gold(used, columns)
    roles = {role: key for role, key in file.columns.items() if key != used.key}
    if label and _Candidate(file, question, label).repeats(used):
        roles.pop("gold", None)
    if "prediction" in question.roles:
        roles.pop("prediction", None)
    # Raw text stands in for an empty prediction, which a copy of the gold must not.
    text = next((one for one in columns if one.key == roles.get("answer")), None)
    if text and not (file.tool or is_rated or "answer" in file.named) and text.is_gold:
        del roles["answer"]
    roles |= {} if used.family else {used.role: used.key}
    return replace(_with_scores(used, scores), columns=roles), used


def _failures(file: PredictionsFile, key: str, used: _Candidate | None) -> pl.Series:
    """Why each row failed by this column, which may instead tell right answers from wrong ones."""
    why = causes(file.table, key)
    if not (used and why.count()) or "failure" in file.named or why.is_in(CAUSES).any():
        return why
    failed, agree = why.is_not_null().to_numpy(), used.question.agree
    if agree(used.answers[failed], used.answers[failed][:1]).all():
        return why  # A failed row has no answer, or a default one.
    if (failed != agree(used.answers, used.question.gold)).all():
        return why.clear(len(why))
    if key == "failure":
        return why
    raise file.table.error(
        int(failed.argmax()),
        f"'{file.table.headers[key]}' may mark this answer as failed. To count such rows as "
        f"failures, give --column failure={key}, and else --column failure=none.",
    )


def _with_failures(
    file: PredictionsFile, used: _Candidate | None, families: list[Family]
) -> PredictionsFile:
    """One `failure` column, out of all that mark rows as failed, such as `error` or `success`."""
    table, own = file.table, file.columns.get("failure")
    found = {own: _failures(file, own, used)} if own else {}
    for key in file.free if used and not file.tool and "failure" not in file.named else ():
        if marks_failures(table, key) and (why := _failures(file, key, used)).count():
            found[key] = why
    sure = (one for one in families if one == file.scores or (one.is_usual and one.pattern != "*"))
    marked = [why for one in sure if (why := placeholders(table, one)).count()]
    if not (first := next(iter(found), "(failure)" if marked else None)):
        return file
    table = table.with_columns({first: pl.coalesce(*found.values(), *marked)})
    return replace(file, table=table, columns={**file.columns, "failure": first})


def settle_columns(
    file: PredictionsFile, truth: pl.DataFrame, protocol: ProtocolRecord, *, own_gold: bool
) -> PredictionsFile:
    """The file with its prediction and its scores chosen. `truth` has each row's sample."""
    families, used = file.families(protocol), None
    questions = [q for kind in kinds_of(protocol) for q in kind.questions(file, truth)]
    # A text that is rated comes first, as the other kinds may read their answers out of it.
    for question in sorted(questions, key=lambda question: question.roles != ("answer",)):
        file, found = _settled(file, question, families, own_gold, bool(protocol.setting("rouge")))
        used = found or used
    return _with_failures(file, used, families)
