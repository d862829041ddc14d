"""`audit`."""

from affectbench.api.records import checked
from affectbench.api.suites import for_each_member
from affectbench.auditing.findings import Audit, Finding, find_problems
from affectbench.auditing.pixels import all_records
from affectbench.benchmarks.base import Benchmark
from affectbench.benchmarks.catalog import find_benchmark, suite_members
from affectbench.benchmarks.task import DataPaths, load_task
from affectbench.core.options import DataOptions


def audit(
    benchmark: str | Benchmark, data: DataPaths = None, *, data_options: DataOptions | None = None
) -> Audit:
    """Look for copies across splits, shared groups, broken files and wrong counts."""
    if suite_members(benchmark):
        parts, _ = for_each_member(
            str(benchmark), lambda name: audit(name, data, data_options=data_options)
        )
        return Audit(str(benchmark), sum(part.images for part in parts), parts=parts)
    found = find_benchmark(benchmark)
    task = load_task(found, data, checked(data_options), trains=True)
    findings = find_problems(task.folds)
    findings += [Finding(n.code, 1, n.message) for n in task.notices if n.level == "warning"]
    if not any(fold.train for fold in task.folds):
        message = "The data has no training split, so no test image was checked against one."
        findings.append(Finding("no-training-split", 1, message))
    return Audit(found.full_name, len(all_records(task.folds)), findings)
