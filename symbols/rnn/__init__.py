"""`mx.rnn`: the recurrent cells from before Gluon, which build symbols, and their checkpoints."""

from symbols.rnn.checkpoints import load_rnn_checkpoint, save_rnn_checkpoint
from symbols.rnn.compound_cells import (
    BidirectionalCell,
    DropoutCell,
    ModifierCell,
    ResidualCell,
    SequentialRNNCell,
    ZoneoutCell,
)
from symbols.rnn.fused_cell import FusedRNNCell
from symbols.rnn.rnn_cell import (
    BaseRNNCell,
    ConvGRUCell,
    ConvLSTMCell,
    ConvRNNCell,
    GRUCell,
    LSTMCell,
    RNNCell,
    RNNParams,
)

__all__ = [
    "BaseRNNCell",
    "BidirectionalCell",
    "ConvGRUCell",
    "ConvLSTMCell",
    "ConvRNNCell",
    "DropoutCell",
    "FusedRNNCell",
    "GRUCell",
    "LSTMCell",
    "ModifierCell",
    "RNNCell",
    "RNNParams",
    "ResidualCell",
    "SequentialRNNCell",
    "ZoneoutCell",
    "load_rnn_checkpoint",
    "save_rnn_checkpoint",
]
