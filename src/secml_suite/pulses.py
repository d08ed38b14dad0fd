"""The pulse that the radio simulators share."""

import numpy as np
from numpy.typing import NDArray

ROLL_OFF = 0.35


def root_raised_cosine(frequency: NDArray) -> NDArray:
    """Its spectrum, 1 at the centre, for frequencies in cycles a symbol."""
    return np.cos(np.pi / 2 * np.clip((np.abs(frequency) - (1 - ROLL_OFF) / 2) / ROLL_OFF, 0, 1))
