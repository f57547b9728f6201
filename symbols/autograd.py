"""`mx.autograd`. Model code may ask whether it is training, and is told no; asking to train is an error."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from typing import NoReturn

from symbols.core.errors import inference_only

__all__ = [
    "Function",
    "backward",
    "grad",
    "is_recording",
    "is_training",
    "mark_variables",
    "pause",
    "predict_mode",
    "record",
    "train_mode",
]


def record(*args: object, **kwargs: object) -> NoReturn:
    """Always an error."""
    raise inference_only("autograd")


backward = grad = mark_variables = train_mode = record


class Function:
    """A module that defines such a function can be imported, but the function cannot be used."""

    __call__ = record


def is_training() -> bool:
    return False


def is_recording() -> bool:
    return False


def predict_mode() -> AbstractContextManager[None]:
    return nullcontext()


def pause(train_mode: bool = False) -> AbstractContextManager[None]:
    return record() if train_mode else nullcontext()
