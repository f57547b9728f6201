"""The float32 kernels of the tuned engine, written on explicit vectors.

They work on bare pointers and check nothing. A vector is always loaded whole, so they read a little past the last
value they need: every array given to them must come from `memory.allocate`, which leaves room for that.
"""
