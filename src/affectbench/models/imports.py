"""The Python files that a model's code imports. Nothing is run to find them.

Reading the source also finds an import inside `fit`, and gives the same answer in every process,
whatever that process has imported before.
"""

import ast
import importlib.util
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from types import ModuleType

from affectbench.core.hashing import digest_file

PACKAGE = Path(__file__).resolve().parents[1]
_MOST_FOLDERS = 2000
_LIBRARIES = (
    PACKAGE,
    Path(__file__).parents[1],
    *(Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib")),
)


@cache
def is_users(file: str | Path) -> bool:
    path = Path(file)
    installed = {"site-packages", "dist-packages"}.intersection(path.parts)
    return not (str(file).startswith("<") or installed or any(map(path.is_relative_to, _LIBRARIES)))


def file_of(value: object) -> Path | None:
    """The source of a module, or of the module that defines a class or function."""
    name = getattr(value, "__module__", None) if callable(value) else type(value).__module__
    module = value if isinstance(value, ModuleType) else sys.modules.get(str(name))
    file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    return Path(file).resolve() if isinstance(file, str) and Path(file).is_file() else None


def with_imports(roots: Iterable[Path], follows: Callable[[Path], bool]) -> dict[Path, str]:
    """A digest of each root, and of each file that they import and `follows` accepts, in turn."""
    digests: dict[Path, str] = {}
    waiting = list(roots)
    while waiting:
        if (file := waiting.pop()) not in digests and file.is_file():
            digests[file] = digest_file(file)
            waiting += filter(follows, _imported_by(file, digests[file]))
    return digests


@cache  # The first answer stands, as a model may change sys.path while it trains.
def _imported_by(file: Path, digest: str) -> frozenset[Path]:
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):  # A compiled extension, or a module that is never reached.
        return frozenset()
    found: set[Path] = set()
    near = [file.parent]
    if b"sys.path" in file.read_bytes() and is_users(file):  # A method may add any folder nearby.
        inner = (path for pattern in ("*/", "*/*/", "../*/") for path in file.parent.glob(pattern))
        near += [file.parent.parent, *islice(inner, _MOST_FOLDERS)]
    nodes = (n for n in ast.walk(tree) if isinstance(n, ast.Import | ast.ImportFrom | ast.Call))
    for level, (first, *rest) in {one for node in nodes for one in _names(node)}:
        if level:
            found.update(_below([Path(file, *[".."] * level).resolve()], [first, *rest]))
        else:
            found.update(_from_top(first, rest, near))
    return frozenset(path.resolve() for path in found)


def _names(node: ast.AST) -> Iterator[tuple[int, tuple[str, ...]]]:
    """How many dots each imported name starts with, and its parts."""
    match node:
        case ast.Import(names=names):
            yield from ((0, tuple(alias.name.split("."))) for alias in names)
        case ast.ImportFrom(module=module, names=names, level=level):
            start = module.split(".") if module else []
            yield from ((level, (*start, alias.name)) for alias in names)
            if not module:
                yield level, ("__init__",)
        case ast.Call(func=called, args=[ast.Constant(value=str(name)), *_]):
            if getattr(called, "attr", getattr(called, "id", "")) in (
                "import_module",
                "__import__",
            ):
                yield 0, tuple(name.split("."))


def _from_top(first: str, rest: list[str], near: list[Path]) -> list[Path]:
    with suppress(ImportError, ValueError):
        if spec := importlib.util.find_spec(first):
            own = [Path(spec.origin)] if spec.origin and spec.has_location else []
            return own + _below([Path(f) for f in spec.submodule_search_locations or ()], rest)
    return _below(near, [first, *rest])


def _below(folders: list[Path], parts: list[str]) -> list[Path]:
    files = []
    for part in parts:
        files += [folder / f"{part}.py" for folder in folders]
        folders = [inner for folder in folders if (inner := folder / part).is_dir()]
        files += [folder / "__init__.py" for folder in folders]
    return [file for file in files if file.is_file()]
