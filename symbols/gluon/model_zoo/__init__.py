"""`gluon.model_zoo`: MXNet's image classification networks, and the folder that holds their weights."""

from symbols.gluon.model_zoo import model_store, vision

__all__ = ["model_store", "vision"]
