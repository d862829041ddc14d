"""From a name, `suite/name[:variant][@version]`, to its declaration."""

import re

from affectbench.benchmarks.base import Benchmark
from affectbench.core import registry
from affectbench.core.errors import InputError, did_you_mean

_NAME = re.compile(r"(?P<id>[^:@]+)(?::(?P<variant>[^@]+))?(?:@(?P<version>\d+))?")


def benchmark_ids() -> list[str]:
    return registry.names("benchmarks")


def declarations(benchmark_id: str) -> tuple[Benchmark, ...]:
    """Every variant and version. An entry point holds one declaration or a tuple of them."""
    declared = registry.load("benchmarks", benchmark_id)
    return declared if isinstance(declared, tuple) else (declared,)


def suite_members(name: str | Benchmark) -> list[str]:
    """The benchmarks that a suite's name stands for; none if it is no suite."""
    if isinstance(name, Benchmark):
        return []
    return [known for known in benchmark_ids() if known.startswith(f"{name.lower()}/")]


def find_benchmark(name: str | Benchmark) -> Benchmark:
    if isinstance(name, Benchmark):
        return name
    parsed = _NAME.fullmatch(name.strip().lower())
    if parsed is None or parsed["id"] not in benchmark_ids():
        alike = suite_members(name) or [
            i for i in benchmark_ids() if i.endswith(f"/{name.lower()}")
        ]
        hint = f" Choose one of: {', '.join(alike)}." if alike else ""
        raise InputError(
            f"'{name}' is not a benchmark.{hint or did_you_mean(name, benchmark_ids())} "
            "`affectbench list` shows them all."
        )
    known = declarations(parsed["id"])
    variant = parsed["variant"] or known[0].variant
    matching = [
        benchmark
        for benchmark in known
        if benchmark.variant == variant and parsed["version"] in (None, str(benchmark.version))
    ]
    if not matching:
        names = ", ".join(benchmark.full_name for benchmark in known)
        raise InputError(f"There is no '{name}'. Use one of: {names}.")
    return max(matching, key=lambda benchmark: benchmark.version)
