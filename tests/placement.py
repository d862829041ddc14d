"""Takes torch models through their whole life on the pretend GPU, and prints what happened as JSON.

    python tests/placement.py MODEL...

A model is a built-in's name or FILE.py:Class.
"""

import json
import runpy
import sys
import traceback
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
from pretend_gpu import BLOCKING, DEVICE, pretend_gpu
from stream_toys import Given, streams
from two_domains import POINTS

from affectbench.core import registry
from affectbench.core.image_spec import GRAY_48
from affectbench.core.model import FitContext
from affectbench.core.records import Record, Target
from affectbench.core.samples import Sample
from affectbench.synthetic import draw_face
from affectbench.training import loop

CLASSES = ("anger", "fear")
SMALL = {"epochs": 2, "batch_size": 4, "source_epochs": 1, "gait_frames": 16}


class Killed(BaseException):
    pass


def samples(count, *, labelled=True):
    """Each has every input, except that the first lacks two streams."""
    for number in range(count):
        label = CLASSES[number % 2]
        image, onset = draw_face(label, "a", number), draw_face("neutral", "a", number)
        inputs = streams(label, str(number)) | ({} if number else {"gait": None, "face": None})
        inputs |= {"image": image, "onset": onset, "clip": np.stack([onset, image] * 8)}
        given = {name: Given(value) for name, value in (inputs | {"landmarks": POINTS}).items()}
        yield Sample(Record(f"{labelled}{number}", Target(label), given), labelled=labelled)


def make(name):
    file, _, own = name.rpartition(":")
    kind = runpy.run_path(file)[own] if file else registry.load("models", name)
    settings = {key: SMALL[key] for key in SMALL.keys() & type(kind.recipe).model_fields.keys()}
    return kind(**settings, **({"size": 32} if hasattr(kind, "least_size") else {}))


def counting(steps):
    """Notes the blocking transfers of each step, which ends when the loop shows its progress."""

    @contextmanager
    def progress(*_):
        BLOCKING.clear()
        yield lambda _: (steps.append(dict(BLOCKING)), BLOCKING.clear())

    return mock.patch.object(loop, "progress", progress)


def life(name, folder):
    train, unlabelled, steps = [*samples(4)], [*samples(4, labelled=False)], []

    def kill(rows):
        """After the first epoch of the last stage."""
        if len(rows) == 1 + hasattr(model.recipe, "source_epochs"):
            raise Killed

    model = make(name)
    context = FitContext(CLASSES, GRAY_48, 0, folder, lambda p: len(p(unlabelled)), kill)
    with counting(steps):
        try:
            model.fit(train, [], unlabelled, context)
        except Killed:
            before, model = len(steps), make(name)
            model.fit(train, [], unlabelled, replace(context, record_history=list))
    assert {weight.device for weight in model.network.parameters()} == {DEVICE}
    assert len(steps) == before + 1, "It should resume with the last epoch."
    answers = repr(model.predict(unlabelled))
    model.save(folder)
    loaded = make(name)
    loaded.load(folder)
    prepare = getattr(loaded, "prepare_ahead", list)
    assert repr(loaded.predict(prepare(unlabelled))) == answers
    if model._takes_one_image:
        assert len(loaded.explain(unlabelled, [0, 1, 0, 1])) == 4
    return max(steps, key=lambda step: sum(step.values()))


def outcome(name):
    with TemporaryDirectory() as folder:
        try:
            return {"blocking": life(name, Path(folder))}
        except Exception:
            return {"error": traceback.format_exc()}


if __name__ == "__main__":
    with pretend_gpu():
        print(json.dumps({name: outcome(name) for name in sys.argv[1:]}))
