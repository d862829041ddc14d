"""Finish the study in this folder, and write its tables into the manual."""

import re
import sys
from itertools import zip_longest
from pathlib import Path

import polars as pl

import affectbench
from affectbench import InputError, Result
from affectbench.core.progress import show_progress
from affectbench.reporting.costs import COSTS
from affectbench.scoring.compare import format_p
from affectbench.scoring.wording import bounds, shown

HERE = Path(__file__).parent
BLOCK = re.compile(r"(<!-- `make results` writes from here\. -->\n).*(<!-- To here\. -->)", re.S)
REFUSED = {"count-differs", "unreadable"}
BOTH_TEST_PARTS = "gimefive/fer2013"
TITLES = {
    "standard/fer2013": "Seven classes, on PrivateTest",
    BOTH_TEST_PARTS: "Six classes, on PublicTest and PrivateTest",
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


def ranking(ranked: list[Result]) -> str:
    """A verdict is corrected for all pairs, though only neighbours are shown."""
    pairs = {(pair.first, pair.second): pair for pair in affectbench.compare(ranked).pairs}
    rows = []
    for result, below in zip_longest(ranked, ranked[1:]):
        verdict = ""
        if below:
            pair = pairs[result.model, below.model]
            lead = pair.metrics["accuracy"]
            verdict = "Yes: " if pair.better else "Can't tell: "
            verdict += f"{shown('accuracy', lead.difference)}, {format_p(lead.p_value)}"
        seen = any(notice.code == "trained-on-test" for notice in result.warnings)
        clean = (result.without_leaks or result).metrics
        figures = map(with_interval, (result.metrics, clean))
        rows.append(
            [name(result) + " †" * seen, *figures, with_interval(result.metrics, "uar"), verdict]
        )
    return table(["Model", "Accuracy", "Without copies", "UAR", "Better than the next?"], rows)


def context(result: Result) -> str:
    figures = [f for f in result.published if f.metric == result.headline]
    listed = "; ".join(f"{f.method} {shown(f.metric, f.value)}" for f in figures)
    sources = "; ".join(dict.fromkeys(f.source for f in figures))
    best = " Most are a best test epoch." * result.benchmark.startswith(BOTH_TEST_PARTS)
    return f"As context, these accuracies are published ({sources}): {listed}.{best}"


def on_private_test(results: list[Result]) -> str:
    """For a model that was selected on PublicTest, only this part is unseen."""
    scores = []
    for result in results:
        rows = result.to_frame().filter(pl.col("id").str.contains("PrivateTest"))
        share = rows["gold"].eq_missing(rows["prediction"]).mean()
        scores.append(f"{name(result)} {shown('accuracy', share)}")
    return f"On the {rows.height:,} faces of PrivateTest alone, they get: {'; '.join(scores)}."


def tables(results: list[Result]) -> str:
    blocks, ranked = [models(results)], sorted(results, key=lambda result: -result.value)
    for benchmark, title in TITLES.items():
        if own := [result for result in ranked if result.benchmark.startswith(benchmark)]:
            blocks += [f"### {title} ({own[0].samples:,} faces)", ranking(own)]
            blocks += [on_private_test(own)] if benchmark == BOTH_TEST_PARTS else []
            blocks += [context(own[0])]
    return "\n\n".join(blocks)


def check_before(study: Path) -> None:
    """The study takes hours, so find out first whether it can be published."""
    for plan in affectbench.dry_study(study):
        if plan.model not in MODELS:
            raise InputError(
                f"Add {plan.model}, and what it was trained on, to MODELS in {__file__}."
            )
        if plan.benchmark.partition("@")[0] not in TITLES:
            raise InputError(f"Add {plan.benchmark} to TITLES in {__file__}.")


def require_official(result: Result) -> None:
    """The page says that its scores are the benchmarks' own."""
    doubts = [notice.message for notice in result.warnings if notice.code in REFUSED]
    for doubt in [*doubts, *(f"It is marked as {mark}." for mark in result.marks)]:
        raise InputError(f"{result.run} holds no score of the benchmark as published. {doubt}")


def publish(study: Path, docs: Path) -> None:
    check_before(study)
    done = affectbench.study(study)
    if not done.status.complete:
        raise InputError(f"A run failed. `affectbench study {study}` says why.")
    for result in done.results:
        require_official(result)
    page, block = docs / "results.md", f"\n{tables(done.results)}\n\n"
    text = BLOCK.sub(lambda ends: ends[1] + block + ends[2], page.read_text(encoding="utf-8"))
    page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    show_progress()
    try:
        publish(HERE / "study.toml", HERE.parent / "docs")
    except InputError as error:
        sys.exit(f"{error}\nThe manual is unchanged.")
