"""What a run's data is called in a paper, and what is cited for it."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from affectbench.benchmarks.catalog import newest_of
from affectbench.core import registry
from affectbench.core.errors import InputError
from affectbench.store.record import RunRecord, own_name

_KEY = re.compile(r"@\w+\s*\{\s*([^,\s]+)\s*,")


@dataclass(frozen=True)
class Source:
    """`bibtex` is a whole entry, or None where nothing is known to cite."""

    title: str
    bibtex: str | None = None

    @property
    def key(self) -> str | None:
        return found[1] if self.bibtex and (found := _KEY.search(self.bibtex)) else None


@cache
def _included() -> dict[str, str]:
    """Under keys of their own, which clash with none in the user's bibliography."""
    text = (files("affectbench.reporting") / "references.bib").read_text(encoding="utf-8")
    entries = {_KEY.findall(entry)[0]: entry for entry in text.strip().split("\n\n")}
    return {k: entry.replace(f"{{{k},", f"{{affectbench:{k},", 1) for k, entry in entries.items()}


def cited(title: str, citation: str | None) -> Source:
    whole = citation and citation.lstrip().startswith("@")
    return Source(title, citation if whole else _included().get(citation or ""))


@dataclass(frozen=True)
class Sources:
    """The data sets that were tested on, those only trained on, and the paper of the protocol."""

    tested: list[Source]
    trained: list[Source]
    protocol: Source | None

    @property
    def title(self) -> str:
        tested = " + ".join(source.title for source in self.tested)
        return f"{self.trained[0].title} to {tested}" if self.trained else tested


def sources_of(record: RunRecord) -> Sources:
    try:
        benchmark = newest_of(record.protocol.benchmark)
    except InputError:  # Its plug-in is not installed.
        return Sources([Source(record.protocol.name.id)], [], None)

    def source(name: str) -> Source:
        if benchmark.own_data:
            location = record.data.locations.get(name)
            return Source(own_name(location) if location else "our own data")
        reader = registry.load("datasets", name)
        return cited(reader.title, reader.citation or reader.name)

    only_trained = benchmark.training_only
    paper = (benchmark.paper or "").partition(",")[0] or benchmark.id
    return Sources(
        [source(name) for name in benchmark.datasets if name not in only_trained],
        [source(name) for name in only_trained if record.model.trained_here],
        cited(paper, benchmark.citation) if benchmark.citation else None,
    )
