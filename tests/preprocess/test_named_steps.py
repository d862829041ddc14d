"""A result names only the steps that ran for its model."""

from command_line import cli_json
from toy_models import write_colours, write_model


def test_a_model_of_pictures_alone_names_no_landmarks(tmp_path):
    model = write_model(tmp_path, "class Mine(Perfect):\n    inputs = ('image',)")
    source, target = write_colours(tmp_path / "a", train=1), write_colours(tmp_path / "b", test=2)
    words = ("--data", f"source={source}", "--data", f"target={target}", "--out", tmp_path / "run")
    result = cli_json("run", "custom/cross-domain", "--model", model, *words, "--no-audit")
    assert result["choices"]["packaging"].endswith("whole pictures")
    assert "MediaPipe" not in str(result["choices"])
