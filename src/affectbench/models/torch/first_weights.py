"""Where a cross-domain network's weights come from before it trains, and the record of that."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from affectbench.core.errors import InputError
from affectbench.core.hashing import digest_file
from affectbench.models.model_file import ModelFile, read_model_file
from affectbench.models.torch.classifier import WEIGHTS_FILE
from affectbench.networks.cross_domain.backbones import TIMM, make_backbone
from affectbench.networks.cross_domain.heads import CrossDomainNetwork
from affectbench.networks.weights import load_weights, read_weights, weights_digest
from affectbench.store.files import read_json, write_json
from affectbench.training.adaptation.recipe import AdaptationRecipe

_ORIGIN, _MODEL_FILE = "origin.json", "model.toml"
_SHOWN_DIGITS = 12


@dataclass(frozen=True)
class Origin:
    """It is saved with a model, which then no longer needs the files that it started from."""

    backbone: str
    weights: str
    local: bool
    adapted: bool
    start: str | None = None

    def save(self, folder: Path) -> None:
        write_json(folder / _ORIGIN, asdict(self))

    @classmethod
    def load(cls, folder: Path) -> "Origin":
        return cls(**read_json(folder / _ORIGIN))


def start_model(start: Path) -> ModelFile:
    folder = start.parent if start.name == _MODEL_FILE else start
    whole = all((folder / name).is_file() for name in (_ORIGIN, WEIGHTS_FILE, _MODEL_FILE))
    if not (whole and isinstance(described := read_model_file(folder / _MODEL_FILE), ModelFile)):
        raise InputError(
            f"--set start={start} holds no finished cross-domain model. Train --model source-only, "
            "and name its RUN/jobs/fit-*/model."
        )
    return described


def first_files(recipe: AdaptationRecipe) -> list[Path]:
    if recipe.start:
        return [start_model(recipe.start).path / WEIGHTS_FILE]
    if recipe.weights and not recipe.weights.is_file():
        raise InputError(f"--set weights={recipe.weights} is no file. Check the path.")
    return [recipe.weights] if recipe.weights else []


def origin_of(recipe: AdaptationRecipe, *, adapts: bool) -> Origin:
    digest = "".join(digest_file(file)[:_SHOWN_DIGITS] for file in first_files(recipe))
    if recipe.start:
        described = start_model(recipe.start)
        origin = Origin.load(described.path)
        _refuse_unfit_start(origin, recipe)
        return replace(origin, adapted=adapts, start=f"{described.name} ({digest})")
    weights = f"weights {digest}" if recipe.weights else "from scratch"
    if recipe.backbone.startswith(TIMM) and not recipe.weights:
        digest = weights_digest(make_backbone(recipe.backbone, pretrained=True))
        weights = f"pretrained weights {digest[:_SHOWN_DIGITS]}"
    return Origin(recipe.backbone, weights, recipe.local, adapts)


def _refuse_unfit_start(origin: Origin, recipe: AdaptationRecipe) -> None:
    if recipe.weights:
        raise InputError("--set start brings its own weights. Drop --set weights.")
    if origin.adapted:
        raise InputError(
            f"--set start={recipe.start} has already adapted to a target. Name a source-only model."
        )
    if (origin.backbone, origin.local) != (recipe.backbone, recipe.local):
        raise InputError(
            f"--set start={recipe.start} has other features. Give this run --set "
            f"backbone={origin.backbone} --set local={str(origin.local).lower()}."
        )


def give_first_weights(
    network: CrossDomainNetwork, recipe: AdaptationRecipe, classes: Sequence[str]
) -> None:
    backbone = network.features.backbone
    if recipe.start:
        _start_from(start_model(recipe.start), network, classes)
    elif recipe.weights:
        backbone.load(recipe.weights)
    elif recipe.backbone.startswith(TIMM):
        backbone.load_state_dict(make_backbone(recipe.backbone, pretrained=True).state_dict())


def _start_from(start: ModelFile, network: CrossDomainNetwork, classes: Sequence[str]) -> None:
    """All of the features, and those heads that both networks have."""
    if start.classes != tuple(classes):
        raise InputError(
            f"{start.path} has the classes {', '.join(start.classes)}, and this benchmark has "
            f"{', '.join(classes)}. Train the source-only model on this one."
        )
    stored = read_weights(start.path / WEIGHTS_FILE)
    features = {name: w for name, w in stored.items() if name.startswith("features.")}
    heads = network.heads.state_dict(prefix="heads.")
    heads = {name: stored.get(name, weight) for name, weight in heads.items()}
    load_weights(network, features | heads, str(start.path / WEIGHTS_FILE))
