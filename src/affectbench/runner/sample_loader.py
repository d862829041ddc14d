"""The samples that a model is trained or quantised on."""

from collections.abc import Sequence

from affectbench.core.errors import SampleError
from affectbench.core.progress import track
from affectbench.core.records import Record
from affectbench.core.samples import Sample
from affectbench.runner.plan import Plan, shuffled

_DECODED_BYTES_KEPT = 2**30


class SampleLoader:
    """Sets broken samples aside, and keeps decoded ones in memory while they fit."""

    def __init__(self, plan: Plan, seed: int) -> None:
        self._plan, self._seed, self._room = plan, seed, _DECODED_BYTES_KEPT
        self.failed: list[str] = []

    def samples(self, records: Sequence[Record], *, labelled: bool) -> dict[str, Sample]:
        loaded = {}
        for record in track(shuffled(records), "Reading"):
            sample = self._plan.sample(record, self._seed, labelled=labelled)
            try:
                self._room -= sample.load(keep=self._room > 0)
                loaded[record.id] = sample
            except SampleError:
                self.failed.append(record.id)
        return loaded
