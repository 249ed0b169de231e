"""Recorded experience, as replay buffers and data sets hold it."""

import hashlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Episode:
    observations: NDArray[np.float32]  # one more row than there are steps
    actions: NDArray[np.float32]  # as the environment takes them
    rewards: NDArray[np.float32]
    terminated: bool = False  # and not cut short by time
    subject: str = ""

    def __len__(self) -> int:
        return len(self.rewards)


def digest(episodes: list[Episode]) -> str:
    arrays = (array for each in episodes for array in (each.observations, each.actions))
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()
