"""A judge's usable replies: JSON Lines, only ever appended to, shared by all runs."""

import json
from contextlib import suppress

from affectbench.core.hashing import fingerprint
from affectbench.core.model import Answer
from affectbench.store.cache import cache_folder


class VerdictCache:
    """A torn or damaged line is asked for again. A read-only cache is no error."""

    def __init__(self, *judge: str) -> None:
        self.path = cache_folder() / "verdicts" / f"{fingerprint(*judge)}.jsonl"

    def read(self) -> dict[str, Answer]:
        replies: dict[str, Answer] = {}
        with suppress(OSError), self.path.open("rb") as lines:
            for line in lines:
                with suppress(ValueError, TypeError):
                    checksum, key, text, served_by = json.loads(line)
                    if checksum == fingerprint(key, text, served_by):
                        replies.setdefault(key, Answer(text, served_by=served_by))
        return replies

    def add(self, key: str, reply: Answer) -> None:
        row = (key, reply.text, reply.served_by)
        with suppress(OSError):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            # One write, so threads and processes don't mix lines. The newline ends a torn one.
            with self.path.open("ab", buffering=0) as stream:
                stream.write(f"\n{json.dumps([fingerprint(*row), *row])}".encode())
