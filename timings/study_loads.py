"""How often a study in one process builds each model and reads each data set.

    python timings/study_loads.py

Two ready models run on two drawn data sets. The script uses only what release 0.1.0 has too:
put that release's src on PYTHONPATH for its counts.
"""

import tempfile
from collections import Counter
from pathlib import Path
from unittest import mock

import tomli_w

import affectbench
from affectbench.datasets.reader import Reader
from affectbench.synthetic import write_faces

MODELS = """
from pathlib import Path

class First:
    classes, files = ("happy", "sad"), ()

    def __init__(self):
        with Path(__file__).with_name("built.log").open("a") as log:
            print(type(self).__name__, file=log)

    def predict(self, samples):
        return ["happy"] * len(samples)

class Second(First):
    pass
"""


def main():
    reads, read = Counter(), Reader.read

    def counted(reader, path, options):
        reads[path.parent.name] += 1
        return read(reader, path, options)

    with tempfile.TemporaryDirectory() as scratch, mock.patch.object(Reader, "read", counted):
        folder = Path(scratch)
        (folder / "models.py").write_text(MODELS)
        data = {name: str(write_faces(folder / name, subjects=2, takes=1)) for name in "AB"}
        runs = [{"data": path, "name": name} for name, path in data.items()]
        study = {
            "benchmarks": ["custom/emotion"],
            "models": ["models.py:First", "models.py:Second"],
        }
        study |= {"report": "report.md", "runs": runs}
        (folder / "study.toml").write_text(tomli_w.dumps(study))
        done = affectbench.study(folder / "study.toml")
        built = Counter((folder / "built.log").read_text().split())
    print(f"{len(done.results)} runs, with {Path(affectbench.__file__).parent}")
    for kind, counts in (("Model", built), ("Data set", reads)):
        for name, count in counts.items():
            print(f"{kind} {name}: {count}")


if __name__ == "__main__":
    main()
