"""Models whose answers depend on their batch are caught, and others are not."""

import pytest
from command_line import cli, cli_json, codes, refusal
from toy_models import write_colours, write_model

MODELS = """
def reds(samples):
    return np.array([sample.image[0, 0, 0] / RED_STEP for sample in samples])

def nearness(values):
    return -np.abs(values[:, None] - np.arange(7))

class Mixes(Perfect):
    def predict(self, samples):
        return nearness(0.8 * reds(samples) + 0.2 * reds(samples).mean())

class MixesNames(Perfect):
    def predict(self, samples):
        return [CLASSES[n] for n in nearness(reds(samples) - reds(samples).mean() + 3).argmax(1)]

class Smooths(Perfect):
    last = 0

    def predict(self, samples):
        self.last = (reds(samples) + np.mean(self.last)) / 2
        return nearness(self.last)

class RunsOut(Mixes):
    seen, files = 0, ()

    def predict(self, samples):
        self.seen += len(samples)
        if len(samples) > 1 and self.seen > 32:
            raise MemoryError
        return super().predict(samples)

class Rounds(Perfect):
    def predict(self, samples):
        return nearness(reds(samples)) + 1e-4 * len(samples)

class Samples(Perfect):
    rng = np.random.default_rng(0)

    def predict(self, samples):
        return nearness(reds(samples) + self.rng.normal(0, 0.5, len(samples)))

class SamplesAndMixes(Samples):
    def predict(self, samples):
        return super().predict(samples) + nearness(reds(samples) - reds(samples).mean() + 3)

def batch_norm(training):
    import torch

    class Net(Perfect):
        norm = torch.nn.BatchNorm1d(1).train(training)

        def predict(self, samples):
            values = self.norm(torch.tensor(reds(samples)).float()[:, None])
            return nearness(values.detach().numpy()[:, 0])

    return Net()

def Forgets():
    return batch_norm(True)

def Remembers():
    return batch_norm(False)
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_colours(tmp_path_factory.mktemp("colours"), train=3, test=8)


def run(data, folder, model, *more, call=cli_json):
    where = ("--data", data, "--out", folder / "run", "--no-audit", "--detect", "none")
    return call("run", "custom/emotion", "--model", model, *where, *more)


@pytest.mark.parametrize("name", ["Mixes", "MixesNames", "SamplesAndMixes", "Forgets"])
def test_a_model_that_mixes_its_batch_is_caught(data, tmp_path, name):
    model = write_model(tmp_path, MODELS, name)
    assert "--no-batch-check" in run(data, tmp_path, model, call=refusal)
    assert "moved when" in run(data, tmp_path, model, call=refusal)
    assert "batch-unchecked" in codes(run(data, tmp_path, model, "--no-batch-check"))


@pytest.mark.parametrize("name", ["Rounds", "Samples", "Remembers"])
def test_rounding_and_sampling_are_no_cheating(data, tmp_path, name):
    found = codes(run(data, tmp_path, write_model(tmp_path, MODELS, name)))
    assert "batch-unchecked" not in found


@pytest.mark.parametrize("flag", [["--no-batch-check"], ["--batch-size", 1]])
def test_it_can_be_turned_off_and_single_samples_have_no_company(data, tmp_path, flag):
    model = write_model(tmp_path, MODELS, "Mixes")
    assert run(data, tmp_path, model, *flag)["samples"] == 56


def test_batches_of_one_hide_neither_earlier_batches_nor_a_memory(data, tmp_path):
    model = write_model(tmp_path, MODELS, "RunsOut")
    words = ("--data", data, "--out", tmp_path / "run", "--no-audit", "--detect", "none")
    cli("run", "custom/emotion", "--model", model, *words, "--batch-size", 32, status=1)
    assert "moved when" in run(data, tmp_path, model, "--batch-size", 1, call=refusal)
    model = write_model(tmp_path, MODELS, "Smooths")
    assert "moved when" in run(data, tmp_path / "b", model, "--batch-size", 1, call=refusal)


@pytest.mark.parametrize(
    "model", ["majority", "lbp-linear", "compact-fer2013", "compact --set epochs=1"]
)
def test_no_built_in_model_is_caught(drawn_faces, tmp_path, model):
    found = run(drawn_faces, tmp_path, *model.split(), "--split", "holdout")
    assert "batch-unchecked" not in codes(found)
