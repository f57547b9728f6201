"""Recurrent layers: MXNet's, and one that has the options of ONNX's."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from operator import mul
from typing import Generic, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np

from symbols.core.attrs import Floats
from symbols.core.dims import Array, Dim, Shape, SizeT, Type
from symbols.core.errors import ShapeError, require
from symbols.core.registry import Operator, operator
from symbols.ops.sequences import checked_lengths
from symbols.runtime import kernels

T = TypeVar("T")

Activation: TypeAlias = Literal[
    "Sigmoid",
    "Tanh",
    "Relu",
    "Affine",
    "LeakyRelu",
    "ThresholdedRelu",
    "ScaledTanh",
    "HardSigmoid",
    "Elu",
    "Softsign",
    "Softplus",
]

USUAL_ACTIVATIONS: dict[str, tuple[Activation, ...]] = {
    "lstm": ("Sigmoid", "Tanh", "Tanh"),
    "gru": ("Sigmoid", "Tanh"),
    "rnn": ("Tanh",),
}
# The order of the gates in the weights. LSTM: input, forget, candidate (g), output. GRU: reset, update (z), new.
MXNET_GATES = {"lstm": "ifgo", "gru": "rzn", "rnn": "h"}
ONNX_GATES = {"lstm": "iofg", "gru": "zrn", "rnn": "h"}

# The activations that take an alpha or a beta, each with ONNX's default where it has one.
ALPHAS = {"Affine": None, "LeakyRelu": 0.01, "ThresholdedRelu": 1.0, "ScaledTanh": None, "HardSigmoid": 0.2, "Elu": 1.0}
BETAS = {"Affine": None, "ScaledTanh": None, "HardSigmoid": 0.5}

_OUTPUT_NAMES = ("output", "state_output", "statecell_output")


class Weights(NamedTuple, Generic[T]):
    """The weights of one direction of one layer."""

    input_weight: T
    hidden_weight: T
    input_bias: T
    hidden_bias: T
    projection: T | None


class _Recurrent(Operator):
    any_dtype = ("sequence_length",)
    floats_only = True

    def output_names(self) -> Sequence[str]:
        return _OUTPUT_NAMES[: self.output_count()]

    def data_layout(self) -> str:
        return "TNC"

    def index_limits(self, data: Type, *others: Type | None) -> dict[str, Dim]:
        return {"sequence_length": data.shape[0] + 1} if self.takes("sequence_length") else {}


@operator("RNN", "_npx_rnn")
class RNN(_Recurrent):
    """Layers of LSTM, GRU or plain cells over (time, batch, input), with all their weights packed in one vector.

    Sequence lengths and the clipping of the cell state are honoured, as MXNet does on a GPU.
    """

    state_size: int
    num_layers: int
    bidirectional: bool = False
    mode: Literal["gru", "lstm", "rnn_relu", "rnn_tanh"]
    p: float = 0
    state_outputs: bool = False
    projection_size: int | None = None
    lstm_state_clip_min: float | None = None
    lstm_state_clip_max: float | None = None
    lstm_state_clip_nan: bool = False
    use_sequence_length: bool = False

    def validate(self) -> None:
        require(min(self.state_size, self.num_layers) > 0, "state_size and num_layers must be positive")
        require(self.output_size > 0, "projection_size must be positive")
        low, high = self.lstm_state_clip_min, self.lstm_state_clip_max
        ordered = low is high if low is None or high is None else low <= high
        require(ordered, "lstm_state_clip_min and lstm_state_clip_max must both be given, with min <= max")
        require(
            self.mode == "lstm" or not (self.projection_size or self.state_range),
            "projection_size and state clipping need mode 'lstm'",
        )

    @property
    def cell(self) -> str:
        return self.mode.partition("_")[0]

    @property
    def activations(self) -> tuple[Activation, ...]:
        return ("Relu",) if self.mode == "rnn_relu" else USUAL_ACTIVATIONS[self.cell]

    @property
    def directions(self) -> int:
        return 1 + self.bidirectional

    @property
    def output_size(self) -> int:
        return self.state_size if self.projection_size is None else self.projection_size

    @property
    def rows(self) -> int:
        return len(MXNET_GATES[self.cell]) * self.state_size

    @property
    def state_range(self) -> tuple[float, float] | None:
        low, high = self.lstm_state_clip_min, self.lstm_state_clip_max
        return None if low is None or high is None else (low, high)

    def takes(self, name: str) -> bool:
        return self.mode == "lstm" if name == "state_cell" else self.use_sequence_length

    def output_count(self) -> int:
        if not self.state_outputs:
            return 1
        return 3 if self.mode == "lstm" else 2

    def unpack(
        self, width: SizeT, take: Callable[[SizeT | int, SizeT | int, list[SizeT | int]], T]
    ) -> list[list[Weights[T]]]:
        """The weights by layer and direction, for inputs of `width`. `take(start, stop, shape)` extracts one."""
        position: SizeT | int = 0

        def cut(*shape: SizeT | int) -> T:
            nonlocal position
            start, position = position, position + functools.reduce(mul, shape)
            return take(start, position, list(shape))

        layer_widths: list[SizeT | int] = [width, *[self.directions * self.output_size] * (self.num_layers - 1)]
        widths = [each for each in layer_widths for _ in range(self.directions)]
        matrices = [
            (
                cut(self.rows, columns),
                cut(self.rows, self.output_size),
                cut(self.projection_size, self.state_size) if self.projection_size else None,
            )
            for columns in widths
        ]
        cells = [Weights(w, r, cut(self.rows), cut(self.rows), projection) for w, r, projection in matrices]
        return [cells[at : at + self.directions] for at in range(0, len(cells), self.directions)]

    def infer(
        self, data: Type, parameters: Type, state: Type, state_cell: Type | None, sequence_length: Type | None
    ) -> list[Shape]:
        steps, batch, width = data.expect(None, None, None)
        cells, joined = self.num_layers * self.directions, self.directions * self.output_size
        finals = [state.expect(cells, batch, self.output_size)]
        finals += [state_cell.expect(cells, batch, self.state_size)] if state_cell else []
        if sequence_length:
            sequence_length.expect(batch)
        # The first layer's input weights are the only ones whose size does not follow from the attributes.
        each_cell = self.rows * (self.output_size + 2) + (self.projection_size or 0) * self.state_size
        fixed = cells * each_cell + (cells - self.directions) * self.rows * joined
        (count,) = parameters.expect(fixed + self.directions * self.rows * width)
        if isinstance(count, int):
            width, rest = divmod(count - fixed, self.directions * self.rows)
            if rest or width < 0:
                raise ShapeError(
                    f"{parameters.name} has {count} values, which does not match these attributes for any input size"
                )
            data.expect(steps, batch, width)
        return [(steps, batch, joined), *finals][: self.output_count()]

    def run(
        self,
        data: Array,
        parameters: Array,
        state: Array,
        state_cell: Array | None = None,
        sequence_length: Array | None = None,
    ) -> list[Array]:
        lengths = None if sequence_length is None else checked_lengths(sequence_length, len(data))
        clipping = {"state_range": self.state_range, "clip_nan": self.lstm_state_clip_nan} if self.state_range else {}
        activations = [(name, 0, 0) for name in self.activations]
        first_states = zip(state, itertools.repeat(None) if state_cell is None else state_cell)
        finals = []
        for layer in self.unpack(data.shape[2], lambda start, stop, shape: parameters[start:stop].reshape(shape)):
            cells = [
                kernels.recurrent.Cell(MXNET_GATES[self.cell], activations, *weights, reverse=at == 1, **clipping)
                for at, weights in enumerate(layer)
            ]
            results = [cell.run(data, *next(first_states), lengths) for cell in cells]
            data = np.concatenate([out for out, *_ in results], axis=2)
            finals += [states for _, *states in results]
        return [data, *map(np.stack, zip(*finals))][: self.output_count()]


@operator("_onnx_recurrent")
class OnnxRecurrent(_Recurrent):
    """ONNX's LSTM, GRU or RNN, which have options that MXNet lacks. Inputs and outputs are ONNX's for `layout=0`.

    `given` names the optional inputs that it has. There is one alpha and one beta for each activation, or none at all.
    """

    mode: Literal["gru", "lstm", "rnn"]
    hidden_size: int
    direction: Literal["forward", "reverse", "bidirectional"] = "forward"
    given: tuple[Literal["bias", "sequence_length", "state", "state_cell", "peepholes"], ...] = ()
    activations: tuple[Activation, ...] = ()
    activation_alpha: Floats = ()
    activation_beta: Floats = ()
    clip: float | None = None
    input_forget: bool = False
    linear_before_reset: bool = False

    def validate(self) -> None:
        require(self.hidden_size > 0, "hidden_size must be positive")
        require(self.clip is None or self.clip > 0, "clip must be positive")
        for_lstm = self.input_forget or {"state_cell", "peepholes"} & set(self.given)
        require(self.mode == "lstm" or not for_lstm, "only an LSTM has a cell state, peepholes or input_forget")
        count = len(USUAL_ACTIVATIONS[self.mode]) * self.directions
        for name in ("activations", "activation_alpha", "activation_beta"):
            require(len(getattr(self, name)) in (0, count), f"{name} needs {count} items")
        for values, users in ((self.activation_alpha, ALPHAS), (self.activation_beta, BETAS)):
            require(
                values or users.keys().isdisjoint(self.activations), "activation_alpha or activation_beta is missing"
            )

    @property
    def directions(self) -> int:
        return 1 + (self.direction == "bidirectional")

    def takes(self, name: str) -> bool:
        return name in self.given

    def output_count(self) -> int:
        return 3 if self.mode == "lstm" else 2

    def infer(self, data: Type, weight: Type, recurrence: Type, *optional: Type | None) -> list[Shape]:
        steps, batch, width = data.expect(None, None, None)
        count, size, rows = self.directions, self.hidden_size, len(ONNX_GATES[self.mode]) * self.hidden_size
        weight.expect(count, rows, width)
        recurrence.expect(count, rows, size)
        state = (count, batch, size)
        for each, shape in zip(optional, [(count, 2 * rows), (batch,), state, state, (count, 3 * size)]):
            if each:
                each.expect(*shape)
        return [(steps, count, batch, size), state, state][: self.output_count()]

    def run(
        self,
        data: Array,
        weight: Array,
        recurrence: Array,
        bias: Array | None = None,
        sequence_length: Array | None = None,
        state: Array | None = None,
        state_cell: Array | None = None,
        peepholes: Array | None = None,
    ) -> list[Array]:
        lengths = None if sequence_length is None else checked_lengths(sequence_length, len(data))
        names, usual = self.activations, USUAL_ACTIVATIONS[self.mode]
        unused = [0.0] * len(usual) * self.directions
        activations = list(zip(names or usual * 2, self.activation_alpha or unused, self.activation_beta or unused))
        zeros = np.zeros((data.shape[1], self.hidden_size), data.dtype)
        results = []
        for at in range(self.directions):
            cell = kernels.recurrent.Cell(
                ONNX_GATES[self.mode],
                activations[at * len(usual) : (at + 1) * len(usual)],
                weight[at],
                recurrence[at],
                *np.split(np.zeros(2 * weight.shape[1], data.dtype) if bias is None else bias[at], 2),
                peepholes=None if peepholes is None else peepholes[at],
                reverse=at == 1 or self.direction == "reverse",
                clip=self.clip or math.inf,
                input_forget=self.input_forget,
                linear_before_reset=self.linear_before_reset,
            )
            results.append(cell.run(data, *(zeros if x is None else x[at] for x in (state, state_cell)), lengths))
        out, *finals = map(np.stack, zip(*results))
        return [out.swapaxes(0, 1), *finals][: self.output_count()]
