"""Published figures on EMERSK's data sets. None has a protocol that we can match."""

from collections.abc import Mapping

from affectbench.core.published import Published

PAPER = "Palash et al. 2023, arXiv:2306.08657"


def _figures(
    percents: Mapping[str, float], source: str, caveat: str, metric: str = "accuracy"
) -> tuple[Published, ...]:
    return tuple(
        Published(method, metric, round(percent / 100, 4), source, caveat)
        for method, percent in percents.items()
    )


_UNKNOWN = "the paper's clips, classes and folds are unknown, and its figure is approximate"
GEMEP_LOSO = _figures({"EMERSK": 79.4}, PAPER, _UNKNOWN)
GEMEP_OVERLAP = _figures({"EMERSK, subjects overlap": 99.02}, PAPER, _UNKNOWN)

CAER_S = (
    *_figures({"SAFER": 91.4}, "arXiv:2306.09372, abstract", "its test set is not confirmed"),
    *_figures(
        {
            "EmotiCon+CCIM": 91.17,
            "GLAMOR-Net, ResNet-18": 89.88,
            "MA-Net": 88.42,
            "EfficientFace": 85.87,
            "GRERN": 81.31,
            "GLAMOR-Net": 77.9,
            "CAER-Net-S": 73.51,
            "ResNet, fine-tuned": 68.46,
            "VGGNet, fine-tuned": 64.85,
            "AlexNet, fine-tuned": 61.73,
        },
        "comparison tables in public repositories",
        "second-hand, and its test set is not confirmed",
    ),
)
CAER_S_LISTS = _figures(
    {"CAER-Net-S": 76.81}, "github.com/ndkhanh360/CAER", "an unofficial implementation"
)

GROUPWALK = _figures(
    {"EmotiCon": 65.83}, "arXiv:2003.06692, abstract", "its split and mAP form are unknown", "map"
)

E_GAIT = (
    *_figures(
        {"STEP, by its authors": 89},
        "arXiv:1910.12906, abstract",
        "one random tenth of E-Gait is tested",
    ),
    *_figures(
        {
            "BPM-GCN with fusion": 88.94,
            "BPM-GCN": 87.39,
            "2s-AGCN": 82.57,
            "STEP": 80.38,
            "ProxEmo": 80.01,
        },
        "the BPM-GCN paper, Table III",
        "five other folds of E-Gait's 2,177 real gaits",
    ),
)
