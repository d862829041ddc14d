"""All seven benchmarks on look-alikes, in which a real person stands in every picture."""

import emersk_look_alikes as alike
import pytest
from command_line import cli_json
from look_alikes import FOLDERS, NATIVE
from PIL import Image
from skimage.data import astronaut

import affectbench

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("mediapipe_models")]

SAMPLES = {"caer-s": 21, "fabo": 12, "gemep-loso": 9, "gemep-overlap": 9, "groupwalk": 8}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root, person = tmp_path_factory.mktemp("emersk"), astronaut()[::2, ::2]
    alike.write_caer_s(root / "caer-s", person, box=alike.FACE_BOX)
    alike.write_gaits(root / "ewalk")
    alike.write_fabo(root / "fabo", person)
    alike.write_gemep(root / "gemep", person)
    alike.write_groupwalk(root / "groupwalk", person)
    parts = (("train", "Training"), ("test", "PublicTest"), ("test", "PrivateTest"))
    for number, (label, name) in enumerate(zip(NATIVE, FOLDERS, strict=True)):
        for split, usage in parts:
            (folder := root / "fer2013" / split / name).mkdir(parents=True, exist_ok=True)
            Image.fromarray(alike.picture(label)).save(folder / f"{usage}_{number}.jpg")
    return root


@pytest.mark.parametrize(
    ("name", "samples", "streams"), [("ewalk", 18, ("pose", "gait")), ("fer2013", 7, ("face",))]
)
def test_skeletons_and_cropped_faces_give_their_own_streams(name, samples, streams, data, tmp_path):
    got = []
    model, options = alike.EveryStream(got), affectbench.DataOptions(classes=alike.CODES)
    result = affectbench.run(f"emersk/{name}", model, data, tmp_path, data_options=options)
    assert (result.correct, result.samples, result.metrics["map"].value) == (samples, samples, 1)
    assert set(got) == {streams}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_seated_person_has_a_face_and_a_context_but_no_gait(name, data, tmp_path):
    got = []
    result = affectbench.run(f"emersk/{name}", alike.EveryStream(got), data, tmp_path)
    assert (result.benchmark[-2:], result.samples) == ("@2", SAMPLES[name])
    assert {frozenset(own) & {"face", "gait", "context"} for own in got} == {
        frozenset({"face", "context"})
    }


def test_the_fusion_model_trains_on_the_whole_suite(data, tmp_path):
    flags = ("--model", "emersk", "--set", "epochs=1", "--set", "optimizer=adamw")
    flags += ("--classes", alike.CODES)
    result = cli_json("run", "emersk", *flags, "--data", data, "--out", tmp_path)
    parts = {
        part["benchmark"][7:].partition("@")[0].partition(":")[0]: part for part in result["parts"]
    }
    assert {name: part["samples"] for name, part in parts.items()} == SAMPLES | {
        "ewalk": 18,
        "fer2013": 7,
    }
    for name, part in parts.items():
        assert not any(part["failures"].values()), name
        assert {"accuracy", "map"} <= part["metrics"].keys()
        assert part["overlap"] == (name == "gemep-overlap")
