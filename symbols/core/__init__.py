"""The graph and what it is made of: operators, attributes, sizes, inference, errors and limits."""
