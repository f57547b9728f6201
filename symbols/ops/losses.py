"""Loss heads. At inference each returns its prediction, and ignores its label and its training attributes."""

from __future__ import annotations

from typing import Literal

from symbols.core.dims import Shape, Type, product
from symbols.core.registry import Composer, Composite, TensorLike, operator


class _Head(Composite):
    has_label = True

    def compose(self, F: Composer, data: TensorLike) -> TensorLike:
        return data


@operator("SoftmaxOutput", "Softmax")
class SoftmaxOutput(_Head):
    """Softmax over all axes but the first; with `multi_output` over axis 1, and with `preserve_shape` over the last."""

    grad_scale: float = 1.0
    ignore_label: float = -1.0
    multi_output: bool = False
    use_ignore: bool = False
    preserve_shape: bool = False
    normalization: Literal["batch", "null", "valid"] = "null"
    out_grad: bool = False
    smooth_alpha: float = 0.0

    def label_shape(self, data: Type) -> Shape:
        return (data.shape[0], product(data.shape[2:])) if self.multi_output else data.shape[:-1]

    def compose(self, F: Composer, data: TensorLike) -> TensorLike:
        if self.multi_output or self.preserve_shape or data.ndim == 2:
            return F.softmax(data, axis=1 if self.multi_output else -1)
        return F.reshape_like(F.softmax(F.Flatten(data)), data)


@operator("WarpCTC")
class WarpCTC(_Head):
    """Softmax along the last axis. It is the CTC loss of MXNet's WarpCTC plugin."""

    label_length: int = 0
    input_length: int = 0

    def label_shape(self, data: Type) -> Shape:
        return (data.shape[0] // (self.input_length or 1) * self.label_length,)

    def compose(self, F: Composer, data: TensorLike) -> TensorLike:
        return F.softmax(data)


class _Regression(_Head):
    checks_attributes = False
    unused_attributes = ("out_grad",)

    grad_scale: float = 1.0

    def label_shape(self, data: Type) -> Shape:
        return data.shape[:1] if data.shape[1:] == (1,) else data.shape


@operator("LinearRegressionOutput", "_sparse_LinearRegressionOutput")
class LinearRegressionOutput(_Regression):
    """Returns its input. Training minimises the squared error."""


@operator("MAERegressionOutput", "_sparse_MAERegressionOutput")
class MAERegressionOutput(_Regression):
    """Returns its input. Training minimises the absolute error."""


@operator("LogisticRegressionOutput", "_sparse_LogisticRegressionOutput")
class LogisticRegressionOutput(_Regression):
    """The sigmoid of the data."""

    def compose(self, F: Composer, data: TensorLike) -> TensorLike:
        return F.Activation(data, act_type="sigmoid")


@operator("SVMOutput")
class SVMOutput(_Head):
    """Returns its input. Training minimises a hinge loss."""

    margin: float = 1.0
    regularization_coefficient: float = 1.0
    use_linear: bool = False

    def label_shape(self, data: Type) -> Shape:
        return data.shape[:-1]
