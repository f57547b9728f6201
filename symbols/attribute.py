"""`mx.attribute`."""

from symbols.dsl.annotations import AttrScope

__all__ = ["AttrScope"]
