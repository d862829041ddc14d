import os
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

# Importing it closes every logging handler. Inside a command, absl's then closes pytest's capture.
import submitit  # noqa: F401
from filelock import FileLock
from hypothesis import settings
from mock_server import dead_url
from platformdirs import user_cache_path

import affectbench
from affectbench.core.errors import IncompleteError
from affectbench.store import downloads, mediapipe
from affectbench.synthetic import write_faces

DATA_VARIABLE = "AFFECTBENCH_TEST_DATA"
MEDIAPIPE_FOLDER = Path(
    os.environ.get(mediapipe.VARIABLE) or user_cache_path("affectbench-tests") / "models"
)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "real_data" in item.fixturenames:
            item.add_marker("real_data")


def _may_skip(item):
    lacks_data = item.get_closest_marker("real_data") and not os.environ.get(DATA_VARIABLE)
    return lacks_data or item.get_closest_marker("may_skip")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("CI") and not _may_skip(item):
        report.outcome = "failed"
        report.longrepr = f"A skip fails in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _own_cache_and_no_data_root(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AFFECTBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("AFFECTBENCH_DATA", raising=False)
        patch.setenv(downloads.MIRROR, dead_url())  # No test may reach a model's real address.
        patch.delenv(mediapipe.VARIABLE, raising=False)
        yield


@pytest.fixture(autouse=True)
def _nothing_from_other_tests(request):
    """A test starts with an empty cache, and has the detectors' files only if it asks for them."""
    with TemporaryDirectory() as cache, pytest.MonkeyPatch.context() as patch:
        patch.setenv("AFFECTBENCH_CACHE", cache)
        if "mediapipe_models" not in request.fixturenames:
            patch.delenv(mediapipe.VARIABLE, raising=False)
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get(DATA_VARIABLE)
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


@pytest.fixture
def yunet(real_data, _nothing_from_other_tests):
    """Puts the detector into this test's cache."""
    affectbench.fetch(name="yunet", source=real_data / "models")


@pytest.fixture(scope="module")
def mediapipe_models():
    """Fetched once per machine, through pip."""
    try:
        with FileLock(user_cache_path("affectbench-tests", ensure_exists=True) / "models.lock"):
            mediapipe.fetch_models(MEDIAPIPE_FOLDER)
    except IncompleteError as error:
        pytest.skip(str(error))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(mediapipe.VARIABLE, str(MEDIAPIPE_FOLDER))
        yield MEDIAPIPE_FOLDER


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
