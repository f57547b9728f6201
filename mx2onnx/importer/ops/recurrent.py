"""LSTM, GRU and RNN."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, get_args

from mx2onnx.importer.context import Context
from mx2onnx.importer.registry import imports
from mx2onnx.importer.tensor import Tensor
from symbols.core.attrs import Floats
from symbols.core.errors import UnsupportedError, require
from symbols.ops.recurrent import ALPHAS, BETAS, Activation

_SPELLINGS = {name.lower(): name for name in get_args(Activation)}


def _one_each(names: Sequence[str], values: Floats, defaults: Mapping[str, float | None]) -> Floats | None:
    """An alpha or beta for every activation. ONNX lists only those of the activations that take one."""
    if defaults.keys().isdisjoint(names):
        return None
    pending = iter(values)
    spread = [next(pending, defaults[name]) if name in defaults else 0.0 for name in names]
    require(None not in spread, "activation_alpha or activation_beta is too short for the activations")
    return tuple(value or 0.0 for value in spread)


def _register(mode: str) -> None:
    @imports(mode.upper())
    def cell(
        g: Context,
        X: Tensor,
        W: Tensor,
        R: Tensor,
        B: Tensor | None = None,
        sequence_lens: Tensor | None = None,
        initial_h: Tensor | None = None,
        initial_c: Tensor | None = None,
        P: Tensor | None = None,
        *,
        hidden_size: int | None = None,
        direction: Literal["forward", "reverse", "bidirectional"] = "forward",
        layout: Literal[0, 1] = 0,
        activations: tuple[str, ...] = (),
        activation_alpha: Floats = (),
        activation_beta: Floats = (),
        clip: float | None = None,
        input_forget: bool = False,
        linear_before_reset: bool = False,
    ) -> list[Tensor]:
        def swapped(x: Tensor | None) -> Tensor | None:
            return g.Transpose(x, perm=[1, 0, 2]) if layout and x is not None else x

        if unknown := [name for name in activations if name.lower() not in _SPELLINGS]:
            raise UnsupportedError(f"activation {unknown[0]!r}")
        names = [_SPELLINGS[name.lower()] for name in activations]
        if mode == "rnn" and direction != "bidirectional":  # the schema's default has two, even for one direction
            names = names[:1]
        state, state_cell = swapped(initial_h), swapped(initial_c)
        optional = {
            "bias": B,
            "sequence_length": sequence_lens,
            "state": state,
            "state_cell": state_cell,
            "peepholes": P,
        }
        out, *finals = g.apply(
            "_onnx_recurrent",
            *(swapped(X), W, R, *optional.values()),
            mode=mode,
            hidden_size=hidden_size or R.type.static_shape[-1],
            direction=direction,
            given=[name for name, x in optional.items() if x is not None],
            activations=names,
            activation_alpha=_one_each(names, activation_alpha, ALPHAS),
            activation_beta=_one_each(names, activation_beta, BETAS),
            clip=clip,
            input_forget=input_forget,
            linear_before_reset=linear_before_reset,
        )
        if layout:
            return [g.Transpose(out, perm=[2, 0, 1, 3]), *(g.Transpose(x, perm=[1, 0, 2]) for x in finals)]
        return [out, *finals]


for _mode in ("lstm", "gru", "rnn"):
    _register(_mode)
