"""Stacks of recurrent layers that run as one `RNN` operator."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from symbols import ndarray, symbol
from symbols.core.errors import require
from symbols.dsl.nesting import as_list
from symbols.gluon.block import HybridBlock
from symbols.ndarray import NDArray
from symbols.ops.recurrent import RNN as Fused


class _RNNLayer(HybridBlock):
    """Calling it with states returns the outputs and the last states; with none it starts from zeros, and returns
    the outputs alone. The layout is TNC or NTC, for time, batch and channels."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int,
        layout: str,
        dropout: float,
        bidirectional: bool,
        input_size: int,
        initializers: tuple[Any, ...],
        dtype: Any,
        attributes: dict[str, Any],
        use_sequence_length: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require(layout in ("TNC", "NTC"), "layout is one of TNC, NTC")
        self._hidden_size, self._num_layers, self._layout, self._dtype = hidden_size, num_layers, layout, dtype
        self._kwargs: dict[str, Any] = {"state_size": hidden_size, "num_layers": num_layers, **attributes}
        self._kwargs |= {"bidirectional": bool(bidirectional), "p": dropout, "state_outputs": True}
        self._kwargs["use_sequence_length"] = use_sequence_length
        self._op = op = Fused(**self._kwargs)
        for layer in range(num_layers):
            shapes = {
                "i2h_weight": (op.rows, op.directions * op.output_size if layer else input_size),
                "h2h_weight": (op.rows, op.output_size),
                "i2h_bias": (op.rows,),
                "h2h_bias": (op.rows,),
                **({"h2r_weight": (op.output_size, hidden_size)} if op.projection_size else {}),
            }
            for direction in "lr"[: op.directions]:
                for (part, shape), init in zip(shapes.items(), initializers):
                    name = f"{direction}{layer}_{part}"
                    setattr(
                        self, name, self.params.get(name, shape=shape, init=init, dtype=dtype, allow_deferred_init=True)
                    )

    def _repr_settings(self) -> str:
        return f"{self._hidden_size}, {self._layout}, num_layers={self._num_layers}, directions={self._op.directions}"

    def _saved_name(self, attribute: str) -> str:
        """MXNet saves these weights as if they belonged to a stack of cells."""
        cell, part = attribute.split("_", 1)
        return f"_unfused.{cell[1:]}.{cell[0]}_cell.{part}" if self._op.bidirectional else f"_unfused.{cell[1:]}.{part}"

    def cast(self, dtype: Any) -> None:
        super().cast(dtype)
        self._dtype = dtype

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        cells = self._num_layers * self._op.directions
        sizes = [self._op.output_size, self._hidden_size][: self._op.output_count() - 1]
        return [{"shape": (cells, batch_size, size), "__layout__": "LNC", "dtype": self._dtype} for size in sizes]

    def begin_state(self, batch_size: int = 0, func: Callable[..., Any] = ndarray.zeros, **kwargs: Any) -> list[Any]:
        """The first states, each made by `func`."""
        infos = self.state_info(batch_size)
        return [func(name=f"{self.prefix}h0_{position}", **info | kwargs) for position, info in enumerate(infos)]

    def __call__(self, inputs: Any, states: Any = None, sequence_length: Any = None, *args: Any) -> Any:
        if states is not None:
            return super().__call__(inputs, as_list(states), sequence_length, True)
        if isinstance(inputs, NDArray):
            zeros = self.begin_state(inputs.shape[self._layout.find("N")], dtype=inputs.dtype)
        else:
            zeros = self.begin_state(0, symbol.zeros)
        return super().__call__(inputs, zeros, sequence_length, False)

    def hybrid_forward(
        self, F: Any, x: Any, states: Any, lengths: Any = None, returns_states: bool = True, **weights: Any
    ) -> Any:
        x = F.swapaxes(x, 0, 1) if self._layout == "NTC" else x
        ordered = sorted(self._reg_params, key=lambda name: name.endswith("bias"))  # all matrices, then all biases
        packed = F._internal._rnn_param_concat(*(weights[name].reshape(-1) for name in ordered), dim=0)
        y, *states = F.RNN(x, packed, *states, sequence_length=lengths, **self._kwargs)
        y = F.swapaxes(y, 0, 1) if self._layout == "NTC" else y
        return (y, states) if returns_states else y


class RNN(_RNNLayer):
    """Layers of plain cells, with the activation relu or tanh."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        activation: str = "relu",
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        dtype: Any = "float32",
        **kwargs: Any,
    ) -> None:
        require(activation in ("relu", "tanh"), "activation is one of relu, tanh")
        inits = i2h_weight_initializer, h2h_weight_initializer, i2h_bias_initializer, h2h_bias_initializer
        mode = {"mode": f"rnn_{activation}"}
        super().__init__(
            hidden_size, num_layers, layout, dropout, bidirectional, input_size, inits, dtype, mode, **kwargs
        )


class LSTM(_RNNLayer):
    """Layers of LSTM cells. The states are the outputs and the cells."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        input_size: int = 0,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        projection_size: int | None = None,
        h2r_weight_initializer: Any = None,
        state_clip_min: float | None = None,
        state_clip_max: float | None = None,
        state_clip_nan: bool = False,
        dtype: Any = "float32",
        **kwargs: Any,
    ) -> None:
        inits = i2h_weight_initializer, h2h_weight_initializer, i2h_bias_initializer, h2h_bias_initializer
        attributes = {
            "mode": "lstm",
            "projection_size": projection_size or None,
            "lstm_state_clip_min": state_clip_min,
            "lstm_state_clip_max": state_clip_max,
            "lstm_state_clip_nan": state_clip_nan,
        }
        sizes = hidden_size, num_layers, layout, dropout, bidirectional, input_size
        super().__init__(*sizes, (*inits, h2r_weight_initializer), dtype, attributes, **kwargs)


class GRU(_RNNLayer):
    """Layers of GRU cells."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        input_size: int = 0,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        dtype: Any = "float32",
        **kwargs: Any,
    ) -> None:
        inits = i2h_weight_initializer, h2h_weight_initializer, i2h_bias_initializer, h2h_bias_initializer
        mode = {"mode": "gru"}
        super().__init__(
            hidden_size, num_layers, layout, dropout, bidirectional, input_size, inits, dtype, mode, **kwargs
        )
