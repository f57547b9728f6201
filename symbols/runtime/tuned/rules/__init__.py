"""Rules that turn nodes into jobs for the SIMD kernels. Importing a module registers its rules."""

from symbols.runtime.tuned.rules import boxes, channelwise, convolution, copying, dense, pointwise, recurrent

__all__ = ["boxes", "channelwise", "convolution", "copying", "dense", "pointwise", "recurrent"]
