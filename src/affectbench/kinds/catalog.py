"""The kinds of a run. They come from its benchmark and its model, never from what is installed."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from affectbench.core import registry
from affectbench.core.emotions import is_emotion
from affectbench.core.errors import AmbiguousError
from affectbench.kinds.base import AnswerKind, Kinds
from affectbench.store.record import ProtocolRecord

# Any model may have outputs of these. Those that no kind claims are classes.
BUILT_IN = ("labels", "action-units", "text", "values", "intervals")


def as_kind(kind: AnswerKind[Any] | str, **settings: Any) -> AnswerKind[Any]:
    """A kind by the name of its entry point."""
    if isinstance(kind, AnswerKind):
        return kind
    own = {key: tuple(one) if isinstance(one, list) else one for key, one in settings.items()}
    made: AnswerKind[Any] = registry.load("kinds", kind)(**own)
    return made


def kinds_of(protocol: ProtocolRecord) -> Kinds:
    """Without those whose plug-in is absent."""
    installed = registry.names("kinds")
    return [as_kind(name, **own) for name, own in protocol.kinds.items() if name in installed]


def outputs_by_kind(
    names: Sequence[str], kinds: Iterable[AnswerKind[Any] | str] = ()
) -> dict[str, tuple[str, ...]]:
    """A model's outputs by their kind's name. Of two kinds that claim one, the first has it."""
    claims = map(as_kind, reversed([*kinds, *BUILT_IN]))
    owners = {name: kind.name for kind in claims for name in kind.own_outputs(names)}
    found: dict[str, tuple[str, ...]] = defaultdict(tuple)
    for name in names:
        found[owners.get(name, BUILT_IN[0])] += (name,)
    return dict(found)


def model_outputs(
    model: str, names: Sequence[str], declared: Sequence[str], kinds: Kinds = ()
) -> dict[str, tuple[str, ...]]:
    """The same for a model that may have `declared` its kinds. A plug-in only raises a doubt."""
    found, asked = (
        outputs_by_kind(names, [*kinds, *declared]),
        {n for k in kinds for n in k.outputs},
    )
    odd = {n for n in found.get(BUILT_IN[0], ()) if n not in asked and not is_emotion(n)}
    for kind in map(as_kind, registry.names("kinds") if odd and not declared else ()):
        if kind.names and odd.issuperset(kind.names):
            raise AmbiguousError(
                f"{model}'s output '{kind.names[0]}' may be a class, or of the kind {kind.name}. "
                f"Give it answer_kinds = ['{kind.name}'], or ['{BUILT_IN[0]}'] for a class."
            )
    return found
