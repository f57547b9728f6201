"""The properties of the processor that the kernels adapt to."""

from __future__ import annotations

from pathlib import Path

from numba.core.registry import cpu_target

# numba's cache is keyed by this same description of the target, so code for one vector width never runs on another.
_TRIPLE, _, _FEATURES = cpu_target.target_context.codegen().magic_tuple()
_ENABLED = set(_FEATURES.split(","))

IS_X86: bool = _TRIPLE.startswith("x86")

LANES = 16 if "+avx512f" in _ENABLED else 8 if "+avx" in _ENABLED else 4
"""The number of floats in one vector register."""

REGISTERS = 32 if "+avx512f" in _ENABLED or not IS_X86 else 16
"""The number of vector registers."""


def _level_2_cache_bytes() -> int:
    """Only Linux reports the size in a file. Elsewhere, assume 512 KB, the smallest among recent processors."""
    try:
        return int(Path("/sys/devices/system/cpu/cpu0/cache/index2/size").read_text().strip().removesuffix("K")) * 1024
    except (OSError, ValueError):
        return 512 * 1024


L2_BYTES = _level_2_cache_bytes()
