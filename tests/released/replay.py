"""Calling the command on a release's pinned files, and comparing with what the release printed.

Only the console entry point and the package's exports are used, so no refactoring touches this.
"""

import csv
import gc
import io
import json
import re
import shutil
import sys
import tarfile
from contextlib import redirect_stderr, redirect_stdout
from importlib.metadata import entry_points
from pathlib import Path
from unittest.mock import patch

import pytest

import affectbench

RELEASES = sorted(file.parent for file in Path(__file__).parent.glob("*/commands.jsonl"))
# In pinned files these stand for the folder that they were written in, and for the judge's address.
FOLDER, SERVER = "/pinned", "SERVER_URL"
TEXT_FILES = (".json", ".jsonl", ".toml", ".failed")
# Under these keys, values may change: wording and published figures may be corrected.
FREE = {
    *("message", "verdict", "reason", "detail", "sentence", "explanation", "caveats", "packaging"),
    *("choices", "command", "published", "method", "test", "destination"),
    "judge_destination",
}
# Speeds, sizes and digests, and what CHANGELOG.md announces: wrong intervals, and one level.
CHANGING = re.compile(
    r"/(fingerprints|samples_per_second|cost/device|file_bytes|too-few-units/level)$"
    r"|/(rmse_\w+|pairs/\d+/metrics/\w+)/interval$|rmse_\w+/[23]$"
)
NOTICES = ("warnings", "notes", "findings")
# Networks compute in float32, whose last digits depend on the processor.
TOLERANCE = 1e-5


def command(*words, status=0):
    """What the installed command prints, run in this process."""
    return _streams(words, status)[0]


def complaint(*words):
    return _streams(words, 2)[1]


def _streams(words, status):
    [script] = entry_points(group="console_scripts", name="affectbench")
    out, err, thresholds, code = io.StringIO(), io.StringIO(), gc.get_threshold(), 0
    arguments = patch.object(sys, "argv", ["affectbench", *map(str, words)])
    with arguments, redirect_stdout(out), redirect_stderr(err):
        try:
            script.load()()
        except SystemExit as stop:
            code = stop.code or 0
        finally:
            affectbench.show_progress(False)
            gc.set_threshold(*thresholds)
    assert code == status, err.getvalue()
    return out.getvalue(), err.getvalue()


def printed(line, server=""):
    """The JSON of a line's last command, with the pinned names for the folder and the server."""
    for one in line.replace(SERVER, server).split(" && "):
        text = command(*one.split(), "--json")
    text = text.replace(str(Path("data").resolve()), f"{FOLDER}/data")
    text = text.replace(str(Path.cwd()), FOLDER)
    return json.loads(text.replace(server, SERVER) if server else text)


def replace_in_files(folder, old, new):
    for file in folder.rglob("*"):
        if file.suffix in TEXT_FILES and old.encode() in (content := file.read_bytes()):
            file.write_bytes(content.replace(old.encode(), new.encode()))


def unpack(archive, folder):
    with tarfile.open(archive) as files:
        files.extractall(folder, filter="data")
    return folder


def lay_out(release, data, folder):
    """A copy of the release's working folder, as its user would have it today."""
    for name in ("models", "runs"):
        shutil.copytree(release / name, folder / name)
    replace_in_files(folder, f"{FOLDER}/", f"{folder.as_posix()}/")
    (folder / "data").symlink_to(data)


def differences(old, new, where="", free=False):
    """What is lost or changed. New keys, warnings and notes are no difference."""
    key = where.rpartition("/")[2]
    if CHANGING.search(where):
        return
    if isinstance(old, dict) and isinstance(new, dict):
        if "warnings" in old and "notes" in new:  # A warning may become a note.
            new = new | {"warnings": new["warnings"] + new["notes"]}
            if "may-have-seen-test" in str(new["warnings"]):  # Where a folder's name decided.
                kept = {
                    k: [n for n in old[k] if "trained-on-" not in n["code"]] for k in NOTICES[:2]
                }
                old = old | kept
        for name, value in old.items():
            if name in new:
                yield from differences(value, new[name], f"{where}/{name}", free or name in FREE)
            else:
                yield f"{where}/{name} is gone"
    elif isinstance(old, list) and isinstance(new, list):
        if free:
            yield from differences(old[0], new[0], f"{where}/0", free) if old and new else ()
        elif key in NOTICES:
            now = {notice["code"]: notice for notice in new}
            before = {notice["code"]: notice for notice in old}
            yield from differences(before, now, f"{where}/by code")
        elif len(old) != len(new):
            yield f"{where} had {len(old)} items, and has {len(new)}"
        else:
            for index, pair in enumerate(zip(old, new, strict=True)):
                yield from differences(*pair, f"{where}/{index}")
    elif free and not isinstance(old, dict | list):
        return
    elif new != (pytest.approx(old, abs=TOLERANCE, nan_ok=True) if type(old) is float else old):
        yield f"{where} was {old!r}, and is {new!r}"


def trimmed(value, free=False):
    """Without what `differences` ignores, to keep the pinned files small."""
    if isinstance(value, dict):
        return {key: trimmed(item, free or key in FREE) for key, item in value.items()}
    if isinstance(value, list):
        return [trimmed(item, free) for item in value[: 1 if free else None]]
    return None if free else round(value, 8) if type(value) is float else value


def answers(run):
    """A run folder's stored answers, by journal, seed and id."""
    found = {}
    for file in sorted(Path(run).rglob("predictions.jsonl")):
        for row in map(json.loads, file.read_text().splitlines()):
            key = f"{file.parent.relative_to(run).as_posix()} {row.get('seed')} {row['id']}"
            assert key not in found
            for kind, own in row.pop("answers", {}).items():  # As format 1 had them.
                if "value" in own:
                    row["label" if kind == "labels" else "units"] = own["value"]
                if "scores" in own:
                    row["scores"] = row.get("scores", []) + own["scores"]
            found[key] = row
    return found


def report_rows(file):
    """The figures of a CSV report, without the published ones."""
    names = ("model", "benchmark", "kind", "by", "slice", "metric")
    figures = ("samples", "value", "low", "high", "seed_sd")
    with Path(file).open(encoding="utf-8-sig", newline="") as stream:
        rows = [row for row in csv.DictReader(stream) if row["kind"] != "published"]
    return {
        " ".join(row[name] for name in names): [
            round(float(row[name]), 8) if row[name] else None for name in figures
        ]
        for row in rows
    }


def judge(request):
    """A mock judge's script: more for an answer with the reference's last word."""
    reference, answer = request.texts
    return "10" if answer == reference else "6" if answer[-16:] == reference[-16:] else "1"


def unversioned(output):
    """A command that names no version gets the newest one."""
    return json.loads(re.sub(r'("benchmark": "[^"@]*)@\d+', r"\1", json.dumps(output)))
