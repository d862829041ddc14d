from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mock_server import completion, serving
from report_runs import HOSTILE, page
from stream_toys import COLOURS, EIGHT, TOY, explanations, manifest, model_file, people, run, sample

import affectbench
from affectbench.core.errors import InputError
from affectbench.suites.emersk.explanations import (
    Explanation,
    LabelPrior,
    Scene,
    StreamEvidence,
    closest_prior,
    count_priors,
    read_explanation,
    time_slot,
    with_sentence,
)
from affectbench.suites.emersk.scene_namer import PROMPTS, sure_names
from affectbench.suites.emersk.scenes import QUESTIONS, Scenes, read_reply

FEAR, JOY = {"fear": 0.8, "joy": 0.2}, {"fear": 0.4, "joy": 0.6}


def test_the_sentence_says_what_the_record_holds():
    found = Explanation(
        "fear",
        FEAR,
        {"face": StreamEvidence(FEAR, JOY), "gait": StreamEvidence(JOY, FEAR)},
        {"posture": "untrained", "context": "missing"},
        scene=Scene("park", "namer", ("old tree", "wet path"), None, "night"),
        usual=LabelPrior({"fear": 1, "joy": 5}, "park"),
    )
    assert with_sentence(found).sentence == (
        "The answer is fear (80%), from face and gait. "
        "The face alone says fear (80%); without it the answer changes to joy (60%). "
        "The gait alone says joy (60%); without it the answer stays fear (80%). "
        "Left out: posture (no trained weights); context (not in this sample). "
        "The place is park, according to namer. The time is night. "
        "The scene shows old tree and wet path. "
        "Of 6 training samples from this place, 1 had fear; more usual there: joy (5)."
    )
    assert read_explanation(found.to_text()) == found


def test_what_is_unknown_is_left_out(fused):
    found = explanations(fused[0])["p024"]
    assert not found.keys() & {"scene", "usual"}
    assert not any(word in found["sentence"] for word in ("place", "time", "scene", "None"))


def test_the_usual_emotions_are_those_of_the_training_samples(fused):
    found = explanations(fused[0])["p016"]
    assert found["scene"] == {
        "place": "Cellar",
        "pairs": ["dark wall", "wet floor"],
        "time": "night",
    }
    assert found["usual"] == {"counts": {"anger": 2, "fear": 6}, "place": "cellar", "time": "night"}
    assert "Of 8 training samples from this place and time" in found["sentence"]


_SCENES = st.builds(
    Scene, st.sampled_from([None, "a", "b"]), time=st.sampled_from([None, "x", "y"])
)


@given(st.lists(st.tuples(_SCENES, st.sampled_from("pq")), max_size=8), _SCENES)
def test_the_closest_known_situation_is_counted(seen, scene):
    expected = []
    for names in (("place", "time"), ("place",), ("time",)):
        if not expected and all(getattr(scene, name) for name in names):
            expected = [
                label for s, label in seen if all(getattr(s, n) == getattr(scene, n) for n in names)
            ]
    usual = closest_prior(scene, count_priors(seen))
    assert (usual.counts if usual else {}) == {label: expected.count(label) for label in expected}


@pytest.mark.parametrize(
    ("text", "slot"),
    [
        ("04:59", "night"),
        ("12:10 AM", "night"),
        ("12:10pm", "afternoon"),
        ("6:30 PM", "evening"),
        ("2024-05-01T09:15:00+18:00", "morning"),
        (" lunch  break ", "lunch break"),
        ("", None),
    ],
)
def test_clock_times_become_parts_of_the_day(text, slot):
    assert time_slot(text) == slot


@pytest.mark.parametrize(
    ("asked", "reply", "expected"),
    [
        ("place", " This is a Living room.", ["living room"]),
        ("place", "Theatre", ["theatre"]),
        ("place", "There is a man who stands before a wall.", []),
        ("place", "Sorry, I can't tell.", []),
        ("pairs", "1. Old tree\n2. a wet path, and grey sky", ["old tree", "wet path", "grey sky"]),
        ("pairs", "tree, old tree, old tree, a very old tree", ["old tree"]),
        ("pairs", "", []),
    ],
)
def test_only_replies_of_the_asked_form_count(asked, reply, expected):
    assert read_reply(asked, reply) == expected


def test_a_classifier_names_each_place_once_and_never_overrules_the_manifest(tmp_path):
    log = tmp_path / "log"
    rows = [{"gold": "anger", "place": "hall"}, *({"gold": label} for label in EIGHT[:2] * 4)]
    rows = [row | {"group": f"g{number}"} for number, row in enumerate(rows)]
    naming = {"place_model": COLOURS, "place_settings": {"log": str(log)}}
    result = run(tmp_path, rows, streams="posture", **naming)
    assert len(result.folds) == 5
    assert len(log.with_suffix(".txt").read_text().split()) == 8
    found = explanations(tmp_path)
    assert found["p000"]["scene"] == {"place": "hall"}
    assert found["p001"]["scene"] == {"place": "red room", "place_by": "Colours"}
    assert list(found["p002"]["usual"]["counts"]) == ["contempt"]
    assert found["p002"]["usual"]["counts"]["contempt"] < 4  # It doesn't count itself.
    naming["place_settings"]["turn"] = 1
    with pytest.raises(InputError, match="the model changed"):
        run(tmp_path, rows, streams="posture", **naming)


def test_a_served_language_model_names_place_and_pairs(fused, tmp_path):
    def script(request):
        if request.image[..., 1].mean() > 120:
            return completion(None, refusal="No.")
        question = request.body["messages"][-1]["content"][1]["text"]
        return "A cellar." if question == QUESTIONS["place"] else "Red wall, dim lamp."

    with serving(script) as server:
        naming = {f"{asked}_model": "openai:namer" for asked in QUESTIONS}
        naming |= {f"{asked}_settings": {"base_url": server.url} for asked in QUESTIONS}
        for folder in ("a", "b"):
            result = run(tmp_path / folder, people("test", 2), model_file(fused[0]), **naming)
    assert len(server.requests) == 4
    assert result.choices["place_model"] == "openai:namer"
    named, refused = (explanations(tmp_path / "b")[name] for name in ("p000", "p001"))
    assert "The scene shows red wall and dim lamp, according to openai:namer." in named["sentence"]
    assert named["usual"] == {"counts": {"anger": 2, "fear": 6}, "place": "cellar"}
    assert "scene" not in refused


@pytest.mark.parametrize("suffix", ["html", "md"])
def test_users_text_stays_text_in_the_report(fused, tmp_path, suffix):
    text = " ".join(HOSTILE)
    run(tmp_path, people("test", 2, place=text, pairs="<img src=x>"), model_file(fused[0]))
    found = page([tmp_path / "run"], tmp_path / f"r.{suffix}")
    sentences = [one["sentence"] for one in explanations(tmp_path).values()]
    assert all(text in sentence for sentence in sentences)
    assert set(sentences) <= {row[-1] for row in found.rows}
    assert not found.tags & {"script", "em"}
    assert all(image["src"].startswith("data:") for image in found.images)


def test_a_reported_explanation_names_no_masked_class(fused, tmp_path):
    data = manifest(tmp_path / "data", people("test", 8, EIGHT[:2]))
    scoring = affectbench.ScoringOptions(extra_classes="mask")
    affectbench.run(TOY, model_file(fused[0]), data, tmp_path / "run", audit=False, scoring=scoring)
    rows = page([tmp_path / "run"], tmp_path / "r.html").rows
    shown = [row for row in rows if row[-1].startswith("The answer is")]
    assert len(shown) >= 4
    for _, gold, verdict, sentence in shown:
        assert sentence.startswith(f"The answer is {gold}") == (verdict == "right")
        assert not any(name in sentence for name in EIGHT[2:])


@pytest.mark.slow
@pytest.mark.may_skip
def test_an_imagenet_classifier_answers_with_names():
    from skimage.data import coffee

    try:
        scenes = Scenes({"place_model": "timm:resnet18.a1_in1k"})
    except InputError as error:
        pytest.skip(str(error))
    assert scenes.of(sample(context=np.array(coffee()))).place in ("espresso", "cup")


@pytest.mark.parametrize(("count", "usual"), [(1, False), (4, False), (5, True)])
def test_a_few_samples_make_nothing_usual(count, usual):
    found = Explanation("fear", FEAR, {"face": StreamEvidence(FEAR)}, {})
    sentence = with_sentence(replace(found, usual=LabelPrior({"fear": count}, "park"))).sentence
    assert ("the usual emotion" in sentence, "too few" in sentence) == (usual, not usual)


@pytest.mark.parametrize(
    ("logits", "place", "pairs"),
    [
        ({"park": -1, "green grass": -2, "blue sky": -1}, ["park"], ["blue sky", "green grass"]),
        ({"park": -1, "garden": -1, "green grass": -2, "dry grass": -2}, [], []),
        ({"park": -6, "green grass": -6}, [], []),
        ({"field": -3, "a person in front of a green screen": -1}, [], []),
    ],
)
def test_a_scene_is_named_only_where_a_word_fits_and_beats_its_rivals(logits, place, pairs):
    assert sure_names(dict.fromkeys(PROMPTS, -15.0) | logits) == {"place": place, "pairs": pairs}


@pytest.mark.slow
@pytest.mark.may_skip
def test_siglip_names_real_photos_or_says_unknown():
    from PIL import Image
    from skimage import data

    def scene(photo):
        return scenes.of(sample(context=np.array(Image.fromarray(photo).resize((128, 128)))))

    try:
        scenes = Scenes({"scenes": True})
    except InputError as error:
        pytest.skip(str(error))
    assert scene(data.rocket()).place == "launch site"
    cat = scene(data.chelsea())
    assert (cat.place, cat.pairs, cat.unknown) == (None, ("alert cat",), ("place",))
