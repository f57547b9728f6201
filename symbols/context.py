"""Devices. There is only the CPU; `mx.cpu(1)` is another name for it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

from symbols.core.errors import inference_only

__all__ = ["Context", "cpu", "cpu_pinned", "current_context", "gpu", "num_gpus"]


@dataclass(frozen=True, repr=False)
class Context:
    """A device, as `ctx=` arguments take it."""

    device_type: str
    device_id: int = 0

    def __post_init__(self) -> None:
        if self.device_type not in ("cpu", "cpu_pinned", "cpu_shared"):
            raise inference_only(f"device {self}")

    def __repr__(self) -> str:
        return f"{self.device_type}({self.device_id})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """No default device was changed, so none is restored."""

    def empty_cache(self) -> None:
        """Does nothing: there is no pool of memory to release."""


def cpu(device_id: int = 0) -> Context:
    return Context("cpu", device_id)


def cpu_pinned(device_id: int = 0) -> Context:
    return Context("cpu_pinned", device_id)


def gpu(device_id: int = 0) -> Context:
    """Always an error."""
    return Context("gpu", device_id)


def num_gpus() -> int:
    return 0


def current_context() -> Context:
    return cpu()
