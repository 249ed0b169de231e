"""Saving and restoring, for every adapter. They can also be pickled, and cloned by `deepcopy`."""

import json
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from osimrl.errors import InputError
from osimrl.tasks.task import Task

FORMAT_VERSION = 1


class Restorable:
    task: Task
    _KEPT: ClassVar[tuple[str, ...]] = ()  # the adapter's own arrays

    def get_state(self) -> dict[str, NDArray[Any]]:
        """All that is needed to go on exactly from here, as plain arrays that `np.savez` takes."""
        own = {name: np.array(getattr(self, name)) for name in self._KEPT}
        # As text, since the generator's numbers are too large for any array.
        random = np.array(json.dumps(self.task.random.bit_generator.state))
        return self.task.snapshot() | own | {"random": random, "version": np.array(FORMAT_VERSION)}

    def set_state(self, state: Mapping[str, NDArray[Any]]) -> None:
        """From `get_state` of this environment, or of another that was made in the same way."""
        given, expected = {name: np.array(each) for name, each in state.items()}, self.get_state()
        if (version := given.get("version", FORMAT_VERSION)) != FORMAT_VERSION:
            raise InputError(
                f"The state's format version is {version}. A newer osimrl may read it."
            )
        for name in sorted(given.keys() | expected.keys()):
            shapes = [each[name].shape if name in each else "none" for each in (given, expected)]
            if shapes[0] != shapes[1]:
                raise InputError(
                    f"The state is of another environment or batch size: '{name}' has the shape "
                    f"{shapes[0]}, and here it has {shapes[1]}"
                )
        self.task.restore({name: given[name] for name in self.task.snapshot()})
        self.task.random.bit_generator.state = json.loads(str(given["random"]))
        for name in self._KEPT:
            setattr(self, name, given[name])
