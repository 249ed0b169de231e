"""The one render mode of every adapter."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from osimrl.errors import InputError
from osimrl.tasks.task import Task

if TYPE_CHECKING:
    from osimrl.viewing.camera import Camera

RENDER_MODES = ["rgb_array"]


class Rendering:
    def __init__(self, task: Task, mode: str | None) -> None:
        if mode not in (None, *RENDER_MODES):
            raise InputError(f"render_mode must be None or 'rgb_array', not {mode!r}")
        self._task, self._mode = task, mode
        self.metadata: dict[str, Any] = {
            "render_modes": RENDER_MODES,
            "render_fps": round(1 / task.period),
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return Rendering, (self._task, self._mode)  # without the camera

    def picture(self, row: int = 0) -> NDArray[np.uint8] | None:
        return self._camera.picture(row) if self._mode else None

    @cached_property
    def _camera(self) -> "Camera":
        from osimrl.viewing.camera import Camera  # only those who draw wait for matplotlib

        return Camera(self._task)
