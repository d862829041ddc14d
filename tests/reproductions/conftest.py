import os
from pathlib import Path

import pytest

VARIABLE = "AFFECTBENCH_TEST_PAPERS"


@pytest.fixture
def clone():
    """Finds a path below the folder of cloned repositories that docs/reproductions.md lists."""

    def find(path):
        folder = os.environ.get(VARIABLE)
        if not (folder and Path(folder, path).exists()):
            pytest.skip(f"{VARIABLE} names no folder with {path}")
        return Path(folder, path).absolute()

    return find
