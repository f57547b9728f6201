"""Graphs: `mx.sym`. Every operator is a function here too, which adds a node and the weights that it was not given."""

from symbols.dsl.namespaces import populate as _populate
from symbols.symbol import control_flow as _flow
from symbols.symbol.symbol import Group, Symbol, Variable, load, load_json, var

__all__ = ["Group", "Symbol", "Variable", "load", "load_json", "var"]

__getattr__, __dir__ = _populate(__name__, Symbol, _flow)
