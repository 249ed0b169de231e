"""A model's parts, and where they are at one moment of an episode."""

from functools import cache
from typing import NamedTuple

import numpy as np

from osimrl.model.loader import LoadedModel
from osimrl.model.mesh import Mesh
from osimrl.model.opensim_api import opensim
from osimrl.model.outline import Array
from osimrl.simulator.backend import Batch, plain_batch
from osimrl.simulator.loading import Loading
from osimrl.simulator.reference import OpenSimBackend
from osimrl.tasks.task import Task
from osimrl.viewing.figure import Part, contact_shapes, segments
from osimrl.viewing.shapes import arrow, cut_out, frame_along, skirt

GHOST, ARROW, GROUNDS = "#CC79A7", "#D55E00", ("#C9CED3", "#B7BDC4")
STRIP, STRIP_WIDTH = 0.5, 1.4  # m; the ground is drawn in strips, so that its passing shows
ARROW_LENGTH = 0.6  # m for a body weight
_SKIRT = 0.2  # m of the ground's cut side that are drawn, so that it looks solid
_LONGEST_ARROW = 2.0  # body weights


class View(NamedTuple):
    toward_camera: tuple[float, float, float]  # in the ground's axes
    reach: float  # m from the middle of the picture to its edge
    follows: bool  # whether the middle moves with the first body
    middle: tuple[float, float, float]  # from that body, or else from the origin


VIEWS = {
    "gait": View((-0.3, 0.28, 1.0), 1.2, True, (0, -0.12, 0)),
    "arm": View((-0.45, 1.0, 0.0), 0.55, False, (0.25, 0, 0.1)),
    "cable": View((0.12, 0.1, 1.0), 0.78, False, (0.42, 0.55, 0)),
}


class Moment(NamedTuple):
    middle: Array
    transforms: Array  # (3, 4) for each body, then for each as a ghost, then for each arrow
    lines: list[Array]  # the points of each muscle or cable
    levels: Array  # its activation, or its share of the greatest tension


class Scene:
    """Each part's `body` is its row among a moment's transforms."""

    def __init__(self, task: Task) -> None:
        environment = task.environment
        self._loaded = loaded = LoadedModel(environment.model, environment.mesh)
        self._opensim, self.loading = OpenSimBackend(loaded, 1e-3), Loading(loaded)
        self.view, outline = VIEWS[environment.settings.task], loaded.outline
        own, contacts, count = segments(loaded), contact_shapes(loaded), len(outline.bodies)
        self.parts = own + [each for each in contacts if each.body]
        self.parts += [Part(2 * count + k, arrow(), ARROW) for k in range(len(self.loading.bodies))]
        self.ghosts = [Part(count + each.body, each.mesh, GHOST) for each in own if each.body]
        grounds = [each.mesh for each in contacts if not each.body]
        upper = [mesh.triangles[mesh.area_vectors[:, 1] > -1e-9] for mesh in grounds]
        self._ground = np.vstack([np.empty((0, 3, 3)), *upper])
        self.strip = cache(self._strip)

        pulling = [
            each
            for each in loaded.components(opensim.PathActuator)
            if opensim.GeometryPath.safeDownCast(each.getPath())
        ]
        self._paths = [each.getGeometryPath() for each in pulling]
        rows = {name: row for row, name in enumerate(outline.state_names)}
        # A level is read from the state, or from the controls, which are counted after it.
        rows |= {c.path: len(outline.state_names) + row for row, c in enumerate(outline.controls)}
        paths = [each.getAbsolutePathString() for each in pulling]
        self._level_rows = [rows.get(f"{path}/activation", rows[path]) for path in paths]
        cables = getattr(environment.settings, "cables", None)
        self.full_level = cables.max_tension if cables else 1.0
        self.level_name = "Tension (N)" if cables else "Activation"

    def moments(self, batch: Batch, references: Array) -> list[Moment]:
        """`references` has the wanted values of the free coordinates, a row for each state."""
        outline, count = self._loaded.outline, batch.state.shape[1]
        ghosts = batch.state.astype(np.float64)
        ghosts[: references.shape[1]] = references.T
        plain = plain_batch(outline, batch.state)  # a change of parameters would be slow
        poses, ghost_poses = (
            self._opensim.poses(plain._replace(state=each)).T.reshape(count, -1, 3, 4)
            for each in (batch.state, ghosts)
        )
        loads = self.loading(batch)
        levels = np.vstack([batch.state, batch.controls])[self._level_rows].T / self.full_level
        moments = []
        for row, state in self._opensim.each(plain):
            self._loaded.model.realizePosition(state)
            lines = [_points(path, state) for path in self._paths]
            arrows = list(map(_arrow, loads.forces[row] / (outline.weight or 1), loads.points[row]))
            middle = self.view.middle + self.view.follows * poses[row, 1, :, 3]
            transforms = np.array([*poses[row], *ghost_poses[row], *arrows])
            moments.append(Moment(middle, transforms, lines, levels[row]))
        return moments

    def ground(self, first: Array, last: Array) -> list[Part]:
        """The strips that are in view while the picture's middle moves between two points."""
        low, high = sorted([first[0], last[0]])
        numbers = np.floor(np.array([low - self.view.reach, high + self.view.reach]) / STRIP)
        side = round(first[2] / STRIP) * STRIP
        strips = (self.strip(k, side) for k in range(int(numbers[0]) - 1, int(numbers[1]) + 2))
        return [each for each in strips if len(each.mesh.faces)]

    def _strip(self, number: int, side: float) -> Part:
        low = np.array([number * STRIP, -np.inf, side - STRIP_WIDTH / 2])
        high = np.array([low[0] + STRIP, np.inf, low[2] + STRIP_WIDTH])
        top = cut_out(self._ground, low, high)
        corners = np.vstack([top, *(skirt(top, z, _SKIRT) for z in (low[2], high[2]))]).reshape(
            -1, 3
        )
        return Part(0, Mesh(corners, np.arange(len(corners)).reshape(-1, 3)), GROUNDS[number % 2])


def _points(path: "opensim.GeometryPath", state: "opensim.State") -> Array:
    points = path.getCurrentPath(state)
    return np.array(
        [points.get(k).getLocationInGround(state).to_numpy() for k in range(points.getSize())]
    )


def _arrow(force: Array, point: Array) -> Array:
    size = min(float(np.linalg.norm(force)), _LONGEST_ARROW)
    width = min(8 * size, 1.0)  # so that it fades as the foot leaves the ground
    return np.column_stack([frame_along(force) * [width, width, ARROW_LENGTH * size], point])
