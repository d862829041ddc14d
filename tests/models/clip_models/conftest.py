from types import SimpleNamespace

import pytest

from affectbench.core.records import Record, Target
from affectbench.core.samples import Sample


@pytest.fixture(scope="session")
def sample_of():
    """Makes a sample of arrays in memory."""

    def make(name, label=None, **arrays):
        inputs = {key: SimpleNamespace(load=array.copy) for key, array in arrays.items()}
        return Sample(Record(name, Target(label), inputs), labelled=True)

    return make
