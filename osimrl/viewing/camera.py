"""Draws a scene into an array, far things first. It needs no screen and no GPU."""

from itertools import pairwise

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgb
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from osimrl.model.outline import Array
from osimrl.tasks.task import Task
from osimrl.viewing.figure import Part
from osimrl.viewing.scene import Moment, Scene

PIXELS = 480
LEVEL_COLOURS = colormaps["plasma"]  # of muscles and cables, on a page too
_FINER = 2  # it draws larger and then shrinks, which smooths the edges
_LINE_WIDTH = 0.011  # m
_LINE_LEAD = 0.03  # m by which a line counts as nearer, so that a bone's surface does not hide it
_GHOST_PALENESS = 0.65


class Camera:
    def __init__(self, task: Task, pixels: int = PIXELS) -> None:
        self._task, self._scene, self._size = task, Scene(task), pixels * _FINER
        toward = np.array(self._scene.view.toward_camera)
        right = np.cross([0, 1, 0], toward)
        axes = np.array([right, np.cross(right, toward), toward])  # right, down and nearer
        self._axes = axes / np.linalg.norm(axes, axis=1, keepdims=True)
        self._scale = self._size / (2 * self._scene.view.reach)

    def picture(self, row: int = 0) -> NDArray[np.uint8]:
        """Of one environment of the task, as it is now."""
        scene, task = self._scene, self._task
        (moment,) = scene.moments(task.simulator.batch().of([row]), task.wanted_pose[[row]])
        image = Image.new("RGB", (self._size, self._size), "white")
        pen = ImageDraw.Draw(image)
        layers = [
            self._faces(scene.ground(moment.middle, moment.middle), moment),
            self._faces(scene.ghosts, moment, _GHOST_PALENESS),
            self._faces(scene.parts, moment) + self._strokes(moment),
        ]
        for layer in layers:
            for _, corners, colour in sorted(layer, key=lambda shape: shape[0]):
                if len(corners) == 6:
                    pen.polygon(corners, tuple(colour))
                else:
                    pen.line(corners, tuple(colour), round(_LINE_WIDTH * self._scale))
        return np.array(image.reduce(_FINER))

    def _seen(self, points: Array, moment: Moment) -> Array:
        return np.asarray((points - moment.middle) @ self._axes.T * self._scale + self._size / 2)

    def _faces(self, parts: list[Part], moment: Moment, paleness: float = 0.0) -> list[tuple]:
        """The nearness, corners and colour of each triangle that faces the camera."""
        shapes: list[tuple] = []
        for body, mesh, colour in parts:
            transform = moment.transforms[body]
            corners = self._seen(mesh.vertices @ transform[:, :3].T + transform[:, 3], moment)[
                mesh.faces
            ]
            normals = np.cross(corners[:, 2] - corners[:, 0], corners[:, 1] - corners[:, 0])
            corners, normals = corners[normals[:, 2] > 0], normals[normals[:, 2] > 0]
            light = normals @ [-0.25, -0.65, 0.72] / np.linalg.norm(normals, axis=1)
            shades = np.outer(0.62 + 0.42 * light.clip(0, 0.9), to_rgb(colour))
            colours = (255 * (shades + paleness * (1 - shades))).astype(int)
            flat = corners[..., :2].reshape(-1, 6)
            shapes += zip(
                corners[..., 2].mean(axis=1).tolist(), flat.tolist(), colours.tolist(), strict=True
            )
        return shapes

    def _strokes(self, moment: Moment) -> list[tuple]:
        shapes = []
        for line, level in zip(moment.lines, moment.levels, strict=True):
            points, colour = self._seen(line, moment), LEVEL_COLOURS(float(level), bytes=True)[:3]
            for ends in pairwise(points):
                nearness = np.mean(ends, axis=0)[2] + _LINE_LEAD * self._scale
                shapes.append((nearness, np.array(ends)[:, :2].ravel().tolist(), colour))
        return shapes
