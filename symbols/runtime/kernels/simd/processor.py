"""The properties of the processor that the kernels adapt to."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from numba.core.registry import cpu_target


class Target(NamedTuple):
    """A processor, as LLVM describes it."""

    triple: str
    name: str
    features: str

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86")

    @property
    def is_arm(self) -> bool:
        return self.triple.startswith(("aarch64", "arm64"))

    @property
    def lanes(self) -> int:
        """The number of floats in one vector register."""
        enabled = self.features.split(",")
        return 16 if "+avx512f" in enabled else 8 if "+avx" in enabled else 4

    @property
    def registers(self) -> int:
        """The number of vector registers."""
        return 16 if self.is_x86 and self.lanes < 16 else 32


def _level_2_cache_bytes() -> int:
    """Only Linux reports the size in a file. Elsewhere, assume 512 KB, the smallest among recent processors."""
    try:
        return int(Path("/sys/devices/system/cpu/cpu0/cache/index2/size").read_text().strip().removesuffix("K")) * 1024
    except (OSError, ValueError):
        return 512 * 1024


# numba's cache is keyed by this same description, so code that was compiled for one target never runs on another.
HOST = Target(*cpu_target.target_context.codegen().magic_tuple())
LANES = HOST.lanes
L2_BYTES = _level_2_cache_bytes()
