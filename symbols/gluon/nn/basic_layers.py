"""Containers, fully connected layers and normalisation layers.

A size of 0, as in `in_units=0`, means that the size is taken from the first input or from the loaded weights.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import attrgetter
from types import ModuleType
from typing import Unpack

import numpy as np
from numpy.typing import DTypeLike

from symbols import ndarray
from symbols.core.dims import FLOAT16
from symbols.dsl.tensor import Tensor
from symbols.gluon.base import Block, BlockOptions, Container
from symbols.gluon.block import HybridBlock
from symbols.gluon.nn.activations import Activation
from symbols.gluon.parameter import Parameter, ParameterDict
from symbols.initializer import InitializerLike


class Sequential(Container):
    """Runs its blocks one after another."""

    def forward(self, x: Tensor) -> Tensor:
        for block in self._children.values():
            x = block(x)
        return x


class HybridSequential(Container, HybridBlock):
    """Runs its hybrid blocks one after another."""

    def hybrid_forward(self, F: ModuleType, x: Tensor) -> Tensor:
        for block in self._children.values():
            x = block(x)
        return x


class Lambda(Block):
    """Wraps a function in a block. The function may also be given by its name in `mx.nd`."""

    def __init__(self, function: str | Callable[..., Tensor], prefix: str | None = None) -> None:
        super().__init__(prefix)
        self._function = getattr(ndarray, function) if isinstance(function, str) else function

    def forward(self, *args: Tensor) -> Tensor:
        return self._function(*args)


class HybridLambda(HybridBlock):
    """Wraps `function(F, x, ...)` in a hybrid block. The function may also be the name of an operator."""

    def __init__(self, function: str | Callable[..., Tensor], prefix: str | None = None) -> None:
        super().__init__(prefix)
        self._function = function

    def hybrid_forward(self, F: ModuleType, *args: Tensor) -> Tensor:
        return getattr(F, self._function)(*args) if isinstance(self._function, str) else self._function(F, *args)


class Layer(HybridBlock):
    """A block that has weights, whose shapes may be inferred later, and an optional activation."""

    _kwargs: dict[str, object]
    """The attributes of its main operator."""
    act: Activation | None = None

    def _repr_settings(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self._kwargs.items())

    def _add_weight(self, name: str, shape: int | Sequence[int], init: InitializerLike, **options: object) -> Parameter:
        return self.params.get(name, shape=shape, init=init, allow_deferred_init=True, **options)

    def _set_activation(self, activation: str | None) -> None:
        with self.name_scope():
            self.act = Activation(activation, prefix=f"{activation}_") if activation else None


class OperatorLayer(Layer):
    """A layer that applies one operator to its input and its weights, followed by its activation."""

    _op_name: str
    """The operator's name in `mx.nd`."""
    _node_name: str | None = "fwd"

    def hybrid_forward(self, F: ModuleType, x: Tensor, *weights: Tensor, **named: Tensor) -> Tensor:
        # BatchNorm's parameters are called running_mean and running_var, but its operator says "moving".
        inputs = {name.replace("running_", "moving_"): each for name, each in named.items()}
        y = attrgetter(self._op_name)(F)(x, *weights, **inputs, name=self._node_name, **self._kwargs)
        return y if self.act is None else self.act(y)


class Dense(OperatorLayer):
    """A fully connected layer. It flattens all axes except the first or, with `flatten=False`, acts on the last."""

    _op_name = "FullyConnected"

    def __init__(
        self,
        units: int,
        activation: str | None = None,
        use_bias: bool = True,
        flatten: bool = True,
        dtype: DTypeLike = "float32",
        weight_initializer: InitializerLike = None,
        bias_initializer: InitializerLike = "zeros",
        in_units: int = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(**kwargs)
        self._units, self._in_units, self._flatten = units, in_units, flatten
        self._kwargs = {"num_hidden": units, "no_bias": not use_bias, "flatten": flatten}
        self.weight = self._add_weight("weight", (units, in_units), weight_initializer, dtype=dtype)
        self.bias = self._add_weight("bias", units, bias_initializer, dtype=dtype) if use_bias else None
        self._set_activation(activation)


class Embedding(OperatorLayer):
    """Maps each index below `input_dim` to a vector of length `output_dim`."""

    _op_name = "Embedding"

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        dtype: DTypeLike = "float32",
        weight_initializer: InitializerLike = None,
        sparse_grad: bool = False,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(**kwargs)
        self._input_dim, self._output_dim = input_dim, output_dim
        self._kwargs = {"input_dim": input_dim, "output_dim": output_dim, "dtype": dtype}
        self.weight = self._add_weight("weight", (input_dim, output_dim), weight_initializer, dtype=dtype)

    def cast(self, dtype: DTypeLike) -> None:
        super().cast(dtype)
        self._kwargs["dtype"] = dtype


class Dropout(HybridBlock):
    """Returns its input, because dropout has no effect during inference."""

    def __init__(self, rate: float, axes: tuple[int, ...] = (), **kwargs: Unpack[BlockOptions]) -> None:
        super().__init__(**kwargs)
        self._rate, self._axes = rate, axes

    def hybrid_forward(self, F: ModuleType, x: Tensor) -> Tensor:
        return F.Dropout(x, p=self._rate, axes=self._axes, name="fwd") if self._rate > 0 else F.identity(x)


class Flatten(HybridBlock):
    """Merges all axes except the first."""

    def hybrid_forward(self, F: ModuleType, x: Tensor) -> Tensor:
        return F.flatten(x)


class _Normalization(Layer):
    def _add_affine(
        self,
        size: int,
        center: bool,
        scale: bool,
        beta_initializer: InitializerLike,
        gamma_initializer: InitializerLike,
    ) -> None:
        self.gamma = self._add_weight("gamma", size, gamma_initializer, differentiable=scale)
        self.beta = self._add_weight("beta", size, beta_initializer, differentiable=center)


class BatchNorm(_Normalization, OperatorLayer):
    """Normalises each channel with the mean and variance that were saved during training."""

    _op_name = "BatchNorm"

    def __init__(
        self,
        axis: int = 1,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        use_global_stats: bool = False,
        beta_initializer: InitializerLike = "zeros",
        gamma_initializer: InitializerLike = "ones",
        running_mean_initializer: InitializerLike = "zeros",
        running_variance_initializer: InitializerLike = "ones",
        in_channels: int = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(**kwargs)
        self.in_channels = in_channels
        self._kwargs = {
            "axis": axis,
            "eps": epsilon,
            "momentum": momentum,
            "fix_gamma": not scale,
            "use_global_stats": use_global_stats,
        }
        self._add_affine(in_channels, center, scale, beta_initializer, gamma_initializer)
        self.running_mean = self._add_weight(
            "running_mean", in_channels, running_mean_initializer, differentiable=False
        )
        self.running_var = self._add_weight(
            "running_var", in_channels, running_variance_initializer, differentiable=False
        )

    def cast(self, dtype: DTypeLike) -> None:
        """Cast the weights. As in MXNet, they stay float32 when the rest of the network becomes float16."""
        super().cast("float32" if np.dtype(dtype) == FLOAT16 else dtype)


class BatchNormReLU(BatchNorm):
    """Batch normalisation followed by ReLU."""

    _op_name = "contrib.BatchNormWithReLU"


class InstanceNorm(_Normalization):
    """Normalises each channel of each sample."""

    def __init__(
        self,
        axis: int = 1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = False,
        beta_initializer: InitializerLike = "zeros",
        gamma_initializer: InitializerLike = "ones",
        in_channels: int = 0,
        **kwargs: Unpack[BlockOptions],
    ) -> None:
        super().__init__(**kwargs)
        self._axis, self._kwargs = axis, {"eps": epsilon}
        self._add_affine(in_channels, center, scale, beta_initializer, gamma_initializer)

    def hybrid_forward(self, F: ModuleType, x: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
        if self._axis == 1:
            return F.InstanceNorm(x, gamma, beta, name="fwd", **self._kwargs)
        normalized = F.InstanceNorm(F.swapaxes(x, 1, self._axis), gamma, beta, name="fwd", **self._kwargs)
        return F.swapaxes(normalized, 1, self._axis)


class LayerNorm(_Normalization, OperatorLayer):
    """Normalises along one axis."""

    _op_name, _node_name = "LayerNorm", None

    def __init__(
        self,
        axis: int = -1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        beta_initializer: InitializerLike = "zeros",
        gamma_initializer: InitializerLike = "ones",
        in_channels: int = 0,
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix, params)
        self._axis, self._epsilon, self._kwargs = axis, epsilon, {"axis": axis, "eps": epsilon}
        self._add_affine(in_channels, center, scale, beta_initializer, gamma_initializer)


class GroupNorm(_Normalization, OperatorLayer):
    """Normalises groups of channels, with one gamma and one beta for each group."""

    _op_name, _node_name = "GroupNorm", None

    def __init__(
        self,
        num_groups: int = 1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        beta_initializer: InitializerLike = "zeros",
        gamma_initializer: InitializerLike = "ones",
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix, params)
        self._kwargs = {"num_groups": num_groups, "eps": epsilon}
        self._add_affine(num_groups, center, scale, beta_initializer, gamma_initializer)
