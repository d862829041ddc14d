"""`demo`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from affectbench.api.comparing import compare
from affectbench.api.reporting import report
from affectbench.api.running import run
from affectbench.core.errors import OutputError
from affectbench.core.options import ScoringOptions
from affectbench.core.plain import WithJson
from affectbench.core.progress import say
from affectbench.scoring.compare import Comparison
from affectbench.scoring.result import Result
from affectbench.store.outputs import Outputs
from affectbench.synthetic import MARKER, write_faces


@dataclass(frozen=True)
class Demo(WithJson):
    folder: Path
    results: list[Result]
    comparison: Comparison
    report: Path

    def to_json(self) -> dict[str, Any]:
        return {"synthetic": True} | super().to_json()


def demo(out: str | Path = "affectbench-demo", *, overwrite: bool = False) -> Demo:
    """Draw synthetic faces, then train, evaluate, compare and report two built-in models."""
    folder = Path(out)
    faces, written = folder / "faces", folder / "report.html"
    if faces.exists() and not (faces / MARKER).exists():
        raise OutputError(f"{faces} exists and is not the demo's. Choose another --out.")
    Outputs("report", overwrite).check(written)
    if not (manifest := faces / "manifest.csv").exists():
        say("Drawing synthetic faces")
        write_faces(faces, subjects=24, takes=3)
    scoring = ScoringOptions(by=("glasses",))
    results = [
        run("custom/emotion", model, manifest, folder / model, scoring=scoring)
        for model in ("lbp-linear", "majority")
    ]
    runs = [folder / result.model for result in results]
    say("Writing the report")
    return Demo(folder, results, compare(runs), report(runs, written, overwrite=overwrite).file)
