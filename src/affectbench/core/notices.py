"""What a result says besides its numbers."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Notice:
    """A warning is a fact to weigh beside a right number; a note only informs. Codes are stable."""

    code: str
    message: str
    level: Literal["warning", "note"] = "warning"


# Every warning of our own, as the manual lists it. What could make a number wrong is no warning: it
# is read rightly, or refused.
WARNINGS = {
    "The data": {
        "absent-classes": "No test sample has one of the classes or action units.",
        "count-differs": "A split's counts are not the official ones.",
        "files-skipped": "Files of no known type, or without a label, were left out.",
        "fold-lacks-class": "A fold's training or test set has no sample of a class.",
        "gold-unchecked": "The gold is the predictions file's own, and not the data set's.",
        "labels-unconfirmed": "The raters' own answers dispute the gait codes that you named.",
        "no-subjects": "This copy of the data set names no subjects.",
        "single-group": "All test samples show one subject, so no interval is over people.",
        "subset-unmatched": "Lines of a `--subset` list name no test sample.",
        "unofficial-copy": "This copy has other images, labels or crops than the protocol's.",
    },
    "What the model has seen": {
        "group-overlap": "A subject, video or photo is both trained on and tested.",
        "may-have-seen-test": "The model trained on this data, and doesn't say on which samples.",
        "oracle": "The epoch or setting was chosen on the test set.",
        "other-source": "The model was trained before on another source, or at another size.",
        "overlap": "The protocol has the same subjects in training and test.",
        "split-differs": "The predictions come from another split or other folds.",
        "test-copies-train": "Test images have the same pixels as a training image.",
        "trained-on-target": "The model was trained on the target of a cross-domain benchmark.",
        "trained-on-test": "The model was trained on test samples.",
        "validation-in-test": "One fold's validation samples are another's test samples.",
    },
    "Samples without an answer": {
        "cut-off": "Replies reached the token limit, and were scored as far as written.",
        "fallback": "Something stood in for what samples lack, such as an apex or some frames.",
        "no-face": "No face, or no usable stream of a person, was found.",
        "outside-classes": "Answers name a class that the benchmark lacks, and count as wrong.",
        "partial": "The result covers only part of the test set, or only some targets.",
        "refused": "The model refused to answer.",
        "stood-in": "Clips without an answer went into a submission as the largest class.",
        "unparsed": "Answers are empty, or name no class or action unit.",
        "unreadable": "Inputs can't be decoded.",
        "unusable-in-training": "Training went without samples that are unreadable or faceless.",
    },
    "The model": {
        "class-order": "Renaming its outputs would score far higher. That is never applied.",
        "hardly-trained": "The kept epoch follows too few steps, or many steps overflowed.",
        "masked-answers": "Its first choice is a class that is masked, so its next one counts.",
        "model-lacks-class": "It has no output for a class or action unit.",
        "no-better-than-majority": "It is not clearly better than a constant answer.",
        "other-scale": "Its valence or arousal lies far outside the scale for some samples.",
        "partly-perturbed": "Some of its inputs, such as the context, were not perturbed.",
        "perfect-score": "Its score is perfect on 36 samples or more.",
        "random-backbone": "Its backbone has no pretrained weights.",
        "several-models": "Its server answered under several names.",
    },
    "Judges and reports": {
        "faces-unavailable": "A report could not load the pictures that it was asked to show.",
        "judge-cannot-tell": "The judge does not rate a right text above a wrong one.",
        "judge-partial": "The judge gave no verdict for some answers.",
        "plug-in-absent": "A plug-in is not installed, so the stored figures are shown.",
        "targets-warn": "Results within a mean over targets have warnings.",
    },
}
