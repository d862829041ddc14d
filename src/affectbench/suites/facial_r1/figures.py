"""The result tables of Facial-R1."""

from affectbench.core.published import Published

PAPER = "Wu et al. 2025, arXiv:2511.10254v1"

# In the paper's units. A star marks what its authors measured for another's method.
_COLUMNS = (
    *("disfa au_f1", "bp4d au_f1", "raf-au au_f1", "faba au_f1"),
    *("fer2013 accuracy", "affectnet accuracy", "raf-db accuracy", "faba accuracy"),
    *("faba rege", "fea-20k rouge_l", "fea-20k judge"),
)
_TABLE = {
    "Facial-R1": "              73.1 67.4 70.2  68.3  69.8  65.2  92.1 67.8  95.5 37.3 6.09",
    "EmoLA": "                  65.1 64.2 44.6* 56.3  59.7* 39.7* 92.1 64.5  96.2 30.1 5.66",
    "FMAE": "                   70.1 67.1 63.2  61.9* 68.3* 64.8  93.4 63.3* -    -    -",
    "Norface": "                67.0 69.3 -     -     -     68.6  92.9 -     -    -    -",
    "JAA-Net": "                56.0 60.0 -     -     -     -     -    -     -    -    -",
    "Exp-BLIP": "               -    65.0 69.5  -     -     -     -    -     -    -    -",
    "Face-LLaVA": "             72.9 65.8 -     -     -     -     -    -     -    -    -",
    "S2D": "                    -    -    -     -     -     63.8  92.6 -     -    -    -",
    "QCS": "                    -    -    -     -     69.7* 64.4  93.0 64.7* -    -    -",
    "ExpLLM": "                 -    -    -     -     59.8* 62.9  91.0 63.7* -    -    -",
    "MiniGPT4-v2": "            -    -    -     -     -     -     -    -     77.8 22.6 4.52",
    "mPLUG-Owl2": "             -    -    -     -     -     -     -    -     82.0 24.5 5.30",
    "Shikra": "                 -    -    -     -     -     -     -    -     94.6 29.7 5.72",
    "GPT-4o (zero-shot)": "     56.5 59.5 51.2  47.2  61.1  48.9  62.7 64.2  79.8 32.3 5.80",
    "InternVL (zero-shot)": "   41.3 30.7 43.4  45.2  56.3  43.6  56.3 62.7  60.7 26.7 5.41",
    "Qwen2.5-VL (zero-shot)": " 22.1 16.9 20.7  26.3  24.3  32.6  34.3 63.0  46.4 28.0 4.60",
    "LLaVA-Next (zero-shot)": " 23.7 21.4 18.8  24.1  21.6  7.7   21.4 28.3  44.6 19.5 2.83",
}
_METRIC_CAVEATS = {
    "judge": "the paper's judge had another prompt",
    "rege": "the paper does not say which of FABA's two tasks it is of",
}
# FEA-20K is the authors' own, and RAF-DB has only one test set.
_ONE_PROTOCOL = ("fea-20k", "raf-db")


def _caveat(method: str, cell: str, dataset: str, metric: str) -> str | None:
    if metric in _METRIC_CAVEATS:
        return _METRIC_CAVEATS[metric]
    if "zero-shot" in method:
        return "a zero-shot figure depends on the prompt, and ours is another"
    if method == "Facial-R1" or cell.endswith("*") or dataset in _ONE_PROTOCOL:
        return None
    return "not marked as measured by the paper's authors, so its protocol may be another"


def published(dataset: str, *metrics: str, caveat: str | None = None) -> tuple[Published, ...]:
    """The best first, within each metric. `caveat` goes to figures without one of their own."""
    figures: list[Published] = []
    for metric in metrics:
        column = _COLUMNS.index(f"{dataset} {metric}")
        cells = {method: row.split()[column] for method, row in _TABLE.items()}
        scale = 1 if metric in ("rege", "judge") else 100
        found = [
            Published(
                method,
                metric,
                round(float(cell.rstrip("*")) / scale, 3),
                PAPER,
                _caveat(method, cell, dataset, metric) or caveat,
            )
            for method, cell in cells.items()
            if cell != "-"
        ]
        figures += sorted(found, key=lambda figure: -figure.value)
    return tuple(figures)
