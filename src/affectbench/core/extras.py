"""Optional dependencies."""

from importlib import import_module
from importlib.util import find_spec
from threading import RLock

from affectbench.core.errors import InputError

# Python's own import lock is not enough: while OpenCV loads, it swaps its entry in sys.modules,
# and a second thread would take that half-made module for the finished one.
_importing = RLock()
CORE = ""  # For a module of the core install that threads import.


def require(extra: str, *modules: str) -> None:
    """Import the modules, or name the extra that has them. Then any thread may `import` them."""
    with _importing:
        for module in modules:
            if find_spec(module) is None:
                wanted = f"'.[{extra}]'" if extra else "."
                raise InputError(
                    f"This needs {module}: in affectbench's folder, run pip install {wanted}"
                )
        for module in modules:
            import_module(module)
