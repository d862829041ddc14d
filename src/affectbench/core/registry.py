"""What is installed: our version, optional dependencies, and entry points, which load lazily."""

import shlex
import sys
from functools import cache
from importlib import import_module, metadata
from importlib.util import find_spec
from threading import RLock
from typing import Any

from affectbench.core.errors import NotInstalledError, OptionError, did_you_mean


@cache
def _entry_points() -> list[metadata.EntryPoint]:
    """Parsing those of every package would slow each start."""
    packages = metadata.distributions()
    ours = (one for one in packages if "affectbench." in (one.read_text("entry_points.txt") or ""))
    return [entry for package in ours for entry in package.entry_points]


@cache
def _group(kind: str) -> dict[str, metadata.EntryPoint]:
    """Of two entries with one name, the first on the path counts."""
    return {e.name: e for e in reversed(_entry_points()) if e.group == f"affectbench.{kind}"}


def names(kind: str) -> list[str]:
    """The names in the entry point group `affectbench.<kind>`."""
    return sorted(_group(kind))


def load(kind: str, name: str) -> Any:
    if name in _group(kind):
        return _group(kind)[name].load()
    known = names(kind)
    raise OptionError(
        f"'{name}' is not among the {kind.replace('_', ' ')}.{did_you_mean(name, known)} "
        f"Known: {', '.join(known)}."
    )


__version__ = metadata.version("affectbench")


# Python's own import lock is not enough: while OpenCV loads, it swaps its entry in sys.modules,
# and a second thread would take that half-made module for the finished one.
_importing = RLock()
CORE = ""  # For a module of the core install that threads import.


def install_command(extra: str) -> str:
    """It completes the installed affectbench, whether or not its source is kept."""
    wanted = f"affectbench[{extra}]" if extra else "affectbench"
    if find_spec("pip") is None:
        return shlex.join(["uv", "pip", "install", "--python", sys.executable, wanted])
    return shlex.join([sys.executable, "-m", "pip", "install", wanted])


def require(extra: str, *modules: str) -> None:
    """Import the modules, or name the extra that has them. Then any thread may `import` them."""
    with _importing:
        for module in modules:
            if find_spec(module) is None:
                raise NotInstalledError(f"This needs {module}. Run: {install_command(extra)}")
        for module in modules:
            import_module(module)
