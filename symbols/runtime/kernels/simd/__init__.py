"""The float32 kernels of the tuned engine, written with explicit SIMD vectors.

These kernels work on raw pointers and check nothing. They always load whole vectors, so they may read a little past the
last value that they need. Every array that they read must come from ``memory.allocate``, which leaves room for that.
"""
