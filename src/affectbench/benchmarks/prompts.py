"""What a language model is asked. The words are ours, and any change to them is a new version."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from affectbench.benchmarks.task import Task
from affectbench.core.action_units import FACS_NAMES, format_units, unit_name
from affectbench.core.errors import NotFoundError, OptionError
from affectbench.core.hashing import digest_bytes, seeded_order
from affectbench.core.model import InMemory, Text
from affectbench.core.records import Record, Source, Target
from affectbench.tables.formats import read_text

VERSION = 1
_DEFAULT_QUESTION = "What does this face express?"
_PLACEHOLDER = re.compile(r"\{( *[^\W\d]\w* *)\}")
_PLACEHOLDERS = ("question", "options", "units")

_ONE_WORD = "Name the emotion on this face. Reply with exactly one word out of: {options}."
_UNITS = (
    "Which of these facial action units are active on this face? {units}. "
    "Reply with the codes of the active ones only, or with none."
)
_THINK = (
    "{question}\nBetween <think> and </think>, describe in one short paragraph what the face "
    "does. After each movement that you see, put its action unit code in parentheses. Leave out "
    "what you don't see. The codes: {units}."
)
_FRAMES = "The pictures are frames of one video clip, in order. "
_CONCLUDE = "\nThen, between <answer> and </answer>, give exactly one word out of: {options}."


@dataclass(frozen=True)
class Reference:
    """The right reply to a prompt, and the gold that it states. `written` is False if we made it
    from that gold, for want of a reference text.
    """

    reply: str
    label: str
    units: tuple[str, ...]
    written: bool


@dataclass(frozen=True)
class Prompt:
    name: str
    template: str
    classes: tuple[str, ...]
    units: tuple[int, ...]
    scores_text: bool

    def inputs(self, record: Record, order: int, *, labelled: bool) -> dict[str, Source]:
        """What a sample gains: this prompt as its `question`, and if labelled its `reference`."""
        inputs: dict[str, Source] = {"question": Text(self.render(record, order))}
        if labelled:
            inputs["reference"] = InMemory(self.reference(record.target))
        return inputs

    def reference(self, target: Target) -> Reference:
        """In the form that the prompt asks for. Its reply is empty where the gold gives none."""
        label = str(target.label) if target.label in self.classes else ""
        coded = target.action_units
        units = sorted(coded.present.intersection(self.units)) if coded else []
        thinks, text = "<think>" in self.template, (target.text or "").strip()
        text = text if thinks or self.scores_text else ""
        answer = f"<answer>{label}</answer>" if label and "<answer>" in self.template else label
        if thinks and "<think>" not in text and (text or label or coded):
            seen = ", ".join(f"{FACS_NAMES.get(n, '')} ({unit_name(n)})".strip() for n in units)
            reply = f"<think>{text or seen}</think>\n{answer}".strip()
        else:
            reply = text or answer or (format_units(units) if coded else "")
        return Reference(reply, label, tuple(map(unit_name, units)), bool(text))

    def render(self, record: Record, order: int) -> str:
        own = record.inputs.get("question")
        return self._filled(own.load() if own else _DEFAULT_QUESTION, order)

    def _filled(self, question: str, order: int) -> str:
        units = [f"{unit_name(n)} {FACS_NAMES.get(n, '')}".strip() for n in self.units]
        values = {
            "question": question,
            "options": ", ".join(_reordered(self.classes, order)),
            "units": ", ".join(_reordered(units, order)),
        }
        # In one pass: braces in a question or a class's name stay as they are.
        return _PLACEHOLDER.sub(lambda match: values[match[1]], self.template)

    @property
    def lists_options(self) -> bool:
        return self._filled("", 0) != self._filled("", 1)

    def describe(self) -> str:
        return (
            f"{self.name} (hash {digest_bytes(self._filled(_DEFAULT_QUESTION, 0).encode())[:12]})"
        )


def _reordered(options: Sequence[str], order: int) -> Sequence[str]:
    """0 is the benchmark's order, 1 its reverse, and the others are seeded shuffles."""
    if order < 2:
        return options[::-1] if order else options
    return seeded_order(options, order, "options")


def find_prompt(task: Task, name: str | Path | None) -> Prompt:
    units = tuple(task.declared.setting("action_units") or ())
    if not (task.classes or units or task.benchmark.rouge):
        raise OptionError(
            f"{task.benchmark.id} asks for numbers, which are not read out of text. Wrap the "
            "language model in a class that returns them."
        )
    built_in = {"reasoning": _THINK + (_CONCLUDE if task.classes else "")}
    if not task.benchmark.rouge:
        built_in = ({"one-word": _ONE_WORD} if task.classes else {"units": _UNITS}) | built_in
    name, units = str(name or next(iter(built_in))), units or tuple(FACS_NAMES)
    rest = task.classes, units, bool(task.benchmark.rouge)
    if name in built_in:
        template = _FRAMES * task.benchmark.has_plain_clips + built_in[name]
        return Prompt(f"{name}@{VERSION}", template, *rest)
    if not Path(name).is_file():
        raise NotFoundError(
            f"--prompt '{name}' is no file, and {task.benchmark.id} has: {', '.join(built_in)}."
        )
    template = "\n".join(read_text(Path(name)).splitlines()).strip()
    if not template:
        raise OptionError(f"The prompt file {name} is empty. Write the prompt into it.")
    for word in _PLACEHOLDER.findall(template):
        if word not in _PLACEHOLDERS:
            raise OptionError(
                f"The prompt file {name} has {{{word}}}, which is no placeholder. Write "
                "{question}, {options} or {units}, or leave out the braces."
            )
    return Prompt(Path(name).name, template, *rest)
