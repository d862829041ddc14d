import os

import pytest


@pytest.fixture(autouse=True)
def _no_keys_and_no_verdicts(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith("OPENAI_") or name.endswith("_API_KEY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("AFFECTBENCH_CACHE", str(tmp_path / "cache"))


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The seconds that the client wanted to sleep between its tries."""
    wanted = []
    monkeypatch.setattr("affectbench.clients.chat.pause", wanted.append)
    return wanted
