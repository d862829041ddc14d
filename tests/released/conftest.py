import sys
from functools import cache

import pytest
from released import replay


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    """From a release's archive to its folder. Tests must not change it."""
    return cache(lambda archive: replay.unpack(archive, tmp_path_factory.mktemp("pinned") / "data"))


@pytest.fixture
def beside_the_data(release, unpacked, tmp_path, monkeypatch):
    for name in ("data", "look-alikes"):
        (tmp_path / name).symlink_to(unpacked(release / f"{name}.tar.xz"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def copy(release, unpacked, tmp_path, monkeypatch):
    """The working folder is a copy of the release's."""
    replay.lay_out(release, unpacked(release / "data.tar.xz"), tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    # A training goes on only in the precision that it began in, and these began without bf16.
    monkeypatch.setattr("torch.cpu._is_avx512_bf16_supported", lambda: False)
