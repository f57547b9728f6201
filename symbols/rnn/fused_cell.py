"""The cell of `mx.rnn` that runs all its layers and steps in one `RNN` operator."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

import numpy as np

from symbols import ndarray, symbol
from symbols.core.errors import ShapeError, require
from symbols.initializer import Uniform
from symbols.ndarray import NDArray
from symbols.rnn import gates, sequences
from symbols.rnn.compound_cells import BidirectionalCell, SequentialRNNCell
from symbols.rnn.rnn_cell import BaseRNNCell, GRUCell, LSTMCell, RNNCell, RNNParams, Weights, take_weight
from symbols.rnn.sequences import States, TimeSeries, Unrolled

_KINDS = {"rnn_relu": gates.RNN, "rnn_tanh": gates.RNN, "lstm": gates.LSTM, "gru": gates.GRU}


class FusedRNNCell(BaseRNNCell):
    """Recurrent layers whose weights are packed into one vector. They can only be unrolled.

    `mode` is "lstm", "gru", "rnn_relu" or "rnn_tanh". `unroll` returns the last states only with `get_next_state`.
    """

    def __init__(
        self,
        num_hidden: int,
        num_layers: int = 1,
        mode: str = "lstm",
        bidirectional: bool = False,
        dropout: float = 0.0,
        get_next_state: bool = False,
        forget_bias: float = 1.0,
        prefix: str | None = None,
        params: RNNParams | None = None,
    ) -> None:
        require(mode in _KINDS, f"mode must be one of {', '.join(_KINDS)}, not {mode!r}")
        super().__init__(f"{mode}_" if prefix is None else prefix, params)
        self._num_hidden, self._num_layers, self._mode = num_hidden, num_layers, mode
        self._directions = "lr" if bidirectional else "l"
        self._dropout, self._get_next_state = dropout, get_next_state
        self._parameter = self.params.get("parameters", init=Uniform())

    @property
    def state_info(self) -> list[dict[str, object]]:
        shape = len(self._directions) * self._num_layers, 0, self._num_hidden
        return [{"shape": shape, "__layout__": "LNC"} for _ in range(_KINDS[self._mode].state_count)]

    def _unroll(self, length: int, inputs: TimeSeries, states: States, layout: str) -> Unrolled:
        axis = sequences.time_axis(layout)
        merged = sequences.as_merged(inputs, axis)
        outputs, *last_states = symbol.RNN(
            symbol.swapaxes(merged, 0, axis) if axis else merged,
            self._parameter,
            *states,
            state_size=self._num_hidden,
            num_layers=self._num_layers,
            bidirectional=len(self._directions) == 2,
            p=self._dropout,
            state_outputs=self._get_next_state,
            mode=self._mode,
            name=f"{self._prefix}rnn",
        )
        return symbol.swapaxes(outputs, 0, axis) if axis else outputs, last_states

    def unfuse(self) -> SequentialRNNCell:
        """Return an equivalent stack of ordinary cells, which can also run one step at a time."""
        stack = SequentialRNNCell()
        for layer in range(self._num_layers):
            cells = [self._unfused_cell(f"{self._prefix}{direction}{layer}_") for direction in self._directions]
            if len(cells) == 2:
                stack.add(BidirectionalCell(cells[0], cells[1], output_prefix=f"{self._prefix}bi_l{layer}_"))
            else:
                stack.add(cells[0])
        return stack

    def _unfused_cell(self, prefix: str) -> BaseRNNCell:
        if self._mode.startswith("rnn_"):
            return RNNCell(self._num_hidden, self._mode.removeprefix("rnn_"), prefix)
        return LSTMCell(self._num_hidden, prefix) if self._mode == "lstm" else GRUCell(self._num_hidden, prefix)

    def _parts(self, input_size: int) -> Iterator[tuple[str, tuple[int, ...]]]:
        """Yield the name and shape of each gate's weights, in the order in which they are packed."""
        hidden = self._num_hidden
        for role in ("weight", "bias"):
            for layer in range(self._num_layers):
                widths = {"i2h": hidden * len(self._directions) if layer else input_size, "h2h": hidden}
                for direction, source, gate in itertools.product(
                    self._directions, widths, _KINDS[self._mode].gate_names
                ):
                    shape = (hidden, widths[source]) if role == "weight" else (hidden,)
                    yield f"{self._prefix}{direction}{layer}_{source}{gate}_{role}", shape

    def _packed_size(self, input_size: int) -> int:
        return sum(math.prod(shape) for _, shape in self._parts(input_size))

    def unpack_weights(self, args: Weights) -> dict[str, NDArray]:
        weights = dict(args)
        packed = np.asarray(take_weight(weights, str(self._parameter.name)))
        # The packed size grows linearly with the size of the input, which is not stored anywhere else.
        input_size, rest = divmod(packed.size - self._packed_size(0), self._packed_size(1) - self._packed_size(0))
        if rest or input_size <= 0:
            raise ShapeError(f"{self._parameter.name!r} has {packed.size} values, which does not fit this cell's sizes")
        start = 0
        for name, shape in self._parts(input_size):
            weights[name] = NDArray(packed[start : start + math.prod(shape)].reshape(shape).copy())
            start += math.prod(shape)
        return weights

    def pack_weights(self, args: Weights) -> dict[str, NDArray]:
        weights = dict(args)
        parts = [take_weight(weights, name).reshape(-1) for name, _ in self._parts(input_size=0)]
        return weights | {str(self._parameter.name): ndarray.concatenate(parts)}
