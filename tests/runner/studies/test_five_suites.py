"""One study over all five suites, on real data where there is some, under each executor."""

import pytest
import tomli_w
from cd_fer_look_alikes import raf_db
from command_line import cli_json
from micro_clips import write_warped_clips
from study_files import predictions
from tiny_torch import SMALL_CNN


@pytest.mark.slow
@pytest.mark.usefixtures("slurm", "mediapipe_models")
def test_every_executor_gives_the_same_predictions(
    tmp_path, real_data, fer2013, london, mini_xception
):
    raf_db(tmp_path / "raf-db")
    write_warped_clips(tmp_path / "dfme", london, 10, 2)
    data = {"fer2013": str(fer2013), "raf-db": "raf-db", "dfme": "dfme"}
    data["ewalk"] = str(real_data / "gait/bandai-namco")

    def run(benchmark, model, limit, **more):
        short = {"settings": {"epochs": 1, "device": "cpu"}}
        return {"benchmarks": [benchmark], "models": [model], "limit": limit} | short | more

    runs = [
        run("gimefive/fer2013", SMALL_CNN, 100),
        run("facial-r1/fer2013", str(mini_xception), 100, settings={}),
        run("dfme/10fold", "ststnet", 1),
        run("cd-fer/raf-db-to-fer2013", "source-only", 100, detect="none"),
        run("emersk/ewalk", "step", 1, classes="happy,angry,sad,neutral"),
    ]
    study = tmp_path / "study.toml"
    study.write_text(tomli_w.dumps({"data": data, "seeds": [0, 1, 2], "threads": 1, "runs": runs}))
    for executor in ("in-process", "local", "slurm"):
        done = cli_json("study", study, "--executor", executor, "--out", tmp_path / executor)
        assert [len(result["seeds"]) for result in done["results"]] == [3, 1, 3, 3, 3]
        assert predictions(tmp_path / executor) == predictions(tmp_path / "in-process")
    assert len(set(map(tuple, predictions(tmp_path / "slurm").values()))) == 13
