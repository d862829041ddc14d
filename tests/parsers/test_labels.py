import pytest
from hypothesis import given
from hypothesis import strategies as st

from affectbench.core.emotions import BASIC_SEVEN
from affectbench.parsers import find_parser
from affectbench.parsers.sections import reasoning

label = find_parser("default").label

READ = [
    (" Happy.", "happiness"),
    ("**SAD**", "sadness"),
    ("B) scared", "fear"),
    ("<think>Not anger, maybe fear.</think>\n<answer>Surprise</answer>\n", "surprise"),
    ("<think>Anger or fear.</think><answer>fear", "fear"),
    ("<think>Anger or fear.<answer>fear</answer>", "fear"),
    ("Anger fits, and so does fear.</think>\nFear.", "fear"),
    ("<think>I must use <answer> tags, for anger too.</think><answer>sad</answer>", "sadness"),
    ("<think>The raised cheeks show happiness.</think>", "happiness"),
    ("<think>Fear?</think><answer>sad</answer><think>Or is it", "sadness"),
    ("<think>Fear?</think>Sad.<think>Or is it", "sadness"),
    ("Example: <think>A frown.</think><answer>anger</answer>\n<answer>fear</answer>", "fear"),
    ("The brows, for example, are low.\n<answer>anger</answer>", "anger"),
    ("<answer>fear</answer><answer>fear</answer><answer>fe", "fear"),
    ('```json\n{"reasoning": "Some anger, some fear.", "emotion": "disgust"}\n```', "disgust"),
    ('{"happy": false, "sad": true, "angry": false}', "sadness"),
    ('{"primary_emotion": "fear", "secondary_emotion": "surprise"}', "fear"),
    ('{\n "emotion": [\n  "fear"\n ],\n "note": "close to surprise"\n}', "fear"),
    ("| Emotion | Present |\n|---|---|\n| Anger | No |\n| Fear | Yes |", "fear"),
    ("| Emotion | Why |\n|---|---|\n| Fear | wider eyes than in surprise |", "fear"),
    ("Wide eyes suggest fear or surprise.\n\n**Emotion:** Surprise", "surprise"),
    ("Wide eyes suggest fear or surprise.\n\n### Answer\nSurprise", "surprise"),
    ("Emotion: fear\nOn reflection the jaw is slack.\nFinal answer: surprise", "surprise"),
    ("Fear and anger both fit. \\boxed{\\text{anger}}", "anger"),
    ("The brows suggest anger. The nose suggests disgust. Overall, he looks disgusted.", "disgust"),
    ("The brows suggest anger, but the emotion in this image is disgust.", "disgust"),
    ("One could see anger, yet the face reads as **sadness**.", "sadness"),
    ("Sadness. The brows could pass for anger.", "sadness"),
    ("Options: happiness, sadness, anger, fear.\nShe looks afraid.", "fear"),
    ("Out of happiness, sadness, anger and fear, I pick fear.", "fear"),
    ("Choose one of happiness, sadness, anger, fear. Answer: anger", "anger"),
    ("This is fear rather than surprise.", "fear"),
    ("Rather than surprise, this is fear.", "fear"),
    ("He looks more sad than angry.", "sadness"),
    ("She isn\u2019t happy; she is sad.", "sadness"),
    ("Not happy, sad.", "sadness"),
    ("Sad, not angry.", "sadness"),
    ("She is not smiling and looks sad.", "sadness"),
    ("The lack of a smile suggests sadness.", "sadness"),
    ("There are no signs of anger, fear or disgust. The face is neutral.", "neutral"),
    ("Anger is unlikely. Fear fits.", "fear"),
    ("- Anger: no\n- Fear: yes", "fear"),
    ("- **Anger**: No furrow is visible.\n- **Fear**: The eyes are wide.", "fear"),
    ("Neutral: no muscle is tense.", "neutral"),
    ("Answer: sadness (not anger)", "sadness"),
    ("Is it anger? No. It is disgust.", "disgust"),
    ("There is no doubt that he is angry.", "anger"),
    ("The nose wrinkles in disgust. The gaze is calm.", "disgust"),
    ("She looks sad, with a hint of anger.", "sadness"),
    ("Surprise or shock.", "surprise"),
    ("happy " * 50, "happiness"),
    ("Contemptuous.", "contempt"),
    ('The emotion is "frustration".', "frustration"),
    ("She looks unhappy", "unhappiness"),
]
UNREAD = [
    "",
    "The person is smiling.",
    "A crusade in a dangerous saddle.",
    "Not happy.",
    "A man stands before a neutral background.",
    "She does not appear to be happy or sad.",
    "Nothing in the face suggests anger.",
    "happiness, surprise",
    "Fear or surprise.",
    "Anger or frustration.",
    "The eyes show fear. The mouth shows happiness.",
    "happiness, sadness, anger, fear",
    "- happiness\n- sadness\n- anger",
    "Faces convey emotions such as happiness.",
    "I cannot tell whether she is sad.",
    "I'm sorry, I'm afraid I can't help with that.",
    "I'd be happy to help, but no image is attached.",
    "<think>It may be fear.</think><answer>unknown</answer>",
    "<think>It may be fear.</think>I cannot decide.",
    "<think>It could be sad, but let me check before I",
    "Let me see. <Thinking>It could be sad, but",
    "<think>It could be sad.</think><think>But let me",
    "<think>I must use <answer> tags. It could be sad, but",
    "<think>It could be sad.</think><answer>",
    "<think>It could be sad.</think><answer>surp",
    "Example: <think>A frown.</think><answer>anger</answer>\n<think>It could be sad, but",
    "<answer>sadness</answer><answer>happiness</answer>",
    "The eyes hint at fear.\nAnswer: unclear",
    "It might be fear. But it is not fear.",
    '{"happiness": 0.6, "sadness": 0.6}',
]


@pytest.mark.parametrize(("text", "expected"), READ)
def test_reads_the_class_that_a_person_would(text, expected):
    assert label(text, BASIC_SEVEN) == expected


@pytest.mark.parametrize("text", UNREAD)
def test_never_guesses(text):
    assert label(text, BASIC_SEVEN) is None


@pytest.mark.parametrize(
    ("text", "classes", "expected"),
    [
        ("Happily surprised.", ["happily surprised", "happiness", "surprise"], "happily surprised"),
        ("It is hot-anger.", ["hot anger", "cold anger"], "hot anger"),
        ("Answer: no pain", ["pain", "no pain"], "no pain"),
        ("She is not engaged.", ["engaged", "not_engaged"], "not_engaged"),
        ("Bored, I think.", ["boredom", "interest"], "boredom"),
        ("Joyful", ["joy", "happiness"], "joy"),
        ("Happy", ["joy", "anger"], "joy"),
        ("Happiness", ["Happy", "Sad"], "Happy"),
        ("Shocked", ["shock", "surprise"], "shock"),
        ("Überrascht!", ["überrascht", "müde"], "überrascht"),
        ("Level 2", ["level 1", "level 2"], "level 2"),
        ("Neutral", ["anger", "fear"], "neutral"),
    ],
)
def test_reads_a_users_own_classes(text, classes, expected):
    assert label(text, classes) == expected


@given(st.permutations(BASIC_SEVEN))
def test_the_order_of_classes_or_echoed_options_changes_nothing(order):
    assert label(f"Pick from {', '.join(order)}. The man is sad.", order) == "sadness"
    assert label(f"The {order[0]} and the {order[1]} are plain.", order) is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<think> Brows fall. </think><answer>anger</answer>", "Brows fall."),
        ("<think>Brows fall and", "Brows fall and"),
        ("<think>Brows fall.<answer>anger</answer>", "Brows fall."),
        ("Brows fall.</think>anger", "Brows fall."),
        ("Brows fall. <answer>anger</answer>", "Brows fall. anger"),
        ("", ""),
    ],
)
def test_reasoning_is_the_think_block_or_the_untagged_text(text, expected):
    assert reasoning(text) == expected
