"""FEA-20K: faces from several data sets, with Facial-R1's reference explanations."""

from affectbench.datasets import facial_r1_lines
from affectbench.datasets.reader import Reader

READER = Reader(
    name="fea-20k",
    citation="facial-r1",
    title="FEA-20K",
    obtain=(
        "Wu et al. 2025: see github.com/RobitsG/Facial-R1. The images belong to their source "
        "data sets, each with its own licence."
    ),
    layouts=(facial_r1_lines.layout("fea-20k"),),
)
