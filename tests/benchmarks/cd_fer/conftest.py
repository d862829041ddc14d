import pytest
from cd_fer_look_alikes import all_seven


@pytest.fixture(scope="session")
def seven_sets(tmp_path_factory):
    """A folder with both sources and the five targets. Tests must not change it."""
    return all_seven(tmp_path_factory.mktemp("cd-fer"))
