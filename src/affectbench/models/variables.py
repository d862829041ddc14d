"""A model's code that is in memory already, as in a notebook, and the variables that it uses."""

import copy
import copyreg
import dis
import json
import re
import sys
import sysconfig
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import pairwise
from pathlib import Path
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MappingProxyType,
    MethodType,
    ModuleType,
)
from typing import Any

import numpy as np

from affectbench.core.hashing import digest_bytes
from affectbench.core.secrets import hidden

PACKAGE = Path(__file__).resolve().parents[1]
ABSENT: Any = object()
_LIBRARIES = (
    PACKAGE,
    Path(__file__).parents[1],
    *(Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib")),
)
_DEEPEST = 12
_UNREPEATABLE = ("torch", "random", "numpy.random", "logging", "threading", "datetime", "httpx")
_MOST_ITEMS = 1000  # A longer list holds data, not functions.
_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD")
_ADDING = re.compile(
    r"(LOAD_\w+: (UNARY_NEGATIVE: )?BINARY_\w+: )*"
    r"(LOAD_\w+:(append|extend|add|update) |LOAD_\w+: (STORE_SUBSCR|COPY))"
)
_WRAPPERS = (partial, MethodType, staticmethod, classmethod, property, cached_property)
_WRAPPED = ("func", "args", "keywords", "__func__", "__self__", "fget")


@cache
def is_users(file: str | Path) -> bool:
    path = Path(file)
    installed = {"site-packages", "dist-packages"}.intersection(path.parts)
    return not (str(file).startswith("<") or installed or any(map(path.is_relative_to, _LIBRARIES)))


def is_users_module(names: Mapping[str, Any]) -> bool:
    """By a module's globals. A notebook's have no file."""
    if isinstance(file := names.get("__file__"), str):
        return is_users(file) or file == "<stdin>"
    return names.get("__spec__") is None and "__builtins__" in names


@dataclass(frozen=True, eq=False)
class Variable:
    """A name in a dict, or an attribute of a class, a function or a closure's cell."""

    holder: Any
    name: str
    module: str = ""

    def get(self) -> Any:
        if isinstance(self.holder, dict | type):
            names = self.holder if isinstance(self.holder, dict) else vars(self.holder)
            return names.get(self.name, ABSENT)
        with suppress(ValueError):  # An empty cell.
            return getattr(self.holder, self.name)
        return ABSENT

    def exchange(self, value: Any) -> Any:
        """Give it this value, and return the one that it had."""
        if (before := self.get()) is value:
            return before
        if isinstance(self.holder, dict):
            self.holder.pop(self.name, None)
            self.holder.update({} if value is ABSENT else {self.name: value})
        elif value is ABSENT:
            delattr(self.holder, self.name)
        else:
            setattr(self.holder, self.name, value)
        return before

    def digest(self) -> str:
        plain = _plain({self.name: self.get()}, _DEEPEST)
        return digest_bytes(json.dumps(hidden(plain, by_name=True)).encode())


def _plain(value: Any, depth: int) -> Any:
    """A value as JSON, by what pickle would keep. What differs in every process gives its type."""
    kind = type(value)
    if kind in (str, int, float, bool) or value is None:
        return value
    if kind is CodeType:
        return [value.co_code.hex(), value.co_names, _plain(value.co_consts, _DEEPEST)]
    if issubclass(kind, type | FunctionType | BuiltinFunctionType | ModuleType):
        is_users_function = kind is FunctionType and is_users_module(value.__globals__)
        return _plain(value.__code__, depth) if is_users_function else value.__name__
    if kind is bytes or (issubclass(kind, np.ndarray | np.generic) and value.dtype != object):
        return digest_bytes(value if isinstance(value, bytes) else value.tobytes())
    if not depth or kind.__module__.startswith(_UNREPEATABLE):
        return kind.__name__
    if issubclass(kind, dict):
        named = ((k if type(k) is str else str(_plain(k, depth - 1)), v) for k, v in value.items())
        return {key: _plain(item, depth - 1) for key, item in named}
    if issubclass(kind, list | tuple | set | frozenset):
        items = [_plain(item, depth - 1) for item in value]
        return sorted(items, key=str) if issubclass(kind, set | frozenset) else items
    with suppress(Exception):
        parts = copyreg.dispatch_table.get(kind, lambda one: one.__reduce_ex__(2))(value)
        if not isinstance(parts, str):
            return [_plain([*p] if isinstance(p, Iterator) else p, depth - 1) for p in parts]
    return kind.__name__


def copied(value: Any, memo: dict[int, Any]) -> Any:
    """A deep copy, in which a module, a lock or an open file stays as it is."""
    with suppress(Exception):
        found = copy.deepcopy(value, trial := dict(memo))
        memo |= trial  # So that two names of one object still share their copy.
        return found
    if type(value) is dict:
        memo[id(value)] = found = {}
        found.update({key: copied(item, memo) for key, item in value.items()})
    elif _is_users_class(type(value)) and hasattr(value, "__dict__"):
        memo[id(value)] = found = copy.copy(value)
        vars(found).update(copied(vars(value), memo))
    return memo.get(id(value), value)


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    """With those of the functions and comprehensions within it."""
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        yield from _steps(inner) if isinstance(inner, CodeType) else ()


class Reach:
    """All of the user's code that some objects lead to.

    `variables` has its functions' code too, under names such as `<__main__.Mine.fit.__code__>`.
    `assigned` holds the names that the code sets by itself. A log, which the code only sets or adds
    to, can't move an answer and is left out.
    """

    def __init__(self, roots: Iterable[Any]) -> None:
        self.variables: dict[str, Variable] = {}
        self.assigned: set[str] = set()
        self._attributes: set[str] = set()
        self._globals: set[str] = set()
        self._namespaces: list[tuple[str, Any, str]] = []
        self._uses: set[tuple[str, bool]] = set()
        self._places: set[tuple[int, str]] = set()
        self._waiting, met = deque(roots), {}
        self._waiting += [getattr(root, "__dict__", None) for root in self._waiting]
        while self._waiting:
            if id(value := self._waiting.popleft()) not in met:
                met[id(value)] = value
                self._visit(value)
        self.assigned |= self._attributes - self._globals
        for title, holder, module in self._namespaces:  # A fit may add an attribute.
            for name in sorted(self._attributes):
                self._add(title, holder, name, module)
        for key, variable in [*self.variables.items()]:
            name = key.removesuffix(">").removesuffix(".cell_contents").rpartition(".")[2]
            added_to = (name, True) in self._uses
            is_log = (
                isinstance(variable.get(), list | set | dict) if added_to else name in self.assigned
            )
            if is_log and (name, False) not in self._uses:
                del self.variables[key]

    def _add(self, title: str, holder: Any, name: str, module: str) -> None:
        if (id(holder), name) not in self._places:
            self._places.add((id(holder), name))
            while (key := f"<{title}.{name}>") in self.variables:
                title += "'"
            self.variables[key] = Variable(holder, name, module)
            self._waiting.append(self.variables[key].get())

    def _add_all(self, title: str, holder: Any, names: Iterable[str], module: str) -> None:
        self._namespaces.append((title, holder, module))
        for name in [*names]:
            if not name.startswith(("__", "_abc_")):
                self._add(title, holder, name, module)

    def _visit(self, value: Any) -> None:
        kind = type(value)  # Not isinstance, which a lazy proxy may answer by loading.
        if kind is FunctionType:
            self._visit_function(value)
        elif issubclass(kind, ModuleType):
            if is_users_module(vars(value)):
                self._add_all(value.__name__, vars(value), vars(value), value.__name__)
        elif issubclass(kind, type):
            for base in filter(_is_users_class, value.__mro__):
                title = f"{base.__module__}.{base.__qualname__}"
                self._add_all(title, base, vars(base), base.__module__)
                self._waiting += [m for m in vars(base).values() if type(m) is FunctionType]
        elif issubclass(kind, dict | MappingProxyType | list | tuple):
            items = value if isinstance(value, list | tuple) else value.values()
            self._waiting += items if len(items) <= _MOST_ITEMS else ()
        elif issubclass(kind, _WRAPPERS):
            self._waiting += [getattr(value, name, None) for name in _WRAPPED]
        elif callable(value) or _is_users_class(kind):
            self._waiting += [kind, getattr(value, "__dict__", None)]

    def _visit_function(self, function: FunctionType) -> None:
        names, code = function.__globals__, function.__code__
        self._waiting.append(vars(function))  # What a decorator wraps.
        if not is_users_module(names):
            return
        module = str(names.get("__name__"))
        title = f"{module}.{function.__qualname__}"
        self._add_all(title, vars(function), vars(function), module)
        for name in ("__code__", "__defaults__", "__kwdefaults__"):
            self._add(title, function, name, module)
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            self._add(f"{title}.{name}", cell, "cell_contents", module)
        steps = [*_steps(code)]
        words = [f"{s.opname}:{s.argval if s.opname in _ATTRIBUTES else ''} " for s in steps]
        for at, step in enumerate(steps):
            operation, name = step.opname, step.argval
            if operation in ("LOAD_GLOBAL", "STORE_GLOBAL"):
                (self._globals if operation == "LOAD_GLOBAL" else self.assigned).add(name)
                if not name.startswith("__"):
                    self._add(module, names, name, module)
            if operation in ("LOAD_GLOBAL", "LOAD_DEREF", *_ATTRIBUTES):
                # With whether it is loaded only to be added to, as in `losses.append(x)`.
                self._uses.add((name, bool(_ADDING.match("".join(words[at + 1 : at + 8])))))
        self._waiting += [sys.modules.get(s.argval) for s in steps if s.opname == "IMPORT_NAME"]
        for last, step in pairwise(dis.get_instructions(code)):
            if step.opname == "STORE_ATTR" and not last.argrepr.endswith("self"):
                self._attributes.add(step.argval)


def _is_users_class(kind: type) -> bool:
    wrappers = [m for m in vars(kind).values() if issubclass(type(m), _WRAPPERS)]
    members = [*vars(kind).values(), *(getattr(m, n, None) for m in wrappers for n in _WRAPPED)]
    homes = [m.__globals__ for m in members if type(m) is FunctionType]
    homes.append(getattr(sys.modules.get(kind.__module__), "__dict__", {}))
    return any(is_users_module(home) for home in homes if home.get("__name__") == kind.__module__)
