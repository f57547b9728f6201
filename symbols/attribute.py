"""`mx.attribute`: attaches attributes to all the nodes that are created inside a `with` block."""

from symbols.dsl.annotations import AttrScope

__all__ = ["AttrScope"]
