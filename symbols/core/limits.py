"""Bounds on input, far above any real model, so that a damaged file is refused before it takes time or memory."""

NODES = 1_000_000
"""In one symbol file, subgraphs included."""

NESTING = 32
"""Of subgraphs in a graph."""

OUTPUTS = 65_536
"""Of one node."""

RANK = 32
"""Of one array."""

ELEMENTS = 1 << 36
"""Of one tensor in a graph."""

JSON_BYTES = 1 << 29
"""Of a symbol file."""

UNPACKED_BYTES = 1 << 35
"""Of all that one archive holds, and of the sparse or compressed arrays of one file once they are dense."""

FILES = 100_000
"""In one folder or archive, with those inside it."""

ARCHIVE_NESTING = 4
"""Of archives in an archive."""
