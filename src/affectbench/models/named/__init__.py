"""Models that --model takes by name: the model files in this folder, and in those of plug-ins."""

from pathlib import Path

from affectbench.core import registry


def named_model_files() -> dict[str, Path]:
    """Each entry point names a package, in which NAME.toml is the model NAME. Ours count first."""
    packages = (registry.load("named_models", name) for name in registry.names("named_models"))
    folders = [*(folder for package in packages for folder in package.__path__), *__path__]
    files = {file.stem: file for folder in folders for file in Path(folder).glob("*.toml")}
    return dict(sorted(files.items()))
