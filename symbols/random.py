"""`mx.random`: the seed, and the samplers of `mx.nd.random`."""

from __future__ import annotations

from typing import Any

from symbols import ndarray
from symbols.runtime import rng

__all__ = ["seed"]


def seed(seed_state: int, ctx: object = "all") -> None:
    """Makes the samplers and initializers repeatable. The draws are not the ones that MXNet made from that seed."""
    rng.seed(seed_state)


def __getattr__(name: str) -> Any:
    return getattr(ndarray.random, name)


def __dir__() -> list[str]:
    return [*__all__, *dir(ndarray.random)]
