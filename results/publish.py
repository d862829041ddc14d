"""Finish the study in this folder, and write its tables and pictures into the manual."""

import re
import shutil
import sys
from itertools import zip_longest
from pathlib import Path

from playwright.sync_api import sync_playwright

import affectbench
from affectbench import Result, TableOptions
from affectbench.reporting.costs import COSTS
from affectbench.scoring.compare import format_p
from affectbench.scoring.wording import bounds, shown

HERE = Path(__file__).parent
BLOCK = re.compile(r"(<!-- `make results` writes from here\. -->\n).*(<!-- To here\. -->)", re.S)
TITLES = {
    "standard/fer2013": "Seven classes, on PrivateTest",
    "gimefive/fer2013": "Six classes, on PublicTest and PrivateTest",
}
# A run records the data that it trains on, but not what its first weights have seen.
MODELS = {
    "compact-fer2013": ("compact-fer2013", "FER2013. PublicTest chose the epoch and settings."),
    "MiniXception": ("mini-XCEPTION", "FER2013. Its authors' script selects on both test parts."),
    "FaceApi": ("face-api", "Public data sets and web pictures, which its author does not name"),
    "lbp-linear": ("lbp-linear", "FER2013"),
    "hf:facebook/dinov2-small": ("DINOv2-S probe", "LVD-142M, then the last layer on FER2013"),
    "timm:resnet18.a1_in1k": ("ResNet-18", "ImageNet, then all layers on FER2013"),
    "zero-shot:google/siglip-base-patch16-224": ("SigLIP zero-shot", "WebLI's pictures and texts"),
    "gimefive": ("GiMeFive", "FER2013, for a part of the paper's epochs"),
}


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def name(result: Result) -> str:
    return MODELS[result.model][0]


def with_interval(metrics, key: str = "accuracy") -> str:
    return f"{shown(key, metrics[key].value)} {bounds(key, metrics[key].interval)}"


def models(results: list[Result]) -> str:
    costs, rows = [COSTS["parameters"], COSTS["multiply-adds"]], []
    for model in dict.fromkeys(result.model for result in results):
        own = [result for result in results if result.model == model]
        rows.append([*MODELS[model], *(cost.cell(own).text for cost in costs)])
    return table(["Model", "Trained on", *(cost.label for cost in costs)], rows)


def ranking(results: list[Result]) -> str:
    """The best first. A verdict is corrected for all pairs, though only neighbours are shown."""
    ranked = sorted(results, key=lambda result: -result.value)
    pairs = {(pair.first, pair.second): pair for pair in affectbench.compare(ranked).pairs}
    rows = []
    for result, below in zip_longest(ranked, ranked[1:]):
        verdict = ""
        if below:
            pair = pairs[result.model, below.model]
            lead = pair.metrics["accuracy"]
            verdict = f"{'Yes' if pair.better else 'Not shown'}: "
            verdict += f"{shown('accuracy', lead.difference)} {bounds('accuracy', lead.interval)}"
            verdict += f", {format_p(lead.p_value)}"
        seen = any(notice.code == "trained-on-test" for notice in result.warnings)
        clean = (result.without_leaks or result).metrics
        figures = map(with_interval, (result.metrics, clean))
        marked = " ".join([name(result), *"†" * seen, *(f"({mark})" for mark in result.marks)])
        rows.append([marked, *figures, with_interval(result.metrics, "uar"), verdict])
    return table(["Model", "Accuracy", "Without copies", "UAR", "Better than the next?"], rows)


def context(result: Result) -> str:
    figures = (f for f in result.published if f.metric == result.headline)
    listed = "; ".join(f"{f.method} {shown(f.metric, f.value)} ({f.source})" for f in figures)
    return f"Published figures, as context: {listed}."


def tables(results: list[Result]) -> str:
    blocks = [models(results)]
    for benchmark, title in TITLES.items():
        own = [result for result in results if result.benchmark.startswith(benchmark)]
        blocks += [f"### {title}", ranking(own), context(own[0])]
    return "\n\n".join(blocks)


def photograph(results: list[Result], report: Path, images: Path) -> None:
    """The top of the report, and the learning curves of its last run."""
    names = {result.model: name(result) for result in results}
    affectbench.report(results, report, table=TableOptions(rows=names))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 940, "height": 800}, device_scale_factor=1.5)
        page.goto(report.absolute().as_uri())
        first = page.locator(".ranking").first.bounding_box()
        top = {"x": 0, "y": 0, "width": 940, "height": first["y"] + first["height"] + 4}
        page.screenshot(path=images / "report.png", clip=top, full_page=True)
        last = page.locator("article", has=page.locator("h2", has_text=name(results[-1])))
        curves = last.locator(".plots", has_text="Training loss")
        curves.screenshot(path=images / "learning-curves.png")


def publish(study: Path, docs: Path) -> None:
    done = affectbench.study(study)
    if not done.status.complete:
        sys.exit(f"A run failed, so {docs} is unchanged. `affectbench study {study}` says why.")
    page, text = docs / "results.md", tables(done.results)
    photograph(done.results, Path(done.report), docs / "images")
    old = page.read_text(encoding="utf-8")
    page.write_text(
        BLOCK.sub(lambda ends: f"{ends[1]}\n{text}\n\n{ends[2]}", old), encoding="utf-8"
    )


if __name__ == "__main__":
    publish(HERE / "study.toml", HERE.parent / "docs")
