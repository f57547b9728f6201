"""The core data model: the graph, operators, attributes, sizes, inference, errors and limits."""
