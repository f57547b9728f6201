"""The parts that the commands' JSON reports share. docs/cli.md describes the fields."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from mx2onnx.exporter.source import Source
    from mx2onnx.verification.report import Report
    from symbols.core.dims import Type

Json: TypeAlias = "bool | int | float | str | Sequence[Json] | Mapping[str, Json] | None"
Result: TypeAlias = dict[str, Json]
"""What a command returns, and `--json` prints."""


def describe_files(source: Source) -> Result:
    return {role: str(file.name) for role, file in source.files.items()}


def describe_tensor(name: str, tensor_type: Type | None) -> Result:
    """In the shape, a dynamic axis is its name, or `None` if its size is computed from other axes."""
    if tensor_type is None:
        return {"name": name, "shape": None, "dtype": None}
    shape = [dim if isinstance(dim, int) else dim.name for dim in tensor_type.shape] if tensor_type.has_shape else None
    return {"name": name, "shape": shape, "dtype": tensor_type.dtype.name}


def describe_verification(report: Report | None) -> Result:
    """The fields `ok` and `verification` of a command's result."""
    if report is None:
        return {"ok": True, "verification": None}
    return {"ok": report.ok, "verification": report.to_dict()}
