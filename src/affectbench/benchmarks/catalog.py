"""From a name, `suite/name[:variant][@version]`, to its declaration."""

from affectbench.benchmarks.base import Benchmark
from affectbench.core import registry
from affectbench.core.errors import OptionError, did_you_mean
from affectbench.core.names import BenchmarkName

# The suite that a name without one means.
USUAL_SUITE = "standard"


def benchmark_ids() -> list[str]:
    return registry.names("benchmarks")


def declarations(benchmark_id: str) -> tuple[Benchmark, ...]:
    """Every variant and version. An entry point holds one declaration or a tuple of them."""
    declared = registry.load("benchmarks", benchmark_id)
    return declared if isinstance(declared, tuple) else (declared,)


def _in_suite(suite: str) -> list[str]:
    return [known for known in benchmark_ids() if known.startswith(f"{suite.lower()}/")]


def suite_members(name: str | Benchmark) -> list[str]:
    """The benchmarks that a suite's or a mean's name stands for, each once; else none."""
    if isinstance(name, str) and "/" not in name:
        return [known for known in _in_suite(name) if not declarations(known)[0].parts]
    return list(find_benchmark(name).parts)


def find_mean(name: str | Benchmark) -> Benchmark | None:
    """The benchmark of this name, if it is a mean over others."""
    if isinstance(name, str) and "/" not in name:
        return None
    return found if (found := find_benchmark(name)).parts else None


def mean_over(benchmark_id: str) -> Benchmark | None:
    """The first installed mean that has this benchmark as a part. Its own suite's come first."""
    known = map(find_benchmark, (*_in_suite(benchmark_id.partition("/")[0]), *benchmark_ids()))
    return next((found for found in known if benchmark_id in found.parts), None)


def find_benchmark(name: str | Benchmark) -> Benchmark:
    if isinstance(name, Benchmark):
        return name
    parsed = BenchmarkName.parse(name.strip().lower())
    if (usual := f"{USUAL_SUITE}/{parsed.id}") in benchmark_ids():
        parsed = parsed._replace(id=usual)
    if parsed.id not in benchmark_ids():
        alike = _in_suite(name) or [i for i in benchmark_ids() if i.endswith(f"/{name.lower()}")]
        hint = f" Choose one of: {', '.join(alike)}." if alike else ""
        raise OptionError(
            f"'{name}' is not a benchmark.{hint or did_you_mean(name, benchmark_ids())} "
            "`affectbench list` shows them all."
        )
    known = declarations(parsed.id)
    variant = parsed.variant or known[0].variant
    matching = [
        benchmark
        for benchmark in known
        if benchmark.variant == variant and parsed.version in ("", str(benchmark.version))
    ]
    if not matching:
        names = ", ".join(benchmark.full_name for benchmark in known)
        raise OptionError(
            f"There is no '{name}'. Use one of: {names}. The run folders of a retired version "
            "still score, compare and report."
        )
    return max(matching, key=lambda benchmark: benchmark.version)


def newest_of(stored: str) -> Benchmark:
    """For a stored run's benchmark, whose own version may be retired."""
    name = BenchmarkName.parse(stored)
    known = declarations(name.id) if name.id in benchmark_ids() else ()
    return next((b for b in known if b.name == name), None) or find_benchmark(name.unversioned)
