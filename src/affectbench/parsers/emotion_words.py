"""The words by which an answer may name a class."""

from functools import lru_cache

from affectbench.core.emotions import canonical
from affectbench.parsers.tokens import Vocabulary

# Each family is a noun and its inflections. A facial action, such as smiling, is no emotion.
_FAMILIES = {
    "anger": "angry angered angrily angrier",
    "contempt": "contemptuous contemptuously",
    "disgust": "disgusted",
    "fear": "fearful fearfully fearfulness",
    "happiness": "happy happily happier",
    "neutral": "neutrality",
    "sadness": "sad saddened sadder",
    "surprise": "surprised",
    "amazement": "amazed",
    "amusement": "amused",
    "annoyance": "annoyed",
    "anxiety": "anxious",
    "astonishment": "astonished",
    "awe": "awed",
    "boredom": "bored",
    "calm": "calmness",
    "cheerfulness": "cheerful",
    "concern": "concerned",
    "confusion": "confused",
    "contentment": "contented",
    "curiosity": "curious",
    "delight": "delighted",
    "disappointment": "disappointed",
    "disdain": "disdainful",
    "distress": "distressed",
    "embarrassment": "embarrassed",
    "excitement": "excited",
    "fright": "frightened afraid scared",
    "frustration": "frustrated",
    "fury": "furious",
    "grief": "grieving",
    "guilt": "guilty",
    "irritation": "irritated",
    "joy": "joyful joyous",
    "pain": "pained",
    "pride": "proud",
    "rage": "enraged",
    "relief": "relieved",
    "revulsion": "revolted repulsed",
    "scorn": "scornful",
    "shame": "ashamed",
    "shock": "shocked",
    "sorrow": "sorrowful",
    "terror": "terrified",
    "unhappiness": "unhappy",
    "worry": "worried",
}
# A synonym stands for the class only where it is not a class itself.
_SYNONYMS = {
    "anger": "fury rage",
    "contempt": "disdain scorn",
    "disgust": "revulsion",
    "fear": "fright terror",
    "happiness": "joy cheerfulness delight",
    "sadness": "sorrow grief",
    "surprise": "astonishment amazement shock",
}
_BROADER = {noun: basic for basic, nouns in _SYNONYMS.items() for noun in nouns.split()}
_NOUNS = {form: noun for noun, forms in _FAMILIES.items() for form in (noun, *forms.split())}


@lru_cache(maxsize=32)
def class_vocabulary(classes: tuple[str, ...]) -> Vocabulary[str]:
    """Every known word, leading to a member of `classes` or else to a canonical name."""
    members = {_NOUNS.get(canonical(name), canonical(name)): name for name in classes}
    # Where the classes hold joy and no happiness, `happy` has one place to go.
    for basic, nouns in _SYNONYMS.items():
        narrower = [members[noun] for noun in nouns.split() if noun in members]
        if len(narrower) == 1:
            members.setdefault(basic, narrower[0])
    names = {}
    for form, noun in (_NOUNS | {"expressionless": "neutral", "emotionless": "neutral"}).items():
        broader = _BROADER.get(noun, noun)
        names[form] = members.get(noun) or members.get(broader, broader)
    return Vocabulary(names | {name: name for name in classes})
