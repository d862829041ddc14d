"""A report's sections on stored explanations, from whoever can read them."""

from affectbench.core import registry
from affectbench.reporting.document import Block
from affectbench.reporting.leaderboards import Entry


def stream_blocks(entry: Entry) -> dict[str, list[Block]]:
    """Sections by title. A model that stored no explanations has none."""
    if entry.joined.run.predictions["explanation"].is_null().all():
        return {}
    readers = (registry.load("explanations", name) for name in registry.names("explanations"))
    return {title: blocks for read in readers for title, blocks in read(entry).items()}
