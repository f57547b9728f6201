"""Rewrites of the MXNet graph. They run before translation, so verification covers them like any other node."""
