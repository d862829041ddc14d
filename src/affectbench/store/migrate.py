"""What earlier releases stored, as today's code needs it. No other file knows an older form."""

import re
from typing import Any

from affectbench.core.benchmark_name import BenchmarkName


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
    return stored | {"protocol": implied | protocol}


def network_description(stored: dict[str, Any]) -> dict[str, Any]:
    """A saved network's network.json. These keys are newer than the networks that they describe."""
    built = {"stem_pool": True, "padding": 1, "head_relu": True, "flow": "computed"}
    return {"standardises": False, **built, **stored}
