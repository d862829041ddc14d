"""Who is in each sample of the user's data: `--subjects`, and names in two spellings."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from affectbench.core.errors import InputError, some
from affectbench.core.options import NO_SUBJECTS, DataOptions
from affectbench.core.records import Record
from affectbench.datasets.roles import FOOTAGE, SURELY_PERSON

_NUMBERS_AND_WORDS = re.compile(r"(^-)?0*(\d+)(?:\.0+$)?|([^\W\d_]+)")


def names_people(records: Sequence[Record]) -> bool:
    """Where it does not, a group is at most a photo, a track or a video."""

    def is_person(record: Record) -> bool:
        keys = [key for key, value in record.metadata.items() if value == record.group]
        is_footage = any(key == "track" or FOOTAGE.fullmatch(key) for key in keys)
        is_named = any(map(SURELY_PERSON.fullmatch, keys))
        return is_named or not (is_footage or record.group == record.path)

    return all(record.group for record in records) and any(map(is_person, records))


def with_subjects(records: list[Record], options: DataOptions) -> list[Record]:
    """The records, with the people that `--subjects` finds in their paths as groups."""
    repeated = len({record.group for record in records}) < len(records)
    if options.subjects == NO_SUBJECTS and repeated and names_people(records):
        raise InputError(
            "--subjects none says that no person appears twice, but the data names people who "
            f"do, such as '{records[0].group}'. Drop it, or add --column group=none."
        )
    if not options.subjects_in_paths:
        return records
    pattern, spelled, named = re.compile(options.subjects or ""), dict[str, str](), []
    for record in records:
        found = pattern.search(record.path or record.id)
        if not (found and found[1]):
            raise InputError(
                f"--subjects '{pattern.pattern}' finds no person in '{record.path or record.id}'. "
                "Give a pattern whose first group matches in every path."
            )
        named.append(replace(record, group=spelled.setdefault(found[1].casefold(), found[1])))
    pairs = {(record.group, record.target.label) for record in named}
    are_classes = len(spelled) == len(pairs) == len({label for _, label in pairs}) > 1
    if are_classes or len(spelled) == len({record.path or record.id for record in named}):
        raise InputError(
            f"--subjects '{pattern.pattern}' finds {some(spelled.values(), 3)}: one for each class "
            "or file. Correct the pattern, or say --subjects none if no person appears twice."
        )
    return named


def refuse_alike(role: str, names: Iterable[str | None], where: object) -> None:
    """Groups or folds that differ only in leading zeros or punctuation, as `01` and `1` do."""
    alike = defaultdict(list)
    for name in sorted({name for name in names if name}):
        alike[tuple(_NUMBERS_AND_WORDS.findall(name.casefold()))].append(f"'{name}'")
    if pairs := [" and ".join(names) for names in alike.values() if len(names) > 1]:
        raise InputError(
            f"{where} has the {role}s {some(pairs, 3)}. If they are one {role}, give them one "
            "spelling. If not, give them names that differ in a letter or a number."
        )
