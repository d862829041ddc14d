"""The protocol. Any change that can move a score needs a new `version`."""

from affectbench.extend import Arrangement, Benchmark, leave_one_group_out

from .reader import CLASSES


def arrange(datasets, options, trains):
    return Arrangement(leave_one_group_out(datasets[0].records))


PEOPLE = Benchmark(
    id="moodlab/people",
    title="MoodLab, on people that the model has not seen",
    datasets=("moodlab",),
    classes=CLASSES,
    split="leave one person out",
    arrange=arrange,
    metrics=("worst_recall", "accuracy"),
    headline="worst_recall",
)
