"""What earlier releases stored, as today's code needs it. No other file knows an older form."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from affectbench.core.flags import read_settings
from affectbench.core.names import BenchmarkName
from affectbench.store.record import RunRecord

TRAINING_PRECISIONS = ("fp32", "bf16", "fp16")
# Settings that came later, with the values that earlier runs had in effect.
_LATER_SETTINGS = {"standardise_lookup": True}


def run_record(stored: dict[str, Any]) -> dict[str, Any]:
    """The content of run.json. The first release read some facts from ids and sentences."""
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


def network_description(stored: dict[str, Any]) -> dict[str, Any]:
    """A saved network's network.json. These keys are newer than the networks that they describe."""
    built = {"stem_pool": True, "padding": 1, "head_relu": True, "flow": "computed"}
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
