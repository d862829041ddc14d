import os
import shutil

import pytest
from slurm_cluster import PROGRAMS, slurm_cluster
from toy_models import write_subjects


@pytest.fixture
def subjects(tmp_path):
    return write_subjects(tmp_path / "data")


@pytest.fixture(scope="package")
def slurm(tmp_path_factory):
    if os.geteuid() or not all(map(shutil.which, PROGRAMS)):
        pytest.skip("needs root, and the packages slurmctld, slurmd, slurm-client and munge")
    with slurm_cluster(tmp_path_factory.mktemp("slurm")):
        yield
