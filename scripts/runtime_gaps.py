#!/usr/bin/env python3
"""Rewrite mx2onnx/ir/runtime_gaps.txt from the kernels of the installed onnxruntime."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

import onnx.defs
import onnxruntime
from onnxruntime.capi._pybind_state import get_all_opkernel_def

from mx2onnx.ir.opsets import GAPS_FILE, OPSETS, schema, tensor_type
from symbols.core.dims import DTYPES

OPEN_END = 2**31 - 1
# Kernels that are registered, and only raise an error when they run.
HOLLOW = {"GRU": {"tensor(double)"}, "LSTM": {"tensor(double)"}}


def installed_gaps() -> Iterator[tuple[str, str, int, list[str]]]:
    """For each operator, type parameter and opset: the types that ONNX allows and onnxruntime has no kernel for."""
    kernels = defaultdict(list)
    for kernel in get_all_opkernel_def():
        if kernel.provider == "CPUExecutionProvider" and kernel.domain == "":
            kernels[kernel.op_name].append(kernel)
    for op_type, opset in itertools.product(sorted(kernels), OPSETS):
        if not onnx.defs.has(op_type, opset):
            continue
        definition = schema(op_type, opset)
        since = definition.since_version
        ranges = ((kernel.type_constraints, *kernel.version_range) for kernel in kernels[op_type])
        matching = [types for types, first, last in ranges if first == since or first < since <= last < OPEN_END]
        if not matching and (definition.has_function or definition.has_context_dependent_function):
            continue  # onnxruntime expands it into other operators
        for constraint in definition.type_constraints:
            parameter, allowed = constraint.type_param_str, constraint.allowed_type_strs
            if matching and all(each.type_str != parameter for each in definition.inputs):
                continue
            present = {each for types in matching for each in types.get(parameter, allowed)}
            present -= HOLLOW.get(op_type, set())
            if "tensor(float)" in present:
                present.add("tensor(float16)")  # onnxruntime casts around that one itself
            missing = [dtype.name for dtype in DTYPES if tensor_type(dtype) in set(allowed) - present]
            if missing:
                yield op_type, parameter, opset, missing


def main() -> None:
    opsets = defaultdict(list)
    for op_type, parameter, opset, missing in installed_gaps():
        opsets[op_type, parameter, " ".join(missing)].append(opset)
    lines = [
        f"# The CPU kernels that onnxruntime {onnxruntime.__version__} lacks, written by scripts/runtime_gaps.py.",
        "# operator, type parameter, first and last opset, element types",
        *(f"{op} {parameter} {span[0]} {span[-1]} {types}" for (op, parameter, types), span in opsets.items()),
    ]
    GAPS_FILE.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
