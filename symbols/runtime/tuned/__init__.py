"""The tuned engine, which runs a bound graph again and again.

On the first run it makes a `Plan` for the shapes at hand: weights are folded and packed, each tensor gets a fixed
place in memory, and each node becomes jobs for the vector kernels if a rule covers it, or else a call of its operator.
"""

from symbols.runtime.tuned import channelwise, convolution, dense, pointwise, recurrent
from symbols.runtime.tuned.engine import Engine

__all__ = ["Engine", "channelwise", "convolution", "dense", "pointwise", "recurrent"]
