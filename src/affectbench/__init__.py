"""Evaluate visual emotion recognition models under the published protocols."""

from lazy_loader import attach_stub as _attach_stub

# Each name in __init__.pyi is loaded on first use, so that `--help` imports no numerics.
__getattr__, __dir__, __all__ = _attach_stub(__name__, __file__)
