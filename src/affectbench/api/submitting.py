"""`submit`: a run's answers as the file that its benchmark's challenge takes."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from affectbench.benchmarks.catalog import benchmark_ids, find_benchmark
from affectbench.core.errors import OptionError, some
from affectbench.core.notices import Notice
from affectbench.core.plain import WithJson
from affectbench.scoring.joined import join_run
from affectbench.store.outputs import Outputs, inputs_of
from affectbench.store.run_folder import RunFolder


@dataclass(frozen=True)
class Submission(WithJson):
    """A file for a challenge. `stood_in` lists the samples that had no answer of their own."""

    benchmark: str
    file: str
    samples: int
    seed: int
    stood_in: list[str]
    warnings: list[Notice]


def submit(
    run: str | Path, out: str | Path, *, seed: int | None = None, overwrite: bool = False
) -> Submission:
    """Write a run's answers in the format that its benchmark declares. Nothing is sent."""
    file = Path(out)
    stored = RunFolder(Path(run)).read()
    protocol, seeds = stored.record.protocol, stored.record.model.seeds
    known = map(find_benchmark, benchmark_ids())
    formats = {found.id: found.submission for found in known if found.submission}
    if not (write := formats.get(protocol.name.id)):
        raise OptionError(
            f"{run} is a run of {protocol.benchmark}. Only {' and '.join(formats)} have a "
            "submission file."
        )
    if protocol.perturbation:
        raise OptionError(f"{run} is perturbed by {protocol.perturbation}. Submit the clean run.")
    if not stored.record.data.locations:
        raise OptionError(f"{run} does not know the samples' order. Score it again with --data.")
    if seed is not None and seed not in seeds:
        raise OptionError(f"{run} has no seed {seed}. It has: {some(seeds, 10)}.")
    joined, seed = join_run(stored), seeds[0] if seed is None else seed
    if joined.samples.height < protocol.samples:
        raise OptionError(
            f"{run} answers {joined.samples.height:,} of {protocol.samples:,} samples, and a "
            "submission has a line for each. Run again without --limit or --partial."
        )
    outputs = Outputs("submit", overwrite, inputs_of(stored.record, file))
    # The format may go by the file's name, so it gets that name in a folder of ours.
    with outputs.writing(file) as scratch, TemporaryDirectory() as folder:
        unanswered, warnings = write(joined, seed, named := Path(folder, file.name))
        shutil.copyfile(named, scratch)
    if stored.record.model.selection == "oracle":
        warnings.append(Notice("oracle", "The epoch or setting was chosen on the test set."))
    warnings += [notice for notice in stored.record.notices if notice.level == "warning"]
    return Submission(protocol.benchmark, str(file), protocol.samples, seed, unanswered, warnings)
