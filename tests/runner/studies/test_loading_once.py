"""A study in one process loads each model and data set once, and never keeps a stale one."""

from collections import Counter

import pytest
import tomli_w
from command_line import cli, cli_json
from toy_models import write_model, write_onnx, write_subjects

from affectbench.datasets.reader import Reader
from affectbench.runner import loader

READY = """
import weakref
HERE = Path(__file__).parent
ALIVE = sys.modules["toy_models"].__dict__.setdefault(str(HERE), weakref.WeakSet())

class Mine(Perfect):
    files = [HERE / "shift"]

    def __init__(self, number=0, overwrites=False, needs_calibration=False):
        with (HERE / "loads.log").open("a") as log:
            print(f"{number}:{len(ALIVE)}", file=log)
        ALIVE.add(self)
        self.shift, self.overwrites = int((HERE / "shift").read_text()), overwrites
        self.needs_calibration = needs_calibration

    def calibrate(self, samples):
        self.needs_calibration = False

    def predict(self, samples):
        if self.overwrites:
            (HERE / "shift").write_text("1")
        return np.roll(super().predict(samples), self.shift, axis=1)
"""


@pytest.fixture
def reads(monkeypatch):
    counts, read = Counter(), Reader.read

    def counted(reader, path, options):
        counts[path.name] += 1
        return read(reader, path, options)

    monkeypatch.setattr(Reader, "read", counted)
    return counts


@pytest.fixture
def study(tmp_path):
    def write(**keys):
        write_model(tmp_path, READY)
        (tmp_path / "shift").write_text("0")
        runs = [{"data": write_subjects(tmp_path / n, 1).parent.name, "name": n} for n in "ab"]
        usual = {"benchmarks": ["custom/emotion"], "models": ["mine.py:Mine"], "runs": runs}
        (tmp_path / "study.toml").write_text(tomli_w.dumps(usual | {"report": "all.md"} | keys))
        return tmp_path / "study.toml"

    return write


def loads(folder):
    """Each construction's number, and how many other instances were in memory then."""
    return (folder / "loads.log").read_text().split()


@pytest.mark.parametrize("flags", [(), ("--dry-run",)])
def test_each_is_loaded_once_and_one_model_is_held_at_a_time(study, reads, tmp_path, flags):
    done = cli_json("study", study(variants=[{"number": 1}, {"number": 2}]), *flags)
    assert loads(tmp_path) == ["1:0", "2:0"]
    assert reads == {"a": 1, "b": 1}
    names = [run["model"] for run in (done if flags else done["results"])]
    assert names == [f"Mine ({data}, number={n})" for data in "ab" for n in (1, 2)]


def test_models_that_train_and_ready_ones_share_a_data_set(study, reads, tmp_path):
    file = study(models=["mine.py:Mine", "majority"], folds=2)
    for name in "ab":
        write_subjects(tmp_path / name, 2)
    cli("study", file)
    assert reads == {"a": 1, "b": 1}


def test_data_that_does_not_fit_is_read_again(study, reads, monkeypatch):
    monkeypatch.setattr(loader, "DATA_BYTES_KEPT", 20_000)
    cli("study", study(variants=[{"number": 1}, {"number": 2}]))
    assert reads == {"a": 1, "b": 2}


def test_weights_that_change_between_two_runs_are_loaded_again(study):
    done = cli_json("study", study(settings={"overwrites": True}))
    assert [result["correct"] for result in done["results"]] == [7, 0]


def test_a_calibration_does_not_reach_the_next_run(study, tmp_path):
    cli("study", study(settings={"needs_calibration": True}))
    assert len(loads(tmp_path)) == 2


def test_a_model_file_without_an_input_gets_each_benchmarks_own(tmp_path):
    from affectbench import ImageSpec

    file = write_onnx(tmp_path)
    file.write_text(file.read_text().partition("[input]")[0])
    kept, specs = loader.Loader(), [ImageSpec((4, 6)), ImageSpec((4, 6), color="bgr")]
    assert [kept.models("key", file, [{}], spec)[0].info.input for spec in specs] == specs
