"""A toy that trains, can be told to fail, and logs what it does; and study files around it."""

import tomli_w
from toy_models import write_model

LEARNER = """
import os, time
HERE = Path(__file__).parent

class Mine(Perfect):
    files = ()

    def __init__(self, shift=0):
        self.shift = shift

    def fit(self, train, validation, adapt, context):
        with (HERE / "fits.log").open("a") as log:
            print(context.folder.name, os.environ.get("CUDA_VISIBLE_DEVICES"), file=log)
        while (HERE / "hold").exists():
            time.sleep(0.05)
        if (HERE / f"raise-{context.folder.name}").exists():
            raise MemoryError("no room")
        if (HERE / f"die-{context.folder.name}").exists():
            os.kill(os.getpid(), 9)
        self.noise = np.random.rand() / 100

    def predict(self, samples):
        return [np.roll(row, self.shift) + self.noise for row in super().predict(samples)]

    def save(self, folder):
        (folder / "noise").write_text(repr(self.noise))

    def load(self, folder):
        self.noise = float((folder / "noise").read_text())

class Forgetful(Mine):
    save = load = None
"""


def write_learner(folder, name="Mine"):
    return write_model(folder, LEARNER, name)


def fits(folder):
    """The name of each fit that has begun."""
    log = folder / "fits.log"
    return [line.split()[0] for line in log.read_text().splitlines()] if log.exists() else []


def write_study(folder, **keys):
    """Two folds of the toy subjects, which lie in `data`."""
    write_learner(folder)
    usual = {"benchmarks": ["custom/emotion"], "models": ["mine.py:Mine"], "data": "data"}
    (folder / "study.toml").write_text(tomli_w.dumps(usual | {"folds": 2} | keys))
    return folder / "study.toml"


def predictions(folder):
    """Every journal below a folder, as sorted lines."""
    files = sorted(folder.rglob("predictions.jsonl"))
    assert files
    return {file.relative_to(folder): sorted(file.read_text().splitlines()) for file in files}
