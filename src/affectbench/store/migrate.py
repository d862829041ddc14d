"""What earlier releases stored, as today's code needs it. No other file knows an older form."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import polars as pl

from affectbench.core import registry
from affectbench.core.action_units import unit_number
from affectbench.core.emotions import is_emotion
from affectbench.core.flags import read_settings
from affectbench.core.names import BenchmarkName
from affectbench.store.journal import VALUE, split_scores
from affectbench.store.record import ModelRecord, RunRecord

TRAINING_PRECISIONS = ("fp32", "bf16", "fp16")
# Columns of the gold that came later. They decide nothing of what a model is given.
LATER_GOLD = ("coded_aus",)
# Settings that came later, with the values that earlier runs had in effect.
_LATER_SETTINGS = {"standardise_lookup": True}


def run_record(stored: dict[str, Any]) -> dict[str, Any]:
    """The content of run.json."""
    return _by_kind(_with_implied(stored)) if stored.get("format", 1) == 1 else stored


def _with_implied(stored: dict[str, Any]) -> dict[str, Any]:
    """The first release read some facts from ids and sentences."""
    protocol = stored["protocol"]
    name = BenchmarkName.parse(protocol["benchmark"]).id
    overlap = name.endswith("-overlap")
    domains = re.fullmatch(
        "source: (?P<source>.*?); target: (?P<target>.*)", protocol["split"], re.DOTALL
    )
    kinds = {"labels": "classes", "action-units": "action_units", "text": "rouge"}
    implied = {
        "kinds": [kind for kind, field in kinds.items() if protocol.get(field)],
        "parser": "facial-r1" if name.startswith("facial-r1/") else None,
        "domains": domains and domains.groupdict(),
        "subjects_overlap": overlap,
        "pairs_with": name.removesuffix("overlap") + "loso" if overlap else None,
    }
    protocol, notices = implied | protocol, stored.get("notices", [])
    if name.startswith("custom/") and not stored.get("watched"):
        # Own data went by its folder's name, and equal names prove nothing.
        sides = protocol.pop("test_splits", ()), stored["model"].get("trained_on", ())
        if set.intersection(*({entry.partition(":")[0] for entry in side} for side in sides)):
            message = (
                "The model was trained on a folder of this name, which may hold these samples."
            )
            notices = [*notices, {"code": "may-have-seen-test", "message": message}]
    return stored | {"protocol": protocol, "notices": notices}


def _by_kind(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had all kinds' settings in one place, and assigned outputs when it scored."""
    protocol, model = stored["protocol"], stored["model"]
    flat, classes = protocol | protocol.get("settings", {}), protocol["classes"]
    keys = {
        "labels": ("classes", "extra_classes"),
        "action-units": ("action_units", "other_units_absent"),
        "text": ("rouge",),
        "values": ("scale",),
    }
    # Without their kind, a model's other outputs would be taken for classes.
    absent = sorted({*model.get("kinds", ())} - {*registry.names("kinds")})
    kinds = {
        kind: {key: flat[key] for key in keys.get(kind, ()) if key in flat}
        for kind in (*protocol["kinds"], *absent)
    }
    kinds.get("action-units", {})["from_text"] = bool(classes)
    owners = {name: "action-units" for name in model["classes"] if unit_number(name)}
    for kind, names in _named_outputs({"values", *kinds, *model.get("kinds", ())}).items():
        owners |= dict.fromkeys(names, kind) if {*names} <= {*model["classes"]} else {}
    outputs = defaultdict(list)
    for name in model["classes"]:
        outputs["labels" if name in classes else owners.get(name, "labels")].append(name)
    protocol |= {"kinds": kinds, "checked": "checked_numbers" in flat}
    return stored | {"format": 2, "protocol": protocol, "model": model | {"outputs": outputs}}


def _named_outputs(kinds: Collection[str]) -> dict[str, tuple[str, ...]]:
    return {k: registry.load("kinds", k).names for k in registry.names("kinds") if k in kinds}


def journal(rows: pl.DataFrame, model: ModelRecord) -> pl.DataFrame:
    """Format 1 had a field per kind, and one list of scores. A resumed job has lines of both."""
    fields = {"label": "labels", "units": "action-units"}
    old = [rows[name].alias(VALUE + kind) for name, kind in fields.items() if name in rows]
    if "scores" in rows:
        rows["scores"].cast(pl.Array(pl.Float64, len(model.classes)))  # It fails on a wrong length.
        old += split_scores(rows["scores"], model.classes, model.outputs)
    return rows.with_columns(
        one.fill_null(rows[one.name]) if one.name in rows else one for one in old
    )


def network_description(stored: dict[str, Any]) -> dict[str, Any]:
    """A saved network's network.json. These keys are newer than the networks that they describe."""
    built: dict[str, Any] = {"stem_pool": True, "padding": 1, "head_relu": True, "flow": "computed"}
    if "answer_kinds" not in stored:  # A plug-in's kind went by the names of the outputs.
        others = {name for name in stored["classes"] if not is_emotion(name)}
        named = _named_outputs(registry.names("kinds") if others else ())
        built["answer_kinds"] = [
            kind for kind, names in named.items() if names and {*names} <= others
        ]
    return {"standardises": False, **built, **stored}


def model_accounts(
    stored: RunRecord, accounts: Sequence[dict[str, Any]]
) -> Iterator[list[dict[str, Any]]]:
    """A model's accounts as earlier releases digested them: with credentials, or the device."""
    device = {key: value for key, value in stored.model.settings.items() if key == "device"}
    for added in ({}, device):
        yield [
            account | {"settings": _earlier(account["settings"]) | added} for account in accounts
        ]


def _earlier(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in settings.items() if (k, v) not in _LATER_SETTINGS.items()}


def same_unrecorded_settings(
    stored: RunRecord, wanted: RunRecord, relevant: Callable[[Mapping[str, Any]], object]
) -> bool | None:
    """The first release had no digest of a constructor's arguments, but its command shows them."""
    if "code" in stored.fingerprints:
        return None

    def commanded(record: RunRecord) -> object:
        given, tuned = (
            read_settings(flag, [word for last, word in pairwise(record.command) if last == flag])
            for flag in ("--set", "--tune")
        )
        entry = dict(pairwise(record.command)).get("--model", "").partition(".py:")[2]
        return relevant(given), tuned, entry

    return stored.command[1:2] != ("run",) or commanded(stored) == commanded(wanted)


def names_folder(trained_on: Sequence[str], location: str) -> bool:
    """Whether a model file may mean this data. Before there were digests, it named the folder."""
    place = Path(location).resolve()
    return (place.parent if place.is_file() else place).name in (
        n.partition(":")[0] for n in trained_on
    )
