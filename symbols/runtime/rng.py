"""The one source of random numbers that all samplers draw from."""

from __future__ import annotations

import numpy as np

generator = np.random.default_rng()


def seed(seed_state: int) -> None:
    """Make the draws that follow repeatable. They are NumPy's, and not the ones that MXNet made from that seed."""
    generator.bit_generator.state = np.random.PCG64(seed_state % 2**64).state
