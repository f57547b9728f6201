"""`mx.np`: NumPy's interface on MXNet's operators."""

import functools as _functools

from symbols.ndarray import np as _namespace

__getattr__ = _functools.partial(getattr, _namespace)
__dir__ = _namespace.__dir__
__all__ = __dir__()
