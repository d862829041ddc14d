"""The versions of a benchmark whose streams are made from pictures of whole people."""

from dataclasses import replace

from affectbench.benchmarks.base import Benchmark
from affectbench.preprocess.streams import with_streams


def stream_versions(declared: Benchmark) -> tuple[Benchmark]:
    """Version 2 follows each person, reads several faces, and leaves out what it can't see."""
    return (replace(declared, version=2, prepare=with_streams, on_request=("faces",)),)
