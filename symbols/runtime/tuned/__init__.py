"""The tuned engine, which runs a graph many times: it is behind ``bind``, ``Module`` and hybridized blocks.

Its state is in three parts, so that threads can share an engine and a new input shape is cheap:

- ``weights.PackedWeights``: the weights, folded and packed for the kernels. All input shapes share them.
- ``plan.Plan``: the steps for one set of input shapes. ``planner.Planner`` builds it, using a rule from ``rules`` where
  one fits a node and the reference engine elsewhere. It never changes afterwards.
- The workspace: the memory for the tensors of one call. Every call in progress has its own.
"""

from symbols.runtime.tuned import rules
from symbols.runtime.tuned.engine import Engine
from symbols.runtime.tuned.weights import weight_names

__all__ = ["Engine", "rules", "weight_names"]
