"""One run, taken apart."""

from collections.abc import Iterator, Mapping, Sequence

from affectbench.reporting.cells import texts
from affectbench.reporting.curves import learning_curves
from affectbench.reporting.document import (
    Block,
    Command,
    Facts,
    Notices,
    Paragraph,
    Section,
    Table,
)
from affectbench.reporting.kinds import kind_sections
from affectbench.reporting.leaderboards import Entry
from affectbench.reporting.methods import methods_paragraph
from affectbench.reporting.tables import fold_tables, gap_table, scores_table, slice_tables
from affectbench.scoring.answers import FAILURES, failures_count
from affectbench.scoring.result import Result

_MOST_FAILED_SAMPLES = 20


def run_section(
    entry: Entry, where: str, streams: Mapping[str, list[Block]], faces: Sequence[Section]
) -> Section:
    result = entry.result
    curves = learning_curves(entry)
    parts: dict[str, list[Block]] = {
        **kind_sections(entry.joined, result),
        **streams,
        "Failures": list(_failures(result, failures_count(entry.record.protocol))),
        "Slices": list(_slices(result)),
        "Folds": list(fold_tables(result)),
        "Learning curves": [curves] if curves else [],
    }
    notices = [*result.warnings, *result.notes]
    blocks: list[Block] = [
        scores_table(result),
        *([Notices(notices)] if notices else []),
        *(Section(title, found, result.marks) for title, found in parts.items() if found),
        *faces,
        Section("Choices", [_choices(entry)]),
        Section("Methods paragraph", [methods_paragraph([entry])]),
        Section("To repeat this run", [Command(result.command)]),
    ]
    return Section(f"{entry.name} on {where}", blocks, result.marks, f"run-{entry.number}")


def _slices(result: Result) -> Iterator[Block]:
    for column, table in zip(result.slices, slice_tables(result), strict=True):
        yield table
        yield from filter(None, [gap_table(result, column)])
        if column in result.gaps:
            yield Paragraph(result.gaps[column].verdict)


def _failures(result: Result, counted_as: str) -> Iterator[Block]:
    tally = [f"{FAILURES.get(kind, kind)}: {n:,}" for kind, n in result.failures.items() if n]
    if not tally:
        yield Paragraph("None: every sample got a valid answer.")
        return
    yield Paragraph(f"Counted {counted_as}{result.summed} ({'; '.join(tally)}).")
    listed = result.failed_samples[:_MOST_FAILED_SAMPLES]
    rows = [texts(s.id, FAILURES.get(s.failure, s.failure), s.detail or "") for s in listed]
    cut = len(listed) < len(result.failed_samples)
    notes = [f"The first {len(listed)}. The run's scores.json lists more."] if cut else []
    yield Table("Failed samples", ["Sample", "Failure", "Detail"], rows, "<<<", notes)


def _choices(entry: Entry) -> Facts:
    record = entry.record
    facts = {name.replace("_", " "): value for name, value in entry.result.choices.items()}
    further = {
        "settings": ", ".join(f"{key}={value}" for key, value in record.model.settings.items()),
        "seeds": ", ".join(map(str, record.model.seeds)) if record.model.trained_here else "",
        "tokens": ", ".join(f"{name}={count:,}" for name, count in entry.result.usage.items()),
        "trained on": ", ".join(record.model.trained_on),
        "versions": ", ".join(f"{name} {version}" for name, version in record.versions.items()),
    }
    return Facts(
        [(name.capitalize(), text) for name, text in [*facts.items(), *further.items()] if text]
    )
