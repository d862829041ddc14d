"""Labelled samples as conversations, in a folder that `datasets.load_dataset` and TRL read."""

import json
from collections.abc import Iterable
from pathlib import Path

from affectbench.core.samples import Sample, pictures_of
from affectbench.media.images import encode_png

INDEX = "metadata.jsonl"


def write_conversations(folder: Path, replies: Iterable[tuple[Sample, str]]) -> int:
    """Each sample with the reply to learn. Returns their number."""
    folder.mkdir(parents=True, exist_ok=True)
    lines = []
    for sample, reply in replies:
        files = {f"{sample.key}-{n}.png": one for n, one in enumerate(pictures_of(sample))}
        for name, pixels in files.items():
            (folder / name).write_bytes(encode_png(pixels))
        row = {
            "id": sample.key,
            "file_names": list(files),  # `datasets` turns these into the column `images`.
            "prompt": [{"role": "user", "content": sample.question}],
            "completion": [{"role": "assistant", "content": reply}],
            # Texts, since a column's type can't be told from empty lists and nulls.
            "gold": sample.reference.label,
            "aus": " ".join(sample.reference.units),
        }
        lines.append(json.dumps(row) + "\n")
    (folder / INDEX).write_text("".join(lines), encoding="utf-8")
    return len(lines)
