"""Ten folds on real faces with made-up motions. The labels are synthetic: this is no benchmark."""

import math

import pytest
from command_line import cli_json
from micro_clips import write_warped_clips

pytestmark = pytest.mark.slow
SUBJECTS, CLIPS_EACH, CHANCE = 10, 7, 1 / 7
SETTINGS = {"ststnet": ("--set", "epochs=30", "--set", "learning_rate=0.01"), "lbp-top": ()}


@pytest.fixture(scope="module", params=[False, True], ids=["true", "shuffled"])
def clips(request, london, mediapipe_models, tmp_path_factory):
    folder = tmp_path_factory.mktemp("warped")
    return write_warped_clips(folder, london, SUBJECTS, CLIPS_EACH, request.param), request.param


@pytest.mark.parametrize("model", SETTINGS)
def test_a_model_is_far_above_chance_unless_the_labels_are_shuffled(model, clips, tmp_path):
    data, shuffled = clips
    words = ("run", "dfme/10fold", "--model", model, "--data", data, "--out", tmp_path)
    result = cli_json(*words, "--no-audit", *SETTINGS[model])
    assert (result["samples"], sum(result["failures"].values())) == (SUBJECTS * CLIPS_EACH, 0)
    assert len(list(tmp_path.glob("jobs/fit-*"))) == 10
    accuracy = result["metrics"]["accuracy"]["value"]
    if shuffled:
        assert abs(accuracy - CHANCE) < 3 * math.sqrt(CHANCE * (1 - CHANCE) / result["samples"])
    else:
        assert accuracy > 0.6
