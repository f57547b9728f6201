"""The layers that MXNet kept apart as contributed."""

from symbols.gluon.contrib import nn

__all__ = ["nn"]
