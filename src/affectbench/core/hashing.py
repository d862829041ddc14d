"""Fingerprints, opaque keys and seeded orders that don't depend on the process or platform."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path


def digest_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def digest_file(path: Path) -> str:
    return sha256_of(path)[:32]


def fingerprint(*parts: object) -> str:
    """A digest of values that JSON can hold."""
    return digest_bytes(json.dumps(parts, sort_keys=True, default=str).encode())


def opaque_key(sample_id: str) -> str:
    """A name for a sample that spells no label. The letter stops spreadsheets reading `12e4`."""
    return "k" + digest_bytes(sample_id.encode())[:16]


def derived_seed(seed: int, name: str) -> int:
    return int(digest_bytes(f"{seed}:{name}".encode())[:8], 16)


def seeded_order(names: Iterable[str], seed: int, purpose: str) -> list[str]:
    """A shuffle that depends only on the names, the seed and the purpose, not on their order."""
    return sorted(names, key=lambda name: digest_bytes(f"{purpose}:{seed}:{name}".encode()))
