import os
import tarfile
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings
from platformdirs import user_cache_path

from affectbench.core.errors import IncompleteError
from affectbench.store import mediapipe
from affectbench.synthetic.faces import write_faces

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("may_skip"):
        report.outcome = "failed"
        report.longrepr = f"A skip fails in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _own_cache_and_no_data_root(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AFFECTBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("AFFECTBENCH_DATA", raising=False)
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("AFFECTBENCH_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("AFFECTBENCH_TEST_DATA does not name the folder of real test data")
    return Path(folder).resolve()


def _unpacked(archive):
    """Unpacked once per machine. Tests must not write into it."""
    name = archive.name.removesuffix(".tar.xz")
    target = user_cache_path("affectbench-tests") / f"{name}-{archive.stat().st_size}"
    target.mkdir(parents=True, exist_ok=True)
    with FileLock(target / ".lock"):
        if not (target / ".whole").exists():
            with tarfile.open(archive) as files:
                files.extractall(target, filter="data")
            (target / ".whole").touch()
    return target / name


@pytest.fixture(scope="session")
def fer2013(real_data):
    return _unpacked(real_data / "fer2013.tar.xz")


@pytest.fixture(scope="session")
def london(real_data):
    return _unpacked(real_data / "london.tar.xz")


@pytest.fixture(scope="session")
def cmu_faces(real_data):
    return _unpacked(real_data / "cmu-faces.tar.xz")


@pytest.fixture(scope="session")
def mini_xception(real_data):
    return real_data / "models" / "mini_xception.toml"


@pytest.fixture(scope="session")
def mediapipe_models():
    """Fetched once per machine, through pip."""
    folder = os.environ.get(mediapipe.VARIABLE) or user_cache_path("affectbench-tests") / "models"
    try:
        mediapipe.fetch_models(Path(folder))
    except IncompleteError as error:
        pytest.skip(str(error))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(mediapipe.VARIABLE, str(folder))
        yield Path(folder)


@pytest.fixture(scope="session")
def drawn_faces(tmp_path_factory):
    """The manifest of 10 synthetic subjects, 7 classes, 2 takes. Tests must not change it."""
    return write_faces(tmp_path_factory.mktemp("drawn") / "faces", subjects=10, takes=2)


@pytest.fixture(scope="session")
def trained_cnn(drawn_faces, tmp_path_factory):
    """The run folder of a small network trained on the drawn faces. Tests must not change it."""
    from command_line import cli
    from tiny_torch import training

    out = tmp_path_factory.mktemp("trained") / "run"
    cli(*training(drawn_faces, out, epochs=25, batch_size=16, patience=0))
    return out
