"""Doubts that arise only with action units, texts and judges."""

from collections.abc import Iterator

from affectbench.core.errors import counted, some
from affectbench.core.notices import Notice
from affectbench.scoring.joined import JoinedRun
from affectbench.scoring.result import Result


def _units(joined: JoinedRun, result: Result) -> Iterator[Notice]:
    record = joined.run.record
    if result.unknown_aus:
        listed = some(f"{name} {count:,}" for name, count in result.unknown_aus.items())
        message = f"Samples whose gold is unknown are left out of that unit's counts: {listed}."
        yield Notice("unknown-aus", message, "note")
    if absent := [name for name, figures in result.per_au.items() if not figures.gold]:
        message = (
            f"No test sample has {some(absent, 10)}. In AU F1 such a unit is "
            f"{result.choices['absent_classes']}, or is 0 if the model names it."
        )
        yield Notice("absent-aus", message)
    lacking = [name for name in result.per_au if name not in record.model.classes]
    if lacking and record.model.classes and not result.classes:
        yield Notice("model-lacks-class", f"The model can never answer {some(lacking, 10)}.")
    if record.scoring.threshold is not None and result.per_au:
        message = (
            f"Units count as present from {record.scoring.threshold:g}. The score holds only if "
            "that threshold was chosen without the test set."
        )
        yield Notice("own-threshold", message)
    own, floor = result.metrics.get("au_f1"), result.floor
    if own and floor and "au_f1" in floor.metrics and own.value <= floor.metrics["au_f1"].value:
        message = (
            f"The model's AU F1 is no better than naming {floor.name}, which gives "
            f"{floor.metrics['au_f1'].value:.1%}."
        )
        yield Notice("no-better-than-majority", message)


def _replies(joined: JoinedRun, result: Result) -> Iterator[Notice]:
    if cut := result.endings.get("cut_off"):
        message = (
            f"{counted(cut, 'answer')} reached the token limit, and got scored as far as written. "
            "An unfinished think block is no answer. --set max_tokens=N raises the limit."
        )
        yield Notice("cut-off", message)
    if refused := result.endings.get("refused"):
        yield Notice("refused", f"The model refused to answer for {counted(refused, 'sample')}.")
    if joined.run.predictions["served_by"].drop_nulls().n_unique() > 1:
        message = f"The server answered as several models: {result.choices['served_by']}."
        yield Notice("several-models", message)
    if orders := result.option_orders:
        message = (
            f"Scores are the mean over {orders.orders} orders of the prompt's options. The answer "
            f"depends on the order for {orders.changed:.1%} of the samples."
        )
        yield Notice("option-order", message, "note")


def _judge(joined: JoinedRun, result: Result) -> Iterator[Notice]:
    if not (judge := result.judge):
        return
    if judge.partial:
        message = (
            f"The judge's score is partial: it gave a verdict for {judge.verdicts:,} of "
            f"{judge.asked:,} answers. The same command asks again for the others."
        )
        yield Notice("judge-partial", message)
    if judge.repeat_sd is not None:
        message = (
            f"Over {judge.repeats} repeats, the judge's verdicts on one answer have a standard "
            f"deviation of {judge.repeat_sd:.2f}."
        )
        yield Notice("judge-repeats", message, "note")


ANSWER_CHECKS = (_units, _replies, _judge)
