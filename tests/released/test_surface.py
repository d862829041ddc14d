"""What a release offered is still there, and no protocol has changed under its old version."""

from importlib.metadata import entry_points
from pathlib import Path

import pytest
from released import protocols, replay, surface

import affectbench

RELEASE = replay.RELEASES[-1]  # Only stored data is promised further back.
# The breaks that CHANGELOG.md announces.
GONE_FLAGS = {"--concurrency="}
MADE_BY_US = ("Table",)  # A plug-in gets one, and never makes one.
# What changed for a plug-in's answer kind: the members that are gone, or None for the whole class.
OF_KINDS = {
    "AnswerKind": {"choices", "objective", "tables"},
    "Answers": {"protocol", "scores"},
    "Decisions": {"adding", "failing"},
    "Outcomes": {"arrays"},
    "ProtocolRecord": {"action_units", "rouge", "settings"},
    "Prediction": None,
    "PredictionsFile": None,
}
FLIPPING = ("gimefive", "resnet")


def each(name, label=str):
    cases = [
        pytest.param(RELEASE, key, pinned, id=label(key))
        for key, pinned in surface.read(RELEASE, name).items()
    ]
    return pytest.mark.parametrize(("release", "key", "pinned"), cases)


@each("names")
def test_an_import_keeps_its_arguments_and_members(release, key, pinned):
    name = key.partition(":")[2]
    if (gone := OF_KINDS.get(name, set())) is None:
        assert name in (Path(__file__).parents[2] / "CHANGELOG.md").read_text(encoding="utf-8")
        return
    thing = surface.imported(key)
    now = surface.parameters(thing)
    if name in MADE_BY_US:
        return
    assert set(pinned["members"]) - gone <= surface.members(thing)
    if gone or name == "Result":  # A caller reads these, and never makes one.
        return
    assert list(surface.broken_calls(pinned["parameters"], now)) == []
    if key.startswith("affectbench:"):
        assert key.partition(":")[2] in affectbench.__all__
        defaults = {one["name"]: one["default"] for one in now}
        for one in pinned["parameters"]:
            assert one["default"] in (None, defaults[one["name"]]), one["name"]


@each("flags")
def test_a_verb_takes_its_flags(release, key, pinned):
    """The help is printed only once every flag is known and has its value."""
    words = [f"{flag}1" if flag.endswith("=") else flag for flag in {*pinned} - GONE_FLAGS]
    assert f"affectbench {key}" in replay.command(key, "--help", *words)


def test_a_flag_that_is_gone_would_be_noticed():
    replay.command("list", "--help", "--gone=1", status=2)


@each("entry-points")
def test_entry_points_still_load(release, key, pinned):
    found = entry_points(group=key)
    assert set(pinned) <= found.names
    assert all(found[name].load() for name in pinned)


@pytest.mark.usefixtures("copy")
@each("json-keys", label=lambda line: line.rpartition("&& ")[2].split()[0])
def test_a_verb_prints_its_json_keys(release, key, pinned, unpacked, request):
    Path("look-alikes").symlink_to(unpacked(release / "look-alikes.tar.xz"))
    if key == "fetch":
        request.getfixturevalue("mediapipe_models")
    assert set(pinned) - set(surface.json_keys(key)) == set()


@pytest.mark.usefixtures("beside_the_data")
@each("protocols")
def test_a_version_keeps_its_protocol(release, key, pinned):
    newest = affectbench.show(key.partition("@")[0])
    if newest.version > int(key.partition("@")[2]):
        assert "retired version" in replay.complaint("show", key)
        return
    found = protocols.protocol(key, pinned["data"], "run")
    changes = list(replay.differences(pinned["protocol"], found))
    assert changes == [], f"Keep {key} as it was, and declare the change as a new version."


def test_built_in_networks_keep_their_recipes():
    pinned, models = surface.read(RELEASE, "recipes"), entry_points(group="affectbench.models")
    found = {name: protocols.recipe(models[name].load()) for name in pinned}
    for name in pinned:  # Only the announced changes are let through.
        if name.startswith(FLIPPING):
            del pinned[name]["flip"]
    del pinned["ststnet"]["epochs"], pinned["ststnet"]["training_precision"]
    assert list(replay.differences(pinned, found)) == []


@pytest.mark.parametrize(
    ("new", "breaks"),
    [
        (lambda a, b=1, c=2, *, d=3, e=4: None, False),
        (lambda a, c=2, b=1, *, d=3: None, True),
        (lambda a, *, b=1, d=3: None, True),
        (lambda a, b, *, d=3: None, True),
        (lambda a, b=1: None, True),
        (lambda a, b=1, *, d=3, e: None, True),
    ],
)
def test_only_new_arguments_with_defaults_are_no_break(new, breaks):
    old = surface.parameters(lambda a, b=1, *, d=3: None)
    assert any(surface.broken_calls(old, surface.parameters(new))) == breaks
