"""Pairs whose right rating is plain, to find a judge that rates everything alike."""

from collections.abc import Sequence
from statistics import fmean

from affectbench.core.notices import Notice
from affectbench.judge.prompt import JudgePrompt

_FACES = (
    "The cheeks are raised and the lip corners pulled up, so the person looks happy.",
    "Lowered brows and tightly pressed lips show that the person is angry.",
)
_OTHER = ("The ferry to the island leaves at noon.", "Boil the rice for twelve minutes.")
PROBE_PAIRS = (*zip(_FACES, _FACES, strict=True), *zip(_FACES, _OTHER, strict=True))


def probe_notices(scores: Sequence[float | None], prompt: JudgePrompt) -> list[Notice]:
    """A warning, unless identical texts lead unrelated ones by half of the scale."""
    identical, unrelated = (
        [score for score in kind if score is not None]
        for kind in (scores[: len(_FACES)], scores[len(_FACES) :])
    )
    if not (identical and unrelated):
        found = "gave no usable verdict for identical texts, or none for unrelated ones"
    elif fmean(identical) - fmean(unrelated) < (prompt.highest - prompt.lowest) / 2:
        found = (
            f"rated identical texts {fmean(identical):.1f} and unrelated ones "
            f"{fmean(unrelated):.1f}, out of {prompt.highest}"
        )
    else:
        return []
    message = f"In a probe, the judge {found}. Its scores mean little: use a stronger judge."
    return [Notice("judge-cannot-tell", message)]
