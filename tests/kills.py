"""Kill runs at random moments, and check that nothing recorded is lost or computed again.

python tests/kills.py 50
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from command_line import COMMAND
from mock_server import judging, serving
from toy_models import write_colours, write_model

from affectbench.core.hashing import opaque_key
from affectbench.judge.prompt import PROBE_PAIRS
from affectbench.synthetic import write_faces

RESTART = object()
LOGGING = """
import time
def log(*words):
    with (Path(__file__).parent / "work.log").open("a") as file:
        print(*words, sep="\\n", file=file)
"""
PREDICTOR = """
class Mine(Perfect):
    files = ()
    def predict(self, samples):
        log(*(sample.key for sample in samples))
        time.sleep(0.01)
        return super().predict(samples)
"""
NETWORK = """
from torch import nn
from affectbench.models.torch.classifier import TorchClassifier
from affectbench.training import loop
from affectbench.training.supervised import Supervised

loop.SECONDS_BETWEEN_CHECKPOINTS = 0.05

class Logged(Supervised):
    def update(self, batch, progress):
        log(int(progress * self.epochs * STEPS))
        time.sleep(0.01)
        return super().update(batch, progress)

class Mine(TorchClassifier):
    def build(self, classes):
        return nn.Sequential(nn.Flatten(), nn.Dropout(), nn.Linear(48 * 48, classes))
    def stages(self, train, adapt):
        return [lambda: Logged(self.network, train, self.classes, self.feed, self.recipe)]
"""


def whole_lines(file):
    return file.read_text().split("\n")[:-1] if file.exists() else []


class Inference:
    """`recorded` names the work that is safely on disk, and `computed` all that was ever begun."""

    def __init__(self, folder):
        self.folder = folder
        model, data = write_model(folder, LOGGING + PREDICTOR), write_colours(folder / "d", test=30)
        self.words = ["run", "custom/emotion", "--model", model, "--data", data, "--batch-size", 2]
        self.words += ["--no-batch-check"]  # It asks again on purpose.

    def rows(self, out):
        journals = out.glob("jobs/*/predictions.jsonl")
        return [json.loads(line) for file in journals for line in whole_lines(file)]

    def recorded(self, out):
        return {opaque_key(row["id"]) for row in self.rows(out)}

    def computed(self):
        return whole_lines(self.folder / "work.log")

    def outcome(self, out):
        rows = self.rows(out)
        assert max(Counter(row["id"] for row in rows).values()) == 1, "An id is stored twice."
        metrics = json.loads((out / "scores.json").read_text())["metrics"]
        return sorted(rows, key=lambda row: row["id"]), metrics


class Training(Inference):
    STEPS, EPOCHS = 7, 15

    def __init__(self, folder):
        self.folder = folder
        model = write_model(folder, f"STEPS = {self.STEPS}{LOGGING}{NETWORK}")
        data = write_faces(folder / "faces", subjects=5, takes=1)
        self.words = ["run", "custom/emotion", "--model", model, "--data", data]
        self.words += ["--split", "holdout", "--set", "batch_size=3", "--set", "device=cpu"]
        self.words += ["--set", f"epochs={self.EPOCHS}"]

    def recorded(self, out):
        from safetensors import safe_open

        job, steps = out / "jobs/fit-fold01-seed0", 0
        if (job / "fit.json").exists():
            steps = self.STEPS * self.EPOCHS
        elif (job / "checkpoint.safetensors").exists():
            with safe_open(job / "checkpoint.safetensors", "np") as stored:
                state = dict(json.loads(stored.metadata()["state"])["pairs"])
            position = dict(state["position"]["pairs"])
            steps = position["epoch"] * self.STEPS + position["step"]
        return set(map(str, range(steps)))


class Judging(Inference):
    def __init__(self, folder, server):
        self.server = server
        rows = [{"id": f"a{n}", "reference": "A smile.", "answer": f"a{n}"} for n in range(100)]
        (folder / "answers.json").write_text(json.dumps(rows))
        self.words = ["score", "custom/reasoning", folder / "answers.json", "--judge", "openai:m"]
        self.words += ["--judge-base-url", server.url, "--judge-workers", 2]

    def recorded(self, out):
        """The judge of this test names each answer in its verdict."""
        found = set()
        for file in out.with_suffix(".cache").glob("verdicts/*"):
            for line in file.read_text().splitlines():
                with suppress(ValueError):
                    found.add(json.loads(line)[2].rpartition("\n")[2])
        return found

    def computed(self):
        """Before its probe, a command asks for stored verdicts on purpose."""
        asked, probed = [], False
        for request in list(self.server.requests):
            probed = request is not RESTART and (probed or request.texts in PROBE_PAIRS)
            asked += [request.texts[1]] if probed and request.texts not in PROBE_PAIRS else []
        return asked


def slow_judge(request):
    time.sleep(0.02)
    answer = request.texts[1]
    if request.texts in PROBE_PAIRS:
        return judging({})(request)
    return f"Score: {len(answer)}\n\n{answer}"


def start(work, out):
    if isinstance(work, Judging):
        work.server.requests.append(RESTART)
    environment = os.environ | {"AFFECTBENCH_CACHE": str(out.with_suffix(".cache"))}
    command = [*COMMAND, *map(str, work.words), "--out", out]
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )


def attempt(work, out, wait=None):
    """One start of the command, killed after `wait(process, before)`. True if it finished."""
    recorded, before = work.recorded(out), len(work.computed())
    with start(work, out) as process:
        if wait:
            wait(process, before)
            process.kill()
        message = process.communicate()[1]
    assert process.returncode in (0, -9), message.decode()
    assert recorded <= work.recorded(out), "A recorded result was lost."
    assert recorded.isdisjoint(work.computed()[before:]), "A recorded result was computed again."
    return process.returncode == 0


def survive(work, kills, folder, dice):
    """Returns how many of the kills fell in the middle of the work."""

    def random_moment(process, before):
        if dice.random() < 0.2:  # Also while it starts up, writes its record or scores.
            with suppress(subprocess.TimeoutExpired):
                process.wait(dice.uniform(0, whole_run))
            return
        while len(work.computed()) == before and process.poll() is None:
            time.sleep(0.01)
        time.sleep(dice.uniform(0, 0.6))

    began = time.monotonic()
    attempt(work, folder / "clean")
    whole_run, everything = time.monotonic() - began, work.recorded(folder / "clean")
    clean, mid_work, runs = work.outcome(folder / "clean"), 0, 0
    while kills:
        out, runs = folder / f"run{runs}", runs + 1
        while not attempt(work, out, random_moment if kills else None):
            kills -= 1
            mid_work += set() < work.recorded(out) < everything
        assert work.outcome(out) == clean, "A resumed run differs from a clean one."
    return mid_work


def kill_at_random(kills, folder, seed=0):
    dice, mid_work = random.Random(seed), {}
    with serving(slow_judge) as server:
        kinds = {
            "inference": Inference,
            "training": Training,
            "judging": lambda f: Judging(f, server),
        }
        for number, (name, make) in enumerate(kinds.items()):
            (folder / name).mkdir()
            share = len(range(number, kills, len(kinds)))
            mid_work[name] = survive(make(folder / name), share, folder / name, dice)
    return mid_work


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        found = kill_at_random(int(sys.argv[1]), Path(scratch))
    print(f"Nothing was lost or repeated. Kills in the middle of the work: {found}")
