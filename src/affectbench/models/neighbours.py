"""A model's file imports its own neighbours as they are now, as a script would.

Python keeps a module for the life of the process. It would hand an edited cfg.py's old values to
a second run, and one model's cfg.py to the next model of a study.
"""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from affectbench.core.hashing import digest_file
from affectbench.models.imports import is_users, with_imports

# For each folder of models, the digests of the modules that only their files brought in.
_brought: dict[Path, dict[str, str]] = {}


@contextmanager
def among_neighbours(file: Path) -> Iterator[None]:
    folder = file.parent
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
    _forget_outdated(folder)
    importlib.invalidate_caches()
    before, setting = set(_imported().values()), sys.dont_write_bytecode
    sys.dont_write_bytecode = True  # Cached bytecode misses an edit within the same second.
    try:
        yield
    finally:
        sys.dont_write_bytecode = setting
        later = map(str, with_imports([file], is_users))
        for new in filter(is_users, {*_imported().values(), *later} - before - {str(file)}):
            if Path(new).is_file():
                _brought.setdefault(folder, {})[new] = digest_file(Path(new))


def _imported() -> dict[str, str]:
    modules = [(n, m) for n, m in sys.modules.copy().items() if isinstance(m, ModuleType)]
    files = ((name, str(vars(module).get("__file__"))) for name, module in modules)
    return {name: file for name, file in files if file.endswith(".py")}


def _forget_outdated(folder: Path) -> None:
    """All of a folder's modules go together, as they hold each other's values."""
    imported = _imported() if _brought else {}
    for owner, digests in list(_brought.items()):
        own = {name: Path(file) for name, file in imported.items() if file in digests}
        if any(
            not file.is_file()
            or digest_file(file) != digests[str(file)]
            or (owner != folder and _has_another(folder, name, file))
            for name, file in own.items()
        ):
            del _brought[owner]
            for name in own:
                sys.modules.pop(name, None)


def _has_another(folder: Path, module: str, file: Path) -> bool:
    stem = folder.joinpath(*module.split("."))
    return any(p.is_file() and p != file for p in (stem.with_suffix(".py"), stem / "__init__.py"))
