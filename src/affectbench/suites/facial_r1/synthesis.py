"""Further training texts: a model is told a face's gold, and a reply that agrees is kept."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from affectbench.benchmarks.prompts import Reference
from affectbench.core.action_units import unit_name
from affectbench.core.model import InMemory, ModelInfo
from affectbench.core.parallel import batches, map_unordered
from affectbench.core.progress import progress
from affectbench.core.records import Record, Target
from affectbench.core.samples import Sample
from affectbench.store.files import append_line, appended_lines
from affectbench.suites.facial_r1.parser import block, read_label, read_units

_TRIES = 6


def _faults(text: str, gold: Reference) -> list[str]:
    """What keeps a reply from being learned. An empty gold is not checked."""
    named = set(map(unit_name, read_units(text) or ()))
    found = [] if (block(text, "think") or "").strip() else ["it has no closed <think> block"]
    if gold.units:
        found += [f"it lacks {unit}" for unit in gold.units if unit not in named]
        found += [f"{unit} is not on this face" for unit in sorted(named - {*gold.units})]
    if gold.label and not (block(text, "answer") and read_label(text, [gold.label])):
        found.append(f"it must end in <answer>{gold.label}</answer>")
    return found


def _told(sample: Sample, complaints: Sequence[str]) -> Sample:
    gold = sample.reference
    lines = [sample.question, "Write as if you had seen the following for yourself."]
    lines += [f"The action units are exactly: {', '.join(gold.units)}."] if gold.units else []
    lines += [f"The emotion is: {gold.label}."] if gold.label else []
    inputs = {
        "image": sample.image,
        "clip": sample.clip,
        "question": "\n".join([*lines, *complaints]),
    }
    return Sample(Record(sample.key, Target(), {k: InMemory(v) for k, v in inputs.items()}))


def _texts(writer: Any, samples: Sequence[Sample]) -> dict[str, str | None]:
    texts: dict[str, str | None] = {sample.key: None for sample in samples}
    complaints: dict[str, list[str]] = {sample.key: [] for sample in samples}
    for _ in range(_TRIES):
        if not (left := [sample for sample in samples if texts[sample.key] is None]):
            break
        replies = writer.predict([_told(sample, complaints[sample.key]) for sample in left])
        for sample, reply in zip(left, replies, strict=True):
            text = str(getattr(reply, "text", reply) or "").strip()
            if found := _faults(text, sample.reference):
                complaints[sample.key].append(f"An earlier reply was wrong: {'; '.join(found)}.")
            else:
                texts[sample.key] = text
    return texts


def synthesised(
    writer: Any, info: ModelInfo, samples: Sequence[Sample], journal: Path
) -> dict[str, str]:
    """The kept texts by key. The journal spares a resumed run what was asked before."""
    texts = {key: text for line in appended_lines(journal) for key, text in line.items()}
    work = batches([sample for sample in samples if sample.key not in texts], info.batch_size)
    workers = (info.thread_safe and info.workers) or 1
    with progress("Synthesis", len(samples), len(texts)) as advance:
        for found in map_unordered(lambda batch: _texts(writer, batch), work, workers):
            append_line(journal, found)
            texts |= found
            advance(len(found))
    return {key: text for key, text in sorted(texts.items()) if text}
