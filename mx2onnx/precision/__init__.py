"""`--precision`: turns a verified float32 export into a float16 or int8 one, and measures the accuracy that is lost."""

from typing import Literal, TypeAlias, get_args

Precision: TypeAlias = Literal["float32", "float16", "int8"]
PRECISIONS: tuple[Precision, ...] = get_args(Precision)
PRECISION_KEY = "precision"
"""The metadata key under which a float16 or int8 file records its precision."""
