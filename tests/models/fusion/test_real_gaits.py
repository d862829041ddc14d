import pytest
from command_line import cli_json


@pytest.mark.slow
def test_the_gait_stream_beats_chance_on_captured_motion(real_data, tmp_path):
    data = real_data / "gait" / "bandai-namco"
    words = ("--set", "streams=gait", "--set", "epochs=12", "--select", "last", "--out", tmp_path)
    words += ("--classes", "happy,angry,sad,neutral")
    result = cli_json("run", "emersk/ewalk", "--model", "emersk", "--data", data, *words)
    assert result["samples"] == 28
    assert result["metrics"]["accuracy"]["interval"][0] > 0.25
