"""The data set: `moods.csv` with the columns photo, person and mood, beside its photos."""

from affectbench.extend import (
    Contents,
    ImageFile,
    Layout,
    Reader,
    Record,
    Target,
    gold_labels,
    read_table,
)

CLASSES = ("anger", "happiness")
ROLES = {"path": ("photo",), "group": ("person",), "gold": ("mood",)}


def read(place, options):
    if not (place / "moods.csv").is_file():
        return None
    table = read_table(place / "moods.csv", ["photo", "person", "mood"])
    columns = table.assign(ROLES, options.columns)
    for role in ROLES.keys() - columns.keys():
        raise table.lacks(role, f"such as '{ROLES[role][0]}'")
    photos, people = table.filled(columns["path"]), table.filled(columns["group"])
    table.refuse_repeats(photos, "photo", "Keep one row for it.")
    moods = gold_labels(table, columns["gold"], options.codes, CLASSES)
    return Contents(
        [
            Record(photo, Target(mood), {"image": ImageFile(place / photo)}, group=person)
            for photo, person, mood in zip(photos, people, moods, strict=True)
        ]
    )


READER = Reader(
    name="moodlab",
    title="MoodLab",
    obtain="It is made up.",
    layouts=(Layout("list", "moods.csv beside the photos", read),),
)
