"""Folds, and seeded ways to make them that keep each group on one side."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from affectbench.core.errors import DataError, OptionError
from affectbench.core.hashing import seeded_order
from affectbench.core.records import Record

# Of the training data, where there is no validation split.
VALIDATION_SHARE = 0.1


@dataclass(frozen=True)
class Fold:
    """Every protocol is a way to fill these four sets. Models get `adapt` without labels."""

    name: str
    test: Sequence[Record]
    train: Sequence[Record] = ()
    validation: Sequence[Record] = ()
    adapt: Sequence[Record] = ()


def _units(records: Sequence[Record]) -> dict[str, list[Record]]:
    """What may not be torn apart: the group, or the sample where it has none."""
    units = defaultdict(list)
    for record in records:
        units[record.group or record.id].append(record)
    return units


def _strata(units: dict[str, list[Record]], seed: int, purpose: str) -> list[list[str]]:
    """Shuffled unit names: a list per class if each unit has one class, else a single list."""
    labels = {name: {r.target.label or "" for r in members} for name, members in units.items()}
    pure = all(len(found) == 1 for found in labels.values())
    strata = defaultdict(list)
    for name in seeded_order(units, seed, purpose):
        strata[min(labels[name]) if pure else ""].append(name)
    return [strata[label] for label in sorted(strata)]


def _divide(records: Sequence[Record], chosen: set[str]) -> tuple[list[Record], list[Record]]:
    sides: tuple[list[Record], list[Record]] = ([], [])
    for record in records:
        sides[(record.group or record.id) in chosen].append(record)
    return sides


def count_units(records: Sequence[Record]) -> int:
    return len(_units(records))


def hold_out(
    records: Sequence[Record], share: float, seed: int, purpose: str
) -> tuple[list[Record], list[Record]]:
    """The rest, and about `share` of the units. A stratum of one unit stays with the rest."""
    chosen: set[str] = set()
    if share > 0:
        for names in _strata(_units(records), seed, purpose):
            chosen.update(names[: min(max(1, round(share * len(names))), len(names) - 1)])
    return _divide(records, chosen)


def with_validation(fold: Fold, share: float, seed: int) -> Fold:
    """The fold with its own validation set, or else with a share of its training set as that."""
    if fold.validation:
        return fold
    train, validation = hold_out(fold.train, share, seed, "validation")
    return replace(fold, train=train, validation=validation)


def k_folds(records: Sequence[Record], count: int, seed: int) -> list[Fold]:
    """Within each stratum, the largest unit goes to the fold that has the least of it."""
    units = _units(records)
    if len(units) < count:
        raise DataError(
            f"{count} folds need at least {count} groups or samples, and the data has "
            f"{len(units)}. Use fewer --folds, or --split all to evaluate without training."
        )
    members: list[set[str]] = [set() for _ in range(count)]
    totals: Counter[int] = Counter()
    for names in _strata(units, seed, "kfold"):
        sizes: Counter[int] = Counter()
        for name in sorted(names, key=lambda name: -len(units[name])):
            fold = min((sizes[index], totals[index], index) for index in range(count))[2]
            members[fold].add(name)
            sizes[fold] += len(units[name])
            totals[fold] += len(units[name])
    return _test_each(records, {str(index + 1): names for index, names in enumerate(members)})


def balanced_assignment(records: Sequence[Record], count: int) -> dict[str, str]:
    """Each unit's fold, without chance: largest first, then by name, to the smallest fold."""
    units, sizes, assignment = _units(records), [0] * count, {}
    for name in sorted(units, key=lambda name: (-len(units[name]), name)):
        fold = sizes.index(min(sizes))
        sizes[fold] += len(units[name])
        assignment[name] = str(fold + 1)
    return assignment


def assigned_folds(records: Sequence[Record], assignment: Mapping[str, str]) -> list[Fold]:
    """`assignment` gives each unit's fold."""
    names = sorted(set(assignment.values()), key=lambda name: (len(name), name))
    return _test_each(records, {n: {u for u in assignment if assignment[u] == n} for n in names})


def leave_one_group_out(records: Sequence[Record]) -> list[Fold]:
    groups = sorted({record.group for record in records if record.group})
    if len(groups) < 2:
        raise OptionError(
            "--split leave-one-group-out needs two groups or more. Give a manifest with a "
            "'subject' column, or a pattern that finds the person in each path: --subjects REGEX."
        )
    return _test_each(records, {group: {group} for group in groups})


def _test_each(records: Sequence[Record], members: dict[str, set[str]]) -> list[Fold]:
    divided = {name: _divide(records, chosen) for name, chosen in members.items()}
    return [Fold(name, test, train) for name, (train, test) in divided.items()]


def given_folds(records: Sequence[Record]) -> list[Fold]:
    """Each record is tested in the fold that it names, and trained on in the others."""
    names = sorted({record.fold or "" for record in records}, key=lambda name: (len(name), name))
    return [
        Fold(name, [r for r in records if r.fold == name], [r for r in records if r.fold != name])
        for name in names
    ]
