"""Optional dependencies."""

import shlex
import sys
from importlib import import_module
from importlib.util import find_spec
from threading import RLock

from affectbench.core.errors import InputError

# Python's own import lock is not enough: while OpenCV loads, it swaps its entry in sys.modules,
# and a second thread would take that half-made module for the finished one.
_importing = RLock()
CORE = ""  # For a module of the core install that threads import.


def install_command(extra: str) -> str:
    """This Python's pip completes the installed affectbench, whether or not its source is kept."""
    wanted = f"affectbench[{extra}]" if extra else "affectbench"
    return shlex.join([sys.executable, "-m", "pip", "install", wanted])


def require(extra: str, *modules: str) -> None:
    """Import the modules, or name the extra that has them. Then any thread may `import` them."""
    with _importing:
        for module in modules:
            if find_spec(module) is None:
                raise InputError(f"This needs {module}. Run: {install_command(extra)}")
        for module in modules:
            import_module(module)
