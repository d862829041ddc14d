"""What programs and scripts written against a release rely on, as it can be seen from outside."""

import inspect
import json
from importlib import import_module
from pathlib import Path

from released import replay

FACES = "custom/emotion --data data/faces/manifest.csv"
NETWORK = "runs/network/jobs/fit-fold01-seed0/model/model.toml"
STUDY = """data = "data/faces/manifest.csv"
benchmarks = ["custom/emotion"]
models = ["majority"]
folds = 2
report = "report.md"
"""
# The verbs whose JSON the pinned run folders don't show.
JSON_COMMANDS = [
    "list",
    "show gimefive/fer2013",
    "demo --out new",
    f"run {FACES} --model majority --dry-run",
    f"export {FACES} --out new",
    "audit facial-r1/fer2013 --data data/fer2013",
    "report runs/majority --out report.md",
    "study study.toml --dry-run",
    "study study.toml",
    f"convert {NETWORK} --out new.onnx",
    f"crops {FACES} --count 2 --out sheet.png",
    "run dfme/test-a --data look-alikes/challenge --detect none --no-audit --no-train "
    "--model models/users_models.py:Ready --out new && submit new --out submission.zip",
    "fetch",
]


def imported(path):
    module, _, name = path.partition(":")
    return getattr(import_module(module), name)


def parameters(thing):
    """Each has its name, how it can be given, and a plain default. A class promises no order."""
    is_class = inspect.isclass(thing) and not issubclass(thing, BaseException)
    if not (is_class or inspect.isfunction(thing)):
        return []
    return [
        {
            "name": one.name,
            "position": not is_class and one.kind is not one.KEYWORD_ONLY,
            "keyword": one.kind is not one.POSITIONAL_ONLY,
            "required": one.default is one.empty,
            "default": one.default if type(one.default) in (bool, int, float, str) else None,
        }
        for one in inspect.signature(thing).parameters.values()
        if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
    ]


def members(thing):
    if not inspect.isclass(thing):
        return set()
    declared = (name for base in thing.__mro__ for name in inspect.get_annotations(base))
    ours = (base for base in thing.__mro__ if base.__module__.startswith("affectbench"))
    defined = (name for base in ours for name in vars(base))
    return {name for name in (*defined, *declared) if not name.startswith("_")}


def broken_calls(old, new):
    """How a call that fitted the old parameters can fail with the new ones."""
    before, now = ([one["name"] for one in side if one["position"]] for side in (old, new))
    if now[: len(before)] != before:
        yield f"the order was {before}, and is {now}"
    by_name = {one["name"]: one for one in new}
    for one in old:
        found = by_name.pop(one["name"], None)
        if not found or one["keyword"] > found["keyword"] or found["required"] > one["required"]:
            yield f"{one['name']} can't be used as before"
    yield from (f"{name} is new and has no default" for name, p in by_name.items() if p["required"])


def key_paths(value, depth):
    """Such as `metrics/accuracy/value`. The items of a list count as one."""
    if isinstance(value, list):
        return {path for item in value for path in key_paths(item, depth)}
    if not isinstance(value, dict) or not depth:
        return set()
    below = (f"{key}/{path}" for key in value for path in key_paths(value[key], depth - 1))
    return {*value, *below}


def json_keys(line):
    """In a copy of a release's working folder. The demo may change what it shows."""
    Path("study.toml").write_text(STUDY)
    return sorted(key_paths(replay.printed(line), depth=2 if line.startswith("demo") else 4))


def read(release, name):
    return json.loads((release / f"{name}.json").read_text())
