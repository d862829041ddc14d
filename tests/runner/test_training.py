import json
import random
import shutil

import numpy as np
import pytest
from command_line import cli, cli_json, codes, refusal
from toy_models import (
    CLASSES,
    Perfect,
    journal_rows,
    shown_class,
    shown_number,
    write_colours,
    write_model,
    write_subjects,
)

import affectbench
from affectbench import DataOptions, ModelOptions

# Of 7 classes, how many each epoch gets right: validation peaks at epoch 2, test at epoch 5.
EPOCHS = """
RIGHT = {1: (2, 1), 2: (6, 3), 3: (4, 4), 4: (3, 5), 5: (2, 7), 6: (1, 2)}

class Mine:
    classes = CLASSES

    def fit(self, train, validation, adapt, context):
        best = -1
        for self.epoch in RIGHT:
            score = context.score(self.predict)
            if score is None or score > best:
                chosen, best = self.epoch, score
        self.epoch = chosen
        context.record_history([{"epoch": chosen}])

    def predict(self, samples):
        assert all(sample.label is None for sample in samples if shown_number(sample.image) >= 14)
        return [self.answer(sample.image) for sample in samples]

    def answer(self, image):
        right = RIGHT[self.epoch][shown_number(image) >= 14]
        index = CLASSES.index(shown_class(image))
        return CLASSES[index if index < right else index - 1]
"""


@pytest.fixture
def data(tmp_path):
    return write_colours(tmp_path / "data", train=1, validation=1, test=1)


def run(model, data, out):
    return ("run", "custom/emotion", "--model", model, "--data", data, "--out", out)


def chosen_epoch(out):
    return json.loads(next(out.glob("jobs/*/history.json")).read_text())[0]["epoch"]


@pytest.mark.parametrize(
    ("flags", "epoch", "correct"),
    [((), 2, 3), (("--select", "last"), 6, 2), (("--select", "oracle"), 5, 7)],
)
def test_the_selection_rule_picks_the_epoch(data, tmp_path, flags, epoch, correct):
    command = (*run(write_model(tmp_path, EPOCHS), data, tmp_path / "out"), *flags)
    result = cli_json(*command)
    assert (chosen_epoch(tmp_path / "out"), result["correct"]) == (epoch, correct)
    oracle = "oracle" in flags
    assert result["oracle"] == ("oracle" in codes(result)) == oracle
    assert ("ORACLE" in cli("score", "custom/emotion", tmp_path / "out").stdout) == oracle


def test_scrambled_test_labels_leave_the_chosen_epoch_and_its_answers(data, tmp_path):
    model = write_model(tmp_path, EPOCHS)
    cli(*run(model, data, tmp_path / "a"))
    for label, other in zip(CLASSES, CLASSES[1:] + CLASSES[:1], strict=True):
        shutil.move(data / f"test/{label}/{label}_0.png", data / "test" / other)
    cli(*run(model, data, tmp_path / "b"))
    assert chosen_epoch(tmp_path / "b") == 2
    before, after = (
        {row["id"].split("/")[-1]: row["value"] for row in journal_rows(tmp_path / name)}
        for name in "ab"
    )
    assert before == after


def spy(calls):
    class Spy(Perfect):
        def fit(self, train, validation, adapt, context):
            calls.append({"train": train, "validation": validation, "test": []})

        def predict(self, samples):
            calls[-1]["test"] += samples
            return super().predict(samples)

    return Spy


def test_models_see_no_test_label_id_or_path_and_no_telling_order(tmp_path):
    calls = []
    data = write_colours(tmp_path / "data", train=6, test=6)
    affectbench.run("custom/emotion", spy(calls), data, tmp_path / "out")
    [call] = calls
    for sample in call["test"]:
        visible = repr([sample, *(getattr(sample, name) for name in sample.__slots__)])
        assert not any(word in visible for word in (*CLASSES, ".png", str(tmp_path)))
    assert all(sample.label == shown_class(sample.image) for sample in call["train"])
    for part in ("train", "test"):
        shown = np.array([shown_class(sample.image) for sample in call[part]])
        assert np.mean(shown[1:] == shown[:-1]) < 0.4


def test_each_subject_is_tested_once_and_never_trained_or_validated_on_then(tmp_path):
    calls = []
    options = DataOptions(split="leave-one-group-out")
    manifest = write_subjects(tmp_path / "data", subjects=6)
    result = affectbench.run(
        "custom/emotion", spy(calls), manifest, tmp_path / "out", data_options=options
    )
    assert (result.correct, len(calls)) == (42, 6)
    for call in calls:
        subjects = [{shown_number(s.image) // 7 for s in part} for part in call.values()]
        assert [len(found) for found in subjects] == [4, 1, 1]
        assert len(set.union(*subjects)) == 6
        assert not any(s.metadata or "person" in s.group for s in call["test"])


class Memoriser:
    """Right only about images that it was trained on."""

    classes = CLASSES

    def __init__(self):
        self.seen = {}

    def fit(self, train, validation, adapt, context):
        self.seen.update({sample.key: sample.label for sample in train})

    def predict(self, samples):
        return [self.seen.get(sample.key) for sample in samples]


def test_an_object_carries_nothing_from_fold_to_fold(tmp_path):
    model = Memoriser()
    result = affectbench.run(
        "custom/emotion", model, write_subjects(tmp_path / "data"), tmp_path / "out"
    )
    assert (result.correct, len(result.folds), model.seen) == (0, 4, {})


def test_a_files_globals_carry_nothing_from_fold_to_fold(tmp_path):
    source = """
    seen = {}
    class Mine:
        classes = CLASSES
        def fit(self, train, validation, adapt, context):
            seen.update({sample.key: sample.label for sample in train})
        def predict(self, samples):
            return [seen.get(sample.key) for sample in samples]
    """
    model = write_model(tmp_path, source)
    assert cli_json(*run(model, write_subjects(tmp_path / "d"), tmp_path / "out"))["correct"] == 0


def test_augmenting_in_place_spoils_no_later_epoch(data, tmp_path):
    scores = []

    class Erasing(Perfect):
        def fit(self, train, validation, adapt, context):
            for sample in validation:
                sample.image[:] = 0
            scores.append(context.score(self.predict))

    affectbench.run("custom/emotion", Erasing, data, tmp_path / "out")
    assert scores == [1.0]


class RandomStart:
    classes = CLASSES

    def __init__(self):
        self.weights = [random.random() for _ in CLASSES]

    def fit(self, train, validation, adapt, context):
        self.weights[context.seed] += random.random()

    def predict(self, samples):
        return [self.weights] * len(samples)


def test_a_seed_decides_the_first_weights_too_and_more_seeds_extend_a_run(data, tmp_path):
    def train(out, *seeds):
        options = ModelOptions(seeds=seeds)
        result = affectbench.run("custom/emotion", RandomStart, data, out, model_options=options)
        assert (result.seeds, result.samples) == (seeds, 7)
        return journal_rows(out)

    together = train(tmp_path / "a", 0, 1, 2)
    assert len({tuple(row["scores"]) for row in together}) == 3
    assert train(tmp_path / "b", 1) == together[7:14]
    assert train(tmp_path / "b", 0, 1, 2) == together


def test_seeds_run_a_ready_model_once(data, tmp_path):
    model = write_model(tmp_path, "class Mine(Perfect): pass")
    result = cli_json(*run(model, data, tmp_path / "out"), "--seeds", "0,1")
    assert result["seeds"] == [0]
    assert "seeds-unused" in codes(result)


FORGETS_ITS_ORDER = """
class Mine:
    classes = CLASSES
    def fit(self, train, validation, adapt, context):
        self.classes = context.classes
    def predict(self, samples):
        return np.eye(7)[[sorted(CLASSES).index(shown_class(s.image)) for s in samples]]
    def save(self, folder):
        (folder / "weights").write_text("trained")
    def load(self, folder):
        pass
"""


def test_a_saved_model_keeps_the_class_order_of_its_training(data, tmp_path):
    command = run(write_model(tmp_path, FORGETS_ITS_ORDER), data, tmp_path / "out")
    assert cli_json(*command)["correct"] == 7
    next(tmp_path.glob("out/jobs/*/predictions.jsonl")).unlink()
    assert cli_json(*command)["correct"] == 7
    [saved] = tmp_path.glob("out/jobs/*/model/model.toml")
    assert cli_json(*run(saved, data, tmp_path / "again"))["correct"] == 7


def test_weights_changed_after_training_are_refused(data, tmp_path):
    command = run(write_model(tmp_path, FORGETS_ITS_ORDER), data, tmp_path / "out")
    cli(*command)
    next(tmp_path.glob("out/jobs/*/model/weights")).write_text("other")
    assert "changed after training" in refusal(*command)


def test_one_job_never_mixes_two_trainings_that_differ(data, tmp_path):
    (trainings := tmp_path / "trainings").touch()

    class Unrepeatable:
        classes, files = CLASSES, ()

        def fit(self, train, validation, adapt, context):
            self.answer = CLASSES[len(trainings.read_text())]
            trainings.write_text("x")

        def predict(self, samples):
            return [self.answer] * len(samples)

    affectbench.run("custom/emotion", Unrepeatable, data, tmp_path / "out")
    [journal] = tmp_path.glob("out/jobs/*/predictions.jsonl")
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:3]))
    with pytest.raises(affectbench.InputError, match="answers differently"):
        affectbench.run("custom/emotion", Unrepeatable, data, tmp_path / "out")


def test_a_broken_training_image_is_named_also_after_resuming(data, tmp_path):
    (data / "train/fear/fear_0.png").write_bytes(b"no image")
    for _ in range(2):
        result = cli_json(*run("majority", data, tmp_path / "out"))
        messages = {notice["code"]: notice["message"] for notice in result["warnings"]}
        assert "fear_0.png" in messages["unusable-in-training"]
