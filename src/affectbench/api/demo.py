"""`demo`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from affectbench.api.comparing import compare
from affectbench.api.reporting import report
from affectbench.api.running import run
from affectbench.core.errors import InputError
from affectbench.core.options import ScoringOptions
from affectbench.core.progress import say
from affectbench.scoring.compare import Comparison
from affectbench.scoring.result import Result
from affectbench.synthetic.faces import MARKER, write_faces


@dataclass(frozen=True)
class Demo:
    folder: Path
    results: list[Result]
    comparison: Comparison
    report: Path

    def to_json(self) -> dict[str, Any]:
        return {
            "synthetic": True,
            "folder": str(self.folder),
            "results": [result.to_json() for result in self.results],
            "comparison": self.comparison.to_json(),
            "report": str(self.report),
        }


def demo(out: str | Path = "affectbench-demo") -> Demo:
    """Draw synthetic faces, then train, evaluate, compare and report two built-in models."""
    folder = Path(out)
    if (folder / "faces").exists() and not (folder / "faces" / MARKER).exists():
        raise InputError(f"{folder / 'faces'} exists and is not the demo's. Choose another --out.")
    say("Drawing synthetic faces")
    manifest = write_faces(folder / "faces", subjects=24, takes=3)
    scoring = ScoringOptions(by=("glasses",))
    results = [
        run("custom/emotion", model, manifest, folder / model, scoring=scoring)
        for model in ("lbp-linear", "majority")
    ]
    runs = [folder / result.model for result in results]
    say("Writing the report")
    return Demo(folder, results, compare(runs), report(runs, folder / "report.html").file)
