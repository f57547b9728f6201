"""Turns Python code into a graph, by running it on arrays and recording the operators that it applies.

A recording describes one run. These rules make it valid for other inputs too:

- The values of tensors that depend on the inputs cannot be read in Python, where they could steer the code.
- A dynamic size is a `TracedSize`. Every use of it either becomes part of the graph or makes its axis fixed.
- Arrays that existed before the run cannot be written to, and results of an earlier run cannot be read.
"""
