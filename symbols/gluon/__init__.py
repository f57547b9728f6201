"""Gluon's blocks and layers, for inference."""

from symbols.core.errors import inference_only as _inference_only
from symbols.gluon import block, contrib, nn, parameter, rnn, utils
from symbols.gluon.block import Block, HybridBlock, SymbolBlock
from symbols.gluon.parameter import Constant, DeferredInitializationError, Parameter, ParameterDict

__all__ = [
    "Block",
    "Constant",
    "DeferredInitializationError",
    "HybridBlock",
    "Parameter",
    "ParameterDict",
    "SymbolBlock",
    "Trainer",
    "block",
    "contrib",
    "nn",
    "parameter",
    "rnn",
    "utils",
]


class Trainer:
    """Making one is always an error."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise _inference_only("Trainer")
