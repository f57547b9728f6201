"""The names that scripts take from `mx.base`."""

import numpy as np

from symbols.core.errors import Error as MXNetError
from symbols.dsl.arithmetic import NUMBER_TYPES as numeric_types

__all__ = ["MXNetError", "integer_types", "mx_real_t", "numeric_types", "string_types"]

integer_types = (int, np.integer)
string_types = (str,)
mx_real_t = np.float32
