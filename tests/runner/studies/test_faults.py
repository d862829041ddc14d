import errno
import os
import resource
import signal

import pytest
from command_line import cli, cli_json, process
from kills import kill_at_random
from toy_models import journal_rows, write_colours, write_model

from affectbench.store.journal import Journal


@pytest.fixture
def run(tmp_path):
    data = write_colours(tmp_path / "data", train=1, test=20)
    model = write_model(tmp_path, "", "Perfect")
    return ("run", "custom/emotion", "--model", model, "--data", data, "--out", tmp_path / "out")


def test_random_kills_lose_nothing_and_repeat_nothing(tmp_path):
    assert sum(kill_at_random(3, tmp_path).values()) >= 1


def test_a_full_disk_keeps_what_was_stored(run, tmp_path, monkeypatch):
    append = Journal.append

    def append_until_full(journal, seed, answered):
        if journal.count() < 64:
            return append(journal, seed, answered)
        with journal.path.open("a") as stream:
            stream.write('{"id": "test/fe')
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "append", append_until_full)
        assert "The disk is full" in cli(*run, status=1).stderr
    [job] = cli_json("status", tmp_path / "out")["runs"][0]["jobs"]
    assert "The disk is full" in job["reason"]
    assert "Resuming: 64 of 140" in cli(*run).stderr
    assert len(journal_rows(tmp_path / "out")) == 140


@pytest.mark.parametrize("room", [200, 10_000])
def test_a_write_that_the_system_cuts_short_is_resumed(run, tmp_path, room):
    def cap():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    # Python would keep its own cut-off bytecode, and fail on it ever after.
    cut = process(*run, preexec_fn=cap, env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"})
    assert cut.returncode == 1
    assert "The disk is full" in cut.stderr
    assert cli_json(*run)["correct"] == len(journal_rows(tmp_path / "out")) == 140


def test_a_model_that_runs_out_of_memory_keeps_its_answers(run, tmp_path):
    greedy = """
    class Perfect(Perfect):
        def predict(self, samples):
            if len(samples) < 32:
                np.zeros(2**50)
            return super().predict(samples)
    """
    write_model(tmp_path, greedy)
    assert "Unable to allocate" in cli(*run, status=1).stderr
    assert len(journal_rows(tmp_path / "out")) == 128


def test_damaged_cache_entries_are_made_again(run, tmp_path, monkeypatch):
    monkeypatch.setenv("AFFECTBENCH_CACHE", str(tmp_path / "cache"))
    clean = cli_json(*run)
    [entry] = (tmp_path / "cache").rglob("*.json")
    whole = entry.read_text()
    for damaged in (whole[:50], whole.replace("a", "b"), "[]"):
        entry.write_text(damaged)
        assert cli_json(*run) == clean
        assert entry.read_text() == whole
