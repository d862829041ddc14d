"""Watching a user's model at work: which code runs, and which files it opens.

Modules, `sys.path` and globals belong to the whole process. So a model has its own only while it
works, models take turns, and each fit starts from the state that the model was loaded with.
"""

import importlib
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import RLock
from types import CodeType, ModuleType
from typing import Any

from affectbench.core.errors import ChangedError
from affectbench.core.hashing import digest_file, fingerprint
from affectbench.models.variables import ABSENT, Reach, Variable, copied, is_users, is_users_module

State = dict[Variable, Any]
# By name, the digest of a file or variable. None marks what the model writes by itself.
Parts = dict[str, str | None]

_EVENTS = ("open", "exec", "os.rename", "os.listdir", "os.scandir")
_MISSING = "missing"
_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/share/")
_WRITING = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
# Our folders that call a model's code, and those that its code calls to read a file.
_CALLERS = (
    *("models", "suites", "runner", "training", "annotate"),
    *("core.parallel", "preprocess.images"),
)
_HELPERS = ("networks", "tables")
_SEARCH_PATH = Variable(vars(sys), "path")
_turn = RLock()
_active: list["Watch"] = []


@cache
def _listen() -> None:
    def hear(event: str, details: tuple[Any, ...]) -> None:
        if _active and event in _EVENTS:
            _active[-1].hear(event, details)

    sys.addaudithook(hear)


def active_watch() -> "Watch | None":
    """That of the model which is being loaded or is working."""
    return _active[-1] if _active else None


def _exchanged(state: State) -> State:
    return {variable: variable.exchange(value) for variable, value in state.items()}


class Watch:
    """Entered whenever its model's code may run. `parts` grows as that code opens files.

    A file's name starts at the model's own folder or, after `./`, at the working folder, so that
    a model can move. `expected` holds the digests with which a saved model was trained.
    """

    def __init__(self) -> None:
        self.parts: Parts = {}
        self.at_loading: Parts | None = None
        self.expected: dict[str, tuple[str, Path]] = {}
        self._start, self._home = Path.cwd(), Path(sys.prefix)
        self._digests: dict[Path, tuple[object, str]] = {}
        self._variables: dict[str, Variable] = {}
        self._packages: set[str] = set()
        self._modules: set[str] = set()
        self._listed: set[Path] = set()
        self._links: dict[Path, dict[Path, Path]] = {}
        self._executed: set[str] = set()
        self._own: State = {_SEARCH_PATH: sys.path.copy()}
        self._outside: State = {}
        self._since, self._entries = 0.0, list[bool]()
        self._listeners: list[tuple[Path, Callable[[Parts], None]]] = []

    @property
    def has_code(self) -> bool:
        """Whether any code but ours is part of the model."""
        return bool(self._modules or self._packages)

    def __enter__(self) -> "Watch":
        if watched := self.has_code or self.at_loading is None:
            _turn.acquire()
            _listen()
            if not any(self._entries):
                self._outside, self._since = _exchanged(self._own), time.time()
            _active.append(self)
        self._entries.append(watched)
        return self

    def __exit__(self, *error: object) -> None:
        if self._entries.pop():
            try:
                _active.pop()
                if not any(self._entries):
                    self._own = self._put_back()
                    for name, variable in self._variables.items():
                        if self.parts.get(name) and self.parts[name] != variable.digest():
                            self._record(name, None)  # A counter or a cache of the model's.
            finally:
                _turn.release()

    def _put_back(self) -> State:
        """Leave the process as the model found it, and return what the model made of it."""
        known = {variable.name for variable in self._outside if variable.holder is sys.modules}
        brought = {name for name in self._executed if name in sys.modules}
        for name in brought - known:
            self._outside[Variable(sys.modules, name)] = ABSENT
            parent, _, child = name.rpartition(".")
            if parent in sys.modules and parent not in brought:
                self._outside[Variable(vars(sys.modules[parent]), child)] = ABSENT
            _drop_young_bytecode(sys.modules[name])
        return _exchanged(self._outside)

    def state(self) -> State:
        """What a fit has left outside of its instance. `afresh` brings it back."""
        if not self.has_code:
            return {}
        self._outside = _exchanged(own := self._put_back())
        return own

    def afresh(self, state: State | None = None) -> None:
        """Go on with `state`, or without the model's modules and with copies of its variables."""
        if not self.has_code:
            return
        self._put_back()
        if state is None:
            state, memo = {_SEARCH_PATH: sys.path.copy()}, {id(ABSENT): ABSENT}
            for variable in self._variables.values():
                with suppress(Exception):
                    getattr(variable.get(), "cache_clear", bool)()
                state[variable] = copied(variable.get(), memo)
        self._outside = _exchanged(state)

    def begin_file(self, file: Path, module: str) -> None:
        """A model's file imports its own neighbours, as a script would."""
        folder = file.parent
        self._home = self._home if self._executed else folder
        sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
        importlib.invalidate_caches()
        own = {entry.name.removesuffix(".py") for entry in folder.iterdir() if _is_module(entry)}
        for name in [name for name in sys.modules.copy() if name.partition(".")[0] in own]:
            names = getattr(sys.modules[name], "__dict__", {})
            other = Path(names.get("__file__") or folder)
            if name != "__main__" and is_users_module(names) and not other.is_relative_to(folder):
                if name not in self._executed:
                    self._outside[Variable(sys.modules, name)] = sys.modules[name]
                del sys.modules[name]
        self._executed.add(module)
        self._modules.add(module)
        self.note(file)

    def add_package(self, made: Any) -> None:
        """An installed plug-in's code counts as the user's."""
        package = str(getattr(made, "__module__", "")).partition(".")[0]
        file = getattr(sys.modules.get(package), "__file__", None)
        if file and not is_users(file) and package not in ("affectbench", *sys.stdlib_module_names):
            self._packages |= {package} - {"__main__", "torch"}

    def finish_loading(self, roots: Iterable[Any], *, named: Iterable[Path]) -> None:
        """Add the code that was imported before the model, and the files that settings name."""
        reach = Reach(roots)
        for name, variable in reach.variables.items():
            if variable.module not in self._executed:
                self._variables[name] = variable
                self._modules.add(variable.module)
                if variable.name not in reach.assigned:
                    self.parts[name] = variable.digest()
        for name, module in sys.modules.copy().items():
            if name in self._modules - {"__main__"} or name.partition(".")[0] in self._packages:
                named = [*named, *filter(None, [getattr(module, "__dict__", {}).get("__file__")])]
        for file in named:
            self.note(file)
        self.at_loading = dict(self.parts)

    def hear(self, event: str, details: tuple[Any, ...]) -> None:
        subject = details[event == "os.rename"]
        if isinstance(subject, CodeType):
            if subject.co_name == "<module>" and self._is_models_doing(importing=True):
                self._hear_module(subject.co_filename)
        elif isinstance(subject, str | bytes | os.PathLike) and self._is_models_doing():
            file = Path(os.fsdecode(subject))
            if event in ("os.listdir", "os.scandir"):
                self._listed.add(file.absolute())
            elif event == "os.rename" or details[2] & _WRITING:
                for way in (file, *self._links_to(file.absolute())):
                    self._record(self._name(way), None)
            elif is_users(file.absolute()) and not file.absolute().as_posix().startswith(_SYSTEM):
                self.note(file)
                for way in (
                    self._ways_to(file.absolute()) if self.parts.get(self._name(file)) else ()
                ):
                    self.note(way)

    def _ways_to(self, file: Path) -> Iterator[Path]:
        """How the model may have found it: among those of its kind, or by resolving a link."""
        if file.parent in self._listed:
            yield file.with_name(f"*{file.suffix}")
        yield from self._links_to(file)

    def _links_to(self, file: Path) -> Iterator[Path]:
        for folder in {self._start, self._home, *file.parents[:2]}:
            if folder not in self._links:
                self._links[folder] = {e.resolve(): e for e in folder.glob("*") if e.is_symlink()}
            for target, link in self._links[folder].items():
                if file.is_relative_to(target):
                    yield link / file.relative_to(target)

    def _hear_module(self, file: str) -> None:
        for name, module in reversed(sys.modules.copy().items()):
            if getattr(module, "__dict__", {}).get("__file__") == file:
                if is_users(file):
                    self._executed.add(name)
                    self._modules.add(name)
                break
        if is_users(file) or name.partition(".")[0] in self._packages:
            self.note(Path(file))

    def _is_models_doing(self, *, importing: bool = False) -> bool:
        """Not if we read a sample for it, nor if a library reads its own files on import."""
        modules: list[str] = []
        for frame, _ in traceback.walk_stack(sys._getframe(3)):
            name = str(frame.f_globals.get("__name__"))
            ours = name.removeprefix("affectbench.")
            if ours != name and not ours.startswith(_HELPERS):
                return bool(modules) and ours.startswith(_CALLERS)
            if "importlib._bootstrap" in name and not (modules or importing):
                return False
            if is_users_module(frame.f_globals) or name.partition(".")[0] in self._packages:
                modules.append(name)
        return not self._modules.isdisjoint(modules)  # On a thread that the model started.

    def _name(self, file: Path) -> str:
        if not file.is_absolute() and Path.cwd() == self._start:
            return f"./{file.as_posix()}"
        whole = Path(os.path.normpath(file.absolute()))
        return (whole.relative_to(self._home) if self._home in whole.parents else whole).as_posix()

    def _path(self, name: str) -> Path:
        return (self._start if name.startswith("./") else self._home) / name

    def _digest(self, name: str) -> str:
        with suppress(OSError, ValueError):
            if (path := self._path(name)).stem == "*":
                return fingerprint(sorted(file.name for file in path.parent.glob(path.name)))
            file = next(place for place in (path, *path.parents) if place.exists())
            if file.is_file():  # A module may lie in an archive.
                stamp = (stat := file.stat()).st_ctime_ns, stat.st_mtime_ns, stat.st_size
                if self._digests.get(file, [None])[0] != stamp:
                    self._digests[file] = stamp, digest_file(file)
                return self._digests[file][1]
        return _MISSING

    def note(self, file: str | Path) -> None:
        """Count a file as a part of the model, and refuse it if it is not the one from before."""
        name = self._name(Path(file))
        if (before := self.parts.get(name, _MISSING)) is None or self._is_in_run(name):
            return None
        digest, (wanted, described) = self._digest(name), self.expected.get(name, ("", None))
        if wanted not in ("", digest):
            raise ChangedError(
                f"{self._path(name)} has changed since {described} was trained. Restore that file, "
                "or train again. If the edit can't move an answer, remove the file's line under "
                "[files] in the model file."
            )
        if before not in (_MISSING, digest):
            if self._path(name).stem == "*":  # A folder that fills as it works is its own.
                return self._record(name, None)
            raise ChangedError(
                f"{self._path(name)} has changed while the model was at work. Restore it and "
                "repeat the command, or choose another --out."
            )
        # Another program may write a file for the model to read.
        path = self._path(name)
        made = path.exists() and self._since < path.stat().st_mtime <= time.time()
        return self._record(name, None if made else digest)

    def _is_in_run(self, name: str) -> bool:
        return any(self._path(name).is_relative_to(run) for run, _ in self._listeners)

    def _record(self, name: str, digest: str | None) -> None:
        if self.parts.get(name, "") != digest and not self._is_in_run(name):
            self.parts[name] = digest
            for _, listener in self._listeners:
                listener({name: digest})

    @contextmanager
    def telling(self, run: Path, listener: Callable[[Parts], None]) -> Iterator[None]:
        """`listener` gets each part before the model reads it. The run's own files are none."""
        listener(self.parts)
        self._listeners.append((run, listener))
        try:
            with self:
                yield
        finally:
            self._listeners.pop()

    def files(self) -> dict[str, str]:
        return {name: d for name, d in self.parts.items() if d and not name.startswith("<")}

    def changed(self, stored: Iterable[tuple[str, str | None]]) -> list[str]:
        """The parts that are not as they were stored. A file that has only moved is unchanged."""
        pairs, now = set(stored), self.at_loading or {}
        names, digests = {name for name, _ in pairs}, {digest for _, digest in pairs}
        own = {name for name, digest in (*pairs, *self.parts.items()) if digest is None}
        # A new module takes an edit to another, but the model may find a new file by itself.
        new = {n: d for n, d in now.items() if n not in {*names, *own} and not n.startswith("<")}
        found = {n for n, d in new.items() if d not in digests and not n.endswith(".py")}
        for name, digest in pairs:
            present = now.get(name, digest) if name.startswith("<") else self._digest(name)
            if name not in own and digest not in (present, *new.values()):
                found.add(name)
        return sorted({*map(self._shown, found)}) if pairs else []

    def _shown(self, name: str) -> str:
        if not name.startswith("<"):
            return str(self._path(name))
        return name.strip("<>").removeprefix("__main__.").split(".__")[0].split(".cell_")[0]


def _is_module(entry: Path) -> bool:
    return entry.suffix == ".py" or os.path.exists(entry / "__init__.py")  # noqa: PTH110


def _drop_young_bytecode(module: ModuleType) -> None:
    """Python would take it for current after an edit within the same second."""
    with suppress(OSError, KeyError, TypeError):
        source, cached = (Path(vars(module)[key]) for key in ("__file__", "__cached__"))
        if cached.stat().st_mtime - source.stat().st_mtime < 2:
            cached.unlink()
