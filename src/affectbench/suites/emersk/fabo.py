"""FABO: face and body videos. Its own layout is unknown to us, so it is read in ours."""

import re

from affectbench.core.records import Record
from affectbench.datasets.reader import Reader
from affectbench.suites.emersk.documented import below_class, documented_layouts

_SUBJECT = re.compile(r"(?i)(?:subject|sub|s)[ _-]?0*(\d+)(?![a-z\d])")


def _subject(record: Record) -> str | None:
    """A folder or file name that starts as S001 does. Other folders may be cameras."""
    found = next(filter(None, map(_SUBJECT.match, below_class(record))), None)
    return f"S{int(found[1]):03}" if found else None


READER = Reader(
    name="fabo",
    generic=True,
    title="FABO",
    obtain="From its authors, under a signed agreement.",
    layouts=documented_layouts(
        "'path', 'label' and 'subject'", "<class>/S001/*.avi, or <class>/S001_*.avi", _subject
    ),
    cropped=False,
)
