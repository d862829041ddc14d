"""Optional dependencies."""

from importlib.util import find_spec

from affectbench.core.errors import InputError


def require(extra: str, *modules: str) -> None:
    for module in modules:
        if find_spec(module) is None:
            raise InputError(
                f"This needs {module}: in affectbench's folder, run pip install '.[{extra}]'"
            )
