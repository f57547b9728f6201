"""MXNet's graph language and file formats, for inference: `import symbols as mx`."""

from symbols import ndarray, ops, symbol
from symbols import ndarray as nd
from symbols import symbol as sym
from symbols.version import __version__

__all__ = ["__version__", "nd", "ndarray", "ops", "sym", "symbol"]
