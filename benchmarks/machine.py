"""What every speed benchmark needs: the processor's name and a timer."""

import os
import platform
import time
from collections.abc import Callable
from pathlib import Path


def processor_name() -> str:
    """The processor and the number of cores that this process may use."""
    name = platform.processor() or platform.machine()
    cpuinfo = Path("/proc/cpuinfo")
    if cpuinfo.exists():
        for line in cpuinfo.read_text().splitlines():
            if line.startswith("model name"):
                name = line.partition(":")[2].strip()
                break
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return f"{name}, {cores} cores"


def best_of(rounds: int, work: Callable[[], object]) -> float:
    """The fewest seconds that `work` took. Noise only ever adds time."""
    seconds = []
    for _ in range(rounds):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return min(seconds)
