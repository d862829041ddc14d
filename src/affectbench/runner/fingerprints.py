"""What must be unchanged for stored predictions to be reused."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from affectbench.auditing.findings import all_records
from affectbench.core.errors import ChangedError
from affectbench.core.hashing import digest_file, fingerprint
from affectbench.core.perturbing import noise_mark
from affectbench.core.progress import track
from affectbench.core.records import Record
from affectbench.core.secrets import hidden
from affectbench.datasets.gold import gold_frame
from affectbench.models.attributes import is_built_in
from affectbench.models.variables import PACKAGE
from affectbench.preprocess.perturbations import effect_digest
from affectbench.runner.fitting import quantisation_records, saved_digest
from affectbench.runner.plan import Plan
from affectbench.store import migrate
from affectbench.store.record import RunRecord

_WHAT_CHANGED = {
    "model": "the model changed (its weights, code, classes, input, prompt or settings)",
    "settings": "the model changed (the settings or arguments that it was given)",
    "protocol": (
        "the protocol changed (the benchmark, split, --limit, --perturb, --label-noise or "
        "selection rule)"
    ),
    "data": "the data changed (its samples, files, labels or groups)",
}
_RUN_BY_MODELS = (
    "models",
    "networks",
    "training",
    "suites",
    "preprocess",
    "media",
    "kinds",
)
_SEED = "weights of seed "
_TRAINING_PRECISION = "training_precision"


def _keyless(accounts: Any) -> Any:
    """A credential is no part of a model: it may be renewed, and its digest could be guessed."""
    return hidden(accounts, by_name=True)


def _ids(records: Iterable[Record]) -> list[str]:
    return sorted(record.id for record in records)


def _inputs(records: Sequence[Record]) -> dict[str, list[str]]:
    return {
        record.id: [source.digest() for source in record.inputs.values()]
        for record in track(records, "Fingerprinting the data")
    }


def fingerprints(plan: Plan) -> dict[str, str]:
    task = plan.task
    used = all_records(task.folds) if plan.trains else task.test + quantisation_records(plan)
    inputs = _inputs(used)
    parts = ("test", "train", "validation", "adapt") if plan.trains else ("test",)
    split = [fingerprint(fold.name, [_ids(getattr(fold, p)) for p in parts]) for fold in task.folds]
    gold = gold_frame([record.target for record in used])
    gold = gold.drop(migrate.LATER_GOLD, strict=False)
    visible = task.benchmark.visible_metadata
    labels = {
        record.id: (*row, record.group, *map(record.metadata.get, visible))
        for record, row in zip(used, gold.iter_rows(), strict=True)
    }
    identities, further, seeds = _identities(plan), _further(plan, _keyless), _seeds(plan)
    found = {
        "model": _model(plan, _on_any_card(plan, _keyless(identities))),
        "protocol": _protocol(plan, task.benchmark.full_name, task.split),
        "data": fingerprint(inputs, labels, split),
    }
    training = {"training": _training(plan, found["model"], inputs, labels)} if plan.trains else {}
    return found | {
        **training,
        **further,
        **seeds,
        # The next three only let `compare` say what differs.
        **(_training_data(plan, inputs, labels, gold.width) if plan.trains else {}),
        "model_code": fingerprint(
            identities[0]["code"], plan.models[0].further_identity().get("modules")
        ),
        "weights": fingerprint(sorted({fingerprint(one["files"]) for one in identities}), seeds),
        "code": _our_code(),
        "inference": fingerprint(found),
        "split": fingerprint([_ids(fold.test) for fold in task.folds]),
        "test_inputs": fingerprint({record.id: inputs[record.id] for record in task.test}),
        "test_pictures": fingerprint([inputs[name] for name in _ids(task.test)]),
    }


def _training_data(
    plan: Plan, inputs: Mapping[str, list[str]], labels: Mapping[str, Sequence[object]], golds: int
) -> dict[str, str]:
    """By content, under whichever ids. The first `golds` of a sample's labels are its gold."""
    ids = {record.id for fold in plan.task.folds for record in (*fold.train, *fold.validation)}
    return {
        "training_pictures": fingerprint(sorted(inputs[name] for name in ids)),
        "training_labels": fingerprint(sorted(f"{inputs[n]}{labels[n][:golds]}" for n in ids)),
    }


def _seeds(plan: Plan) -> dict[str, str]:
    """One for each saved seed, so that the run which is the model may gain further seeds."""
    folders = plan.model.run.folders if plan.model.run else {}
    return {f"{_SEED}{seed}": saved_digest(folder) for seed, folder in folders.items()}


def _noise(plan: Plan) -> list[str]:
    return [noise_mark(plan.label_noise)] if plan.label_noise else []


def _protocol(plan: Plan, benchmark: str, split: str) -> str:
    rules = [benchmark, split, plan.task.limit, plan.trains, plan.selection, *_noise(plan)]
    if perturbation := plan.task.perturbation:
        rules += [str(perturbation), effect_digest(perturbation)]
    return fingerprint(rules, plan.task.options.split_seed, plan.validation_share)


@cache
def _our_code() -> str:
    files = (file for name in _RUN_BY_MODELS for file in PACKAGE.glob(f"{name}/**/*.py"))
    return fingerprint(sorted(map(digest_file, files)))


def _identities(plan: Plan) -> list[dict[str, Any]]:
    return [model.identity() for model in plan.models]


def _model(plan: Plan, identities: Sequence[object]) -> str:
    shots = [
        [
            [one.digest() for one in r.inputs.values()],
            plan.prompt and plan.prompt.reference(r.target),
        ]
        for records in plan.shots.values()
        for r in map(plan.as_seen, records)
    ]
    return fingerprint(*identities, plan.prompt and plan.prompt.describe(), *shots)


def _on_any_card(plan: Plan, accounts: Any, precision: str = "fp32") -> Any:
    """A model that only predicts counts as having one training precision, whichever it settled on.

    The value is replaced, not dropped, so that a model keeps the digest that it had on most CPUs.
    """
    model = plan.model
    ours = _TRAINING_PRECISION in model.info.resolved or is_built_in(type(model.instance))
    return _with_precision(accounts, precision) if ours and not plan.trains else accounts


def _with_precision(account: Any, precision: str) -> Any:
    """At any depth, since a joined model's account holds those of its parts."""
    if isinstance(account, dict):
        return {
            key: precision if key == _TRAINING_PRECISION else _with_precision(value, precision)
            for key, value in account.items()
        }
    if isinstance(account, list | tuple):
        return [_with_precision(value, precision) for value in account]
    return account


def _settled_otherwise(stored: RunRecord, plan: Plan) -> str:
    """The remedy for a training that other hardware began."""
    before, now = stored.model.settings, plan.model.info.resolved if plan.trains else {}
    flags = [f"--set {key}={before[key]}" for key in now if before.get(key, now[key]) != now[key]]
    if not flags:
        return ""
    return f" This hardware settles `auto` otherwise: to go on here, add {' '.join(flags)}."


def _further(plan: Plan, shown: Callable[[Any], Any]) -> dict[str, str]:
    """A key with nothing to cover is left out."""
    each = _on_any_card(plan, shown([model.further_identity() for model in plan.models]))
    parts = {key: [one[key] for one in each] for key in each[0]}
    return {key: fingerprint(*part) for key, part in parts.items() if any(part)}


def _training(
    plan: Plan, model: str, inputs: Mapping[str, object], labels: Mapping[str, object]
) -> str:
    """All that a fit depends on besides its seed. The test set is part of it only for an oracle."""
    task, benchmark = plan.task, plan.task.benchmark
    parts = ["train", "validation"]
    parts += ["adapt"] if plan.adapts else []
    parts += ["test"] if plan.selection == "oracle" else []
    ids = [[fold.name, *(_ids(getattr(fold, part)) for part in parts)] for fold in task.folds]
    seen = {r.id for fold in task.folds for part in parts for r in getattr(fold, part)}
    data = {sample_id: (inputs[sample_id], labels[sample_id]) for sample_id in seen}
    rules = [task.outputs, benchmark.input, benchmark.headline, plan.selection, *_noise(plan)]
    rules += _seeds(plan).values()
    return fingerprint(model, ids, data, rules, plan.validation_share, task.options.split_seed)


def _as_stored(stored: RunRecord, wanted: RunRecord, plan: Plan) -> dict[str, set[str | None]]:
    """The digests that the stored run may have, if nothing has changed."""
    found = {key: {wanted.fingerprints.get(key)} for key in _WHAT_CHANGED}
    if stored.protocol.name.unversioned == wanted.protocol.name.unversioned:
        # Answers outlive their benchmark's version while the samples and folds stay the same.
        same_split = stored.protocol.benchmark == wanted.protocol.benchmark
        split = plan.task.split if same_split else stored.protocol.split
        found["protocol"].add(_protocol(plan, stored.protocol.benchmark, split))
    if not stored.watched:
        for accounts in migrate.model_accounts(stored, _identities(plan)):
            settled = (_on_any_card(plan, accounts, p) for p in migrate.TRAINING_PRECISIONS)
            found["model"] |= {_model(plan, each) for each in (accounts, *settled)}
        found["settings"].add(_further(plan, list).get("settings"))
        same = migrate.same_unrecorded_settings(stored, wanted, plan.model.further_settings)
        if same is not None:
            found["settings"] = {None} if same else set()
    return found


def refuse_if_changed(stored: RunRecord, wanted: RunRecord, plan: Plan, folder: str) -> None:
    fitting = _as_stored(stored, wanted, plan)
    changed = [key for key in fitting if stored.fingerprints.get(key) not in fitting[key]]
    seeds = {key: digest for key, digest in wanted.fingerprints.items() if key.startswith(_SEED)}
    if "model" not in changed and any(stored.fingerprints.get(k, d) != d for k, d in seeds.items()):
        changed.append("model")
    if "model" in changed and "settings" in changed:
        changed.remove("settings")
    if "protocol" in changed and "data" in changed:
        changed.remove("data")  # Another protocol picks other samples.
    if changed:
        why = "; ".join(_WHAT_CHANGED[key] for key in changed)
        raise ChangedError(
            f"{folder} holds a run of {stored.model.name} on {stored.protocol.benchmark}, and "
            f"can't be resumed: {why}. Choose another --out.{_settled_otherwise(stored, plan)}"
        )
