"""The net joint moments and the contact loads of any states, from the simulator's own physics."""

from typing import NamedTuple

import numpy as np

from osimrl.compiler.trace import Scalar
from osimrl.model.describe import describe
from osimrl.model.loader import LoadedModel
from osimrl.model.outline import GROUND, Array
from osimrl.physics.spatial import cross, zeros
from osimrl.physics.system import Instant, State, System
from osimrl.simulator.backend import Batch
from osimrl.simulator.compiled import model_kernel


class Loads(NamedTuple):
    """The first axis is that of the states. Vectors are in the ground's axes."""

    moments: Array  # on each free coordinate, of all but gravity and contact; N m or N
    forces: Array  # (bodies, 3), of the contact on each of `Loading.bodies`
    points: Array  # where they act: under the contact shapes, weighted by their loads
    torques: Array  # about those points


class Loading:
    def __init__(self, loaded: LoadedModel) -> None:
        mechanics = describe(loaded)
        self._kernel, pairs = model_kernel(mechanics, _loads, "float64"), mechanics.contacts
        ends = np.reshape(
            [[pair.probe.frame.body, pair.surface.frame.body] for pair in pairs], (-1, 2)
        )
        self.bodies = [str(path) for path in dict.fromkeys(ends.ravel()) if path != GROUND]
        # (bodies, pairs): 1 where the body is the pair's probe, and -1 where it takes the reaction.
        self._shares = (np.array(self.bodies, str)[:, None, None] == ends) @ [1.0, -1.0]
        self._radii = np.array([pair.probe.radius for pair in pairs])

    def __call__(self, batch: Batch) -> Loads:
        moments, contacts = self._kernel(*batch)
        by_pair = contacts.T.reshape(moments.shape[1], len(self._radii), 3, 3)
        pushes, turns, centres = np.moveaxis(by_pair, 2, 0)
        sizes = np.linalg.norm(pushes, axis=-1, keepdims=True) + 1e-9
        touches = centres - self._radii[:, None] * pushes / sizes
        points = abs(self._shares) @ (sizes * touches) / (abs(self._shares) @ sizes)
        forces = self._shares @ pushes
        return Loads(moments.T, forces, points, self._shares @ turns - np.cross(points, forces))


def _loads(system: System, state: State) -> list[list[Scalar]]:
    """For each contact pair: its force, its torque about the origin, and its probe's centre."""
    instant, contacts = Instant(system, state), []
    loads, _ = instant.loads(0.0)
    for pair, contact in zip(system.mechanics.contacts, instant.contacts, strict=True):
        link, mount = instant.skeleton.locate(pair.probe.frame)
        torque, force = (link.world.rotation @ contact.wrench[k : k + 3] for k in (0, 3))
        middle = pair.probe.mesh.centre if pair.probe.mesh else zeros(3)
        contacts += [*force, *(torque + cross(link.world.translation, force))]
        contacts += list((link.world @ mount).point_outward(middle))
    return [[loads.forces[each.path] for each in system.mechanics.outline.coordinates], contacts]
