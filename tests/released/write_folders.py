"""Pin a release: write its run folders and model files, and record what its commands print.

    python tests/released/write_folders.py VERSION

It is run once, with the release installed or on PYTHONPATH. CONTRIBUTING.md says more.
"""

import json
import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

HERE = Path(__file__).resolve().parent
sys.path[0] = str(HERE.parent)
sys.dont_write_bytecode = True

from mock_server import serving  # noqa: E402
from released import replay  # noqa: E402
from released.drawn_data import pack, write_data  # noqa: E402

FACES = "custom/emotion --data data/faces/manifest.csv"
HELD_OUT = f"{FACES} --split holdout --test-share 0.34"
OWN, MODEL = "models/users_models.py", "jobs/fit-fold01-seed0/model/model.toml"
LBP = "--model lbp-linear --set size=16 --set grid=1"
NETWORK = "--model models/users_networks.py:Tiny --set device=cpu"
JUDGE = f"--judge openai:judge --judge-base-url {replay.SERVER}"
GAITS = "emersk/ewalk --data data/ewalk --classes happiness,anger,sadness,neutral"
RATINGS = "custom/valence-arousal --data data/faces/ratings.csv"
BOXED = f"--data data/caer-s --detect none --model {OWN}:Streams"
DOMAINS = (
    "custom/cross-domain --data source=data/faces/manifest.csv --data target=data/faces/texts.csv "
    "--detect none --no-audit"
)

FINISHED = {
    "labels": f"{FACES} {LBP} --folds 2 --by glasses",
    "majority": f"{FACES} --model majority --folds 2",
    "seeds": f"{HELD_OUT} --model {OWN}:NearestMean --seeds 0,1 --tune side=4,8",
    "units": f"custom/au --data data/faces/units.csv --model {OWN}:Units",
    "text": f"custom/reasoning --data data/faces/texts.csv --model {OWN}:Writes {JUDGE}",
    "clips": "custom/micro --data data/clips --detect none --split holdout --test-share 0.5 "
    "--model lbp-top --set size=16 --set grid=1 --set radius=1 --set time_radius=1",
    "mean": f"cd-fer/raf-db --data data --detect none --model {OWN}:Ready",
    "streams": f"{GAITS} --limit 1 --model emersk --set streams=posture --set epochs=2 "
    "--set device=cpu --select last",
    "network": f"{HELD_OUT} {NETWORK}",
    "values": f"{RATINGS} {NETWORK} --split holdout --test-share 0.34",
    "streams-2": f"emersk/caer-s:lists {BOXED}",
    "agra": f"{DOMAINS} --model agra --set device=cpu --set size=32 --set local=false "
    "--set epochs=1 --set source_epochs=1 --set batch_size=14 --set training_precision=fp32",
}
# A later release opens these, and need not run them again.
RETIRED = {"streams-1": f"emersk/caer-s:lists@1 {BOXED}"}
SWEEP = f"{FACES} --model {OWN}:Ready --detect none --perturb blur:1-2 --out runs/sweep"
# Each is interrupted as it opens a file of this name for writing, after so many times.
HALF_FINISHED = {
    "half": (f"{FACES} {LBP} --folds 3 --batch-size 4", "predictions.jsonl", 4),
    "half-own": (
        f"{FACES} --model {OWN}:NearestMean --set side=8 --folds 3 --batch-size 4",
        "predictions.jsonl",
        4,
    ),
    "half-ready": (
        f"{FACES} --model {OWN}:Ready --set shift=1 --batch-size 4",
        "predictions.jsonl",
        4,
    ),
    "half-importer": (
        f"{FACES} --model models/users_importer.py:Importer --folds 3 --batch-size 4",
        "predictions.jsonl",
        4,
    ),
    "half-trained": (f"{HELD_OUT} {NETWORK} --set epochs=4", "checkpoint", 2),
}
IMPORTED = {
    "imported": f"{FACES} data/faces/predictions.csv --folds 2",
    "imported-units": "custom/au data/faces/unit-predictions.csv --data data/faces/units.csv",
    "imported-values": f"{RATINGS} data/faces/rated.csv",
}
COMPARED = ["labels majority imported", "units imported-units", "seeds network"]
COMPARED += ["sweep/clean sweep/blur-2"]
MODEL_FILES = [
    *("models/tiny.toml", "models/module.toml"),
    *(f"runs/{name}/{MODEL}" for name in ("network", "labels", "half-own")),
]
MODULE = """kind = "torch"
model = "users_networks.py:layers"
path = "module.safetensors"
classes = ["happiness", "sadness", "surprise"]

[input]
size = [16, 16]
color = "gray"
mean = [0.5]
std = [0.5]
"""


class Interrupter:
    """Presses Ctrl-C at a fixed point of a run."""

    name, left = None, 0

    def __call__(self, event, details):
        if event != "open" or not self.name or self.name not in Path(str(details[0])).name:
            return
        if details[2] & (os.O_WRONLY | os.O_RDWR):
            self.left -= 1
            if self.left < 0:
                self.name = None
                raise KeyboardInterrupt


def write_runs(url):
    sys.addaudithook(interrupter := Interrupter())
    for name, line in (FINISHED | RETIRED).items():
        replay.printed(f"run {line} --out runs/{name}", url)
    replay.printed(f"run {SWEEP}")
    for name, line in IMPORTED.items():
        replay.printed(f"score {line} --out runs/{name}")
    for name, (line, *point) in HALF_FINISHED.items():
        interrupter.name, interrupter.left = point
        replay.command("run", *line.split(), "--out", f"runs/{name}", status=1)
    replay.printed(f"convert runs/network/{MODEL} --out models/tiny.onnx")
    weights = Path("runs/network", MODEL).with_name("weights.safetensors")
    shutil.copy(weights, "models/module.safetensors")
    Path("models/module.toml").write_text(MODULE)


def command_lines():
    resumed = FINISHED | {name: line for name, (line, *_) in HALF_FINISHED.items()}
    for name, line in resumed.items():
        yield f"run {line} --out runs/{name}"
    yield f"run {SWEEP}"
    for name, line in (FINISHED | RETIRED | IMPORTED).items():
        yield f"score {line.split()[0]} runs/{name}"
    for name in ("labels", *HALF_FINISHED):
        yield f"status runs/{name}"
    for names in COMPARED:
        yield f"compare {' '.join(f'runs/{name}' for name in names.split())}"
    yield "score cd-fer/raf-db runs/mean --name again --out new && compare runs/mean new"
    for file in MODEL_FILES:
        yield f"run {FACES} --model {file} --no-audit --out new"
        yield f"predict data/faces/s01 --model {file} --detect none --no-annotate --out new"
    yield "score emersk/caer-s:lists runs/streams-1 --out new && compare runs/streams-1 new"
    yield f"run {DOMAINS} --model runs/agra/{MODEL} --out new"
    yield f"predict data/faces/s01 --model runs/values/{MODEL} --detect none --out new"
    yield f"run {GAITS} --model runs/streams/{MODEL} --no-audit --out new"
    yield f"run custom/micro --data data/clips --detect none --model runs/clips/{MODEL} --out new"


def recorded(release, data, scratch, url):
    """Each command is run as its test runs it: on a fresh copy."""
    names = (*FINISHED, *RETIRED, *IMPORTED, "sweep")
    reports = [f"report runs/{name} --out report.csv" for name in names]
    for number, line in enumerate([*command_lines(), *reports]):
        replay.lay_out(release, data, folder := scratch / str(number))
        os.chdir(folder)
        output = replay.trimmed(replay.printed(line, url))
        if line in reports:
            yield {"command": line, "rows": replay.report_rows("report.csv")}
        else:
            yield {"command": line, "output": output}


def main(version):
    import torch

    torch.cpu._is_avx512_bf16_supported = lambda: False  # As in conftest.py.
    release = HERE / version
    release.mkdir()
    with TemporaryDirectory() as name, serving(replay.judge) as server:
        scratch = Path(name).resolve()
        os.environ["AFFECTBENCH_CACHE"] = str(scratch / "cache")
        (work := scratch / "work").mkdir()
        os.chdir(work)
        pack(write_data(work / "data"), release / "data.tar.xz")
        Path("models").mkdir()
        for file in HERE.glob("users_*.py"):
            shutil.copy(file, "models")
        write_runs(server.url)
        for part in ("models", "runs"):
            shutil.copytree(part, release / part)
        replay.replace_in_files(release, str(work), replay.FOLDER)
        replay.replace_in_files(release, server.url, replay.SERVER)
        rows = list(recorded(release, work / "data", scratch, server.url))
    lines = (json.dumps(row, separators=(",", ":")) + "\n" for row in rows)
    (release / "commands.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main(*sys.argv[1:])
