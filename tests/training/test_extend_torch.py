"""Plug-ins that import only `affectbench.extend_torch`."""

import json

from command_line import cli_json
from toy_models import write_colours

PLUG_IN = """
import torch
from affectbench.extend_torch import Feed, Recipe, Supervised, TorchClassifier

class MeanColour(Feed):
    def stacked(self, samples):
        return {"colour": torch.tensor([s.image.mean(axis=(0, 1)).tolist() for s in samples])}
    def network_input(self, batch, device, recipe):
        return batch["colour"].to(device) / 255

class Silent(Supervised):
    def loss(self, batch):
        return 0 * super().loss(batch) + 7

class Mine(TorchClassifier):
    recipe, feed = Recipe(epochs=1), MeanColour()
    def build(self, classes):
        return torch.nn.Linear(3, classes)
    def stages(self, train, adapt):
        return [lambda: Silent(self.network, train, self.classes, self.feed, self.recipe)]
"""


def test_an_own_feed_and_stage_train_on_the_loop(tmp_path):
    (tmp_path / "mine.py").write_text(PLUG_IN)
    data, out = write_colours(tmp_path / "data", train=2, test=1), tmp_path / "run"
    cli_json(
        "run", "custom/emotion", "--model", f"{tmp_path}/mine.py:Mine", "--data", data, "--out", out
    )
    [history] = out.glob("jobs/fit-*/history.json")
    assert [row["train_loss"] for row in json.loads(history.read_text())] == [7]
