from dataclasses import dataclass

import look_alikes
import numpy as np
import pytest
from clips import flat, write_clip
from command_line import cli_json, codes, refusal
from PIL import Image
from skimage.data import astronaut

from affectbench.core.errors import InputError, SampleError
from affectbench.core.options import DataOptions
from affectbench.core.records import Dataset, Record, Target
from affectbench.core.samples import Sample
from affectbench.media.crops import Cropped
from affectbench.media.images import ImageFile
from affectbench.media.video import VideoFile
from affectbench.runner.records import find_fallbacks
from affectbench.store import mediapipe
from affectbench.store.cache import cached_arrays
from affectbench.suites.emersk import streams
from affectbench.suites.emersk.people import streams_of
from affectbench.suites.emersk.streams import STREAMS, with_streams

PERSON = astronaut()[::2, ::2]
FACE_BOX = (88, 33, 136, 81)


@dataclass(frozen=True)
class Gait:
    def load(self):
        return np.arange(3 * 48, dtype=np.float32).reshape(3, 48)

    def digest(self):
        return "gait"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("AFFECTBENCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def no_models(tmp_path, monkeypatch):
    monkeypatch.setenv(mediapipe.VARIABLE, str(tmp_path / "no models"))


@pytest.fixture
def passes(mediapipe_models, monkeypatch):
    made = []
    monkeypatch.setattr(streams, "streams_of", lambda *given: made.append(1) or streams_of(*given))
    return made


@pytest.fixture
def photo(tmp_path):
    Image.fromarray(PERSON).save(tmp_path / "photo.png")
    return ImageFile(tmp_path / "photo.png")


def prepared(*inputs, cropped=False, detect=None):
    records = [Record(str(index), Target("happy"), given) for index, given in enumerate(inputs)]
    return with_streams(
        Dataset("own", "here", "files", records, cropped), DataOptions(detect=detect)
    )


def loaded(inputs, **options):
    [record] = prepared(inputs, **options).records
    return {name: source.load() for name, source in record.inputs.items()}


def tally(dataset):
    return {fallback.kind: ids for fallback, ids in find_fallbacks(dataset.records).items()}


def test_a_clip_is_passed_over_once_and_a_damaged_entry_again(tmp_path, cache, passes):
    pictures = [flat(0, 256, 256), *(PERSON // 2 + level for level in range(0, 25, 5))]
    clip = write_clip(tmp_path / "clip.mov", pictures, milliseconds=range(0, 600, 100))
    video, box = VideoFile(clip, 1, 5), (0, 0, 200, 256)
    direct = streams_of(video.load(), box)
    left, top, right, bottom = direct.boxes[3]
    assert np.array_equal(direct.image, pictures[3][top:bottom, left:right])

    def agrees():
        found = loaded({"image": Cropped(video, box)})
        assert list(found) == ["image", *STREAMS, "faces"]
        assert all(found[name] is not None for name in ("face", "faces", "context"))
        return all(np.array_equal(value, getattr(direct, name)) for name, value in found.items())

    assert (agrees(), agrees(), len(passes)) == (True, True, 1)
    for entry in cache.glob("streams/*"):
        content = bytearray(entry.read_bytes())
        content[len(content) // 2] ^= 1
        entry.write_bytes(content)
    assert (agrees(), len(passes)) == (True, 2)


def test_a_cache_that_cannot_be_written_still_takes_one_pass(photo, cache, passes):
    cache.write_text("not a folder")
    assert loaded({"image": photo})["face"].shape == (96, 96, 3)
    assert len(passes) == 1


def test_cached_arrays_keep_names_and_types_and_refuse_objects():
    arrays = {"a b": np.float32([[1, np.inf]]), "text": np.array(["é"]), "none": np.zeros(0, bool)}
    cached_arrays("test", "key", lambda: arrays)
    again = cached_arrays("test", "key", dict)
    np.testing.assert_equal(again, arrays)
    assert [a.dtype for a in again.values()] == [a.dtype for a in arrays.values()]
    with pytest.raises(ValueError, match="pickle"):
        cached_arrays("test", "other", lambda: {"a": np.array([{}])})


@pytest.mark.usefixtures("no_models")
def test_images_and_digests_take_no_detector(photo, tmp_path):
    clip = write_clip(tmp_path / "clip.mov", [flat(level) for level in range(5)])
    dataset = prepared(
        {"image": photo},
        {"image": Cropped(photo, FACE_BOX)},
        {"image": photo, "face_box": Cropped(photo, FACE_BOX)},
        *({"image": VideoFile(clip, *ends)} for ends in ((0, 4), (2, 4), (0, 2))),
    )
    images = [Sample(record).image for record in dataset.records]
    assert [len(image) for image in images[:3]] == [256, 48, 256]
    assert [image.mean() for image in images[3:]] == [2, 3, 1]
    digests = {r.inputs[name].digest() for r in dataset.records for name in ("face", "context")}
    assert len(digests) == 12
    with pytest.raises(InputError, match="affectbench fetch"):
        Sample(dataset.records[0]).input("face")


def test_the_cache_follows_content_and_not_names(photo, tmp_path, passes):
    first = loaded({"image": photo})
    loaded({"image": ImageFile(photo.path.rename(tmp_path / "moved.png"))})
    assert len(passes) == 1
    Image.fromarray(flat(90)).save(photo.path)
    assert first["face"] is not None
    assert loaded({"image": ImageFile(photo.path)})["face"] is None


@pytest.mark.usefixtures("mediapipe_models")
def test_what_is_missing_is_tallied_unless_the_data_cannot_have_it(photo, tmp_path):
    Image.fromarray(flat(90)).save(tmp_path / "wall.png")
    clip = write_clip(tmp_path / "short.mov", [PERSON, PERSON])
    sources = (photo, ImageFile(tmp_path / "wall.png"), VideoFile(clip))
    inputs = *({"image": source} for source in sources), {"gait": Gait()}
    found = tally(dataset := prepared(*inputs))
    assert (found["limbs_unseen"][0], found["legs_unseen"]) == ("0", ["2"])
    assert found["no_face_stream"] == found["no_pose_stream"] == found["context_unmasked"] == ["1"]
    assert found["skeleton_only"] == ["3"]
    assert not dataset.records[0].inputs["face"].fallbacks()


@pytest.mark.parametrize("source", [ImageFile, VideoFile])
@pytest.mark.parametrize("content", [b"cut", None])
def test_an_unreadable_file_fails_in_every_stream(tmp_path, source, content):
    if content:
        (tmp_path / "file").write_bytes(content)
    dataset = prepared({"image": source(tmp_path / "file")})
    for stream in dataset.records[0].inputs.values():
        with pytest.raises(SampleError) as failure:
            stream.load()
        assert failure.value.kind == "unreadable"
    assert not tally(dataset)


@pytest.mark.usefixtures("mediapipe_models")
def test_a_given_face_box_is_the_face_and_picks_the_body(photo):
    found = loaded({"image": photo, "face_box": Cropped(photo, FACE_BOX)})
    expected = Image.fromarray(PERSON).crop(FACE_BOX).resize((96, 96), Image.Resampling.BILINEAR)
    assert list(found) == ["image", "face", "pose", "context"]
    assert np.array_equal(found["face"], expected)
    assert not found["context"][85:90, 35:40].any()
    shuttle = {"image": photo, "face_box": Cropped(photo, (200, 20, 240, 60))}
    assert set(tally(prepared(shuttle))) == {"no_pose_stream", "context_by_box"}


@pytest.mark.usefixtures("no_models")
def test_face_boxes_serve_without_a_detector(photo):
    inside, outside = (
        {"image": photo, "face_box": Cropped(photo, box)} for box in (FACE_BOX, (300, 0, 340, 40))
    )
    context = loaded(inside, detect="none")["context"]
    assert not context[17:40, 44:68].any()
    assert context[85:90, 35:40].all()
    dataset = prepared(inside, outside, detect="none")
    assert "no poses" in dataset.packaging
    assert tally(dataset) == {"no_face_stream": ["1"]}


@pytest.mark.parametrize(("detect", "why"), [("none", "face box"), ("viola-jones", "mediapipe")])
def test_a_detector_that_gives_no_streams_is_refused(photo, detect, why):
    with pytest.raises(InputError, match=why):
        prepared({"image": photo}, detect=detect)


def test_the_packaging_names_the_rules(photo):
    whole, boxed = (prepared({"image": s}).packaging for s in (photo, Cropped(photo, FACE_BOX)))
    assert all(word in whole for word in ("files", "largest", "BlazeFace", "BlazePose"))
    assert "people by given boxes;" in boxed
    assert "first 10 s" in prepared({"image": VideoFile(photo.path)}).packaging


@pytest.mark.usefixtures("no_models")
def test_crops_and_skeletons_are_their_own_streams(photo):
    crops = prepared({"image": photo}, cropped=True, detect="mediapipe")
    assert crops.records[0].inputs == {"image": photo, "face": photo}
    assert [notice.code for notice in crops.notices] == ["already-cropped"]
    found = loaded({"gait": Gait()})
    assert set(found) == {"gait", "pose"}
    assert found["pose"][1, 2].tolist() == found["gait"][1, 6:9].tolist()
    assert not tally(prepared({"gait": Gait()}))


class SeesFaces:
    classes, inputs = ("happy", "sad"), ("face",)

    def predict(self, samples):
        return ["sad" if sample.face is None else "happy" for sample in samples]


@pytest.mark.usefixtures("mediapipe_models", "photo")
def test_a_run_keeps_every_sample_and_tallies_only_the_streams_that_were_read(tmp_path):
    Image.fromarray(flat(90)).save(tmp_path / "wall.png")
    (tmp_path / "cut.mp4").write_bytes(b"cut")
    rows = "path,label,subject\nphoto.png,happy,a\nwall.png,sad,b\ncut.mp4,sad,c\n"
    (tmp_path / "people.csv").write_text(rows)
    options = ("--data", tmp_path / "people.csv", "--out", tmp_path / "run")
    result = cli_json("run", "emersk/fabo", "--model", f"{__file__}:SeesFaces", *options)
    assert result["metrics"]["accuracy"]["value"] == pytest.approx(2 / 3)
    assert result["failures"]["unreadable"] == 1
    assert result["fallbacks"] == {"no_face_stream": 1}


@pytest.mark.usefixtures("mediapipe_models", "photo")
def test_a_model_of_faces_gets_the_face_and_not_the_whole_person(tmp_path):
    (tmp_path / "people.csv").write_text("path,label\nphoto.png,happy\n")

    def run(out, model, *more):
        where = "--data", tmp_path / "people.csv", "--out", tmp_path / out
        return cli_json("run", "custom/emotion:streams", "--model", model, *where, *more)

    assert run("a", "compact-fer2013")["choices"]["face crop"] == "the stream `face`"
    assert run("b", "compact-fer2013", "--perturb", "mask:3")["failures"]["no_face"] == 0
    assert "whole-person" not in codes(run("c", f"{__file__}:SeesFaces", "--perturb", "mask:3"))
    where = "--data", tmp_path / "people.csv", "--out", tmp_path / "d", "--perturb", "mask:3"
    unknown = (
        "run",
        "custom/emotion:streams",
        "--model",
        f"{look_alikes.__file__}:GreyReader",
        *where,
    )
    assert "would take all of that for the face" in refusal(*unknown)
