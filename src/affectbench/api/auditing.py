"""`audit`."""

from affectbench.auditing.findings import Audit, Finding, find_problems
from affectbench.auditing.pixels import all_records
from affectbench.benchmarks.base import Benchmark
from affectbench.benchmarks.catalog import find_benchmark, find_mean, suite_members
from affectbench.benchmarks.locating import DataPaths, as_one_of_several
from affectbench.benchmarks.task import load_task
from affectbench.core.errors import DataNotFoundError
from affectbench.core.options import DataOptions
from affectbench.runner.records import checked
from affectbench.runner.suites import for_each_member


def audit(
    benchmark: str | Benchmark, data: DataPaths = None, *, data_options: DataOptions | None = None
) -> Audit:
    """Look for copies across splits, shared groups, broken files and wrong counts."""
    if suite_members(benchmark):

        def of_member(name: str) -> Audit:
            own = as_one_of_several(find_benchmark(name), data)
            return audit(name, own, data_options=data_options)

        parts, notes = for_each_member(str(benchmark), of_member)
        mean = find_mean(benchmark)
        absent = [Finding(note.code, 1, note.message) for note in notes if mean]
        name = mean.full_name if mean else str(benchmark)
        return Audit(name, sum(part.images for part in parts), absent, parts)
    found = find_benchmark(benchmark)
    try:
        task, findings = load_task(found, data, checked(data_options), trains=True), []
    except DataNotFoundError as error:
        if not found.training_only:
            raise
        task = load_task(found, data, checked(data_options), trains=False)
        findings = [Finding("source-absent", 1, f"{str(error).split('. ')[0]}.")]
    findings += find_problems(task.folds)
    findings += [Finding(n.code, 1, n.message) for n in task.notices if n.level == "warning"]
    if not any(fold.train for fold in task.folds):
        message = "The data has no training split, so no test image was checked against one."
        findings.append(Finding("no-training-split", 1, message))
    return Audit(found.full_name, len(all_records(task.folds)), findings)
