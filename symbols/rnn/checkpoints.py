"""Checkpoints that store each gate's weights separately, so that both fused and unfused cells can load them."""

from __future__ import annotations

from collections.abc import Sequence

from symbols import model
from symbols.dsl.nesting import flatten
from symbols.formats.atomic import PathLike
from symbols.ndarray import NDArray
from symbols.rnn.rnn_cell import BaseRNNCell, Weights
from symbols.symbol import Symbol


def load_rnn_checkpoint(
    cells: BaseRNNCell | Sequence[BaseRNNCell], prefix: PathLike, epoch: int
) -> tuple[Symbol, dict[str, NDArray], dict[str, NDArray]]:
    """Like `mx.model.load_checkpoint`, but packs the weights into the form that `cells` use."""
    graph, arg_params, aux_params = model.load_checkpoint(prefix, epoch)
    for cell in flatten(cells):
        arg_params = cell.pack_weights(arg_params)
    return graph, arg_params, aux_params


def save_rnn_checkpoint(
    cells: BaseRNNCell | Sequence[BaseRNNCell],
    prefix: PathLike,
    epoch: int,
    symbol: Symbol,
    arg_params: Weights,
    aux_params: Weights,
) -> None:
    """Like `mx.model.save_checkpoint`, but first splits the weights of `cells` by gate."""
    for cell in flatten(cells):
        arg_params = cell.unpack_weights(arg_params)
    model.save_checkpoint(prefix, epoch, symbol, arg_params, aux_params)
