"""Limits on input. They are far above any real model, and reject a damaged file before it uses up time or memory."""

NODES = 1_000_000
"""The most nodes in one symbol file, including those of subgraphs."""

NESTING = 32
"""The deepest nesting of subgraphs."""

OUTPUTS = 65_536
"""The most outputs of one node."""

RANK = 32
"""The most axes of one array."""

ELEMENTS = 1 << 36
"""The most elements of one tensor in a graph."""

JSON_BYTES = 1 << 29
"""The largest size of a symbol file."""

UNPACKED_BYTES = 1 << 35
"""The largest unpacked size of one archive, and of the sparse or compressed arrays in one file."""

FILES = 100_000
"""The most files in one folder or archive, including nested ones."""

ARCHIVE_NESTING = 4
"""The deepest nesting of archives."""
