"""The whole model: its forces, its rates of change, and one step in time."""

from collections.abc import Sequence
from functools import cached_property, partial

from osimrl.compiler.elementary import maximum, minimum
from osimrl.compiler.trace import Scalar
from osimrl.model.description import Mechanics, MillardMuscle, ThelenMuscle
from osimrl.physics.contact import ContactLoad
from osimrl.physics.dynamics import Loads, accelerations
from osimrl.physics.fibers import Fiber, activation_rate, resting_fiber_length, shortest_fiber
from osimrl.physics.foundation import Foundation
from osimrl.physics.hunt_crossley import HuntCrossley
from osimrl.physics.limits import limit_force
from osimrl.physics.millard import Millard
from osimrl.physics.paths import PathGeometry, path_geometry
from osimrl.physics.skeleton import Skeleton
from osimrl.physics.spatial import Vector, zeros
from osimrl.physics.surfaces import MeshSurface
from osimrl.physics.thelen import Thelen

# Stiff terms look this much past the middle of the step. At exactly 1 they would ring.
STIFF_LEAD = 1.3


class System:
    """The parts of a traced model that do not depend on its state."""

    def __init__(self, mechanics: Mechanics) -> None:
        self.mechanics = mechanics

    @cached_property
    def contact_models(self) -> list[Foundation | HuntCrossley]:
        surfaces: dict[tuple[int, float], MeshSurface] = {}
        pairs = self.mechanics.contacts
        return [
            Foundation(pair, surfaces) if pair.probe.mesh else HuntCrossley(pair) for pair in pairs
        ]

    def advanced(
        self, state: Sequence[Scalar], controls: Sequence[Scalar], step: Scalar
    ) -> list[Scalar]:
        """The state `step` seconds later, from one evaluation of the forces, at half time."""
        outline, half = self.mechanics.outline, 0.5 * step
        size = len(outline.coordinates)
        pose = [
            value + half * speed for value, speed in zip(state[:size], state[size:], strict=False)
        ]
        rates = Instant(self, [*pose, *state[size:]]).rates(controls, half)
        before = dict(zip(outline.state_names, state, strict=True))
        after = {name: value + step * rates[name] for name, value in before.items()}
        for muscle in self.mechanics.muscles:
            name = f"{muscle.path}/fiber_length"
            after[name] = maximum(after[name], minimum(before[name], shortest_fiber(muscle)))
        return list(after.values())


class Instant:
    """The model in one state, given in the order of its outline's state names."""

    def __init__(self, system: System, state: Sequence[Scalar]) -> None:
        self.system, self.mechanics = system, system.mechanics
        self.outline = self.mechanics.outline
        self.state = dict(zip(self.outline.state_names, state, strict=True))
        free = [coordinate.path for coordinate in self.outline.coordinates]
        self.speeds = {path: self.state[f"{path}/speed"] for path in free}
        positions = {path: self.state[f"{path}/value"] for path in free}
        self.skeleton = Skeleton(self.mechanics, positions, self.speeds)

    @cached_property
    def contacts(self) -> list[ContactLoad]:
        return [model.load(self.skeleton) for model in self.system.contact_models]

    @cached_property
    def paths(self) -> dict[str, PathGeometry]:
        muscles = self.mechanics.muscles
        return {muscle.path: path_geometry(self.skeleton, muscle.points) for muscle in muscles}

    def rates(self, controls: Sequence[Scalar], lead: Scalar) -> dict[str, Scalar]:
        """The rate of each state `lead` seconds on, in this pose. At 0, OpenSim's derivatives."""
        commands = {c.path: value for c, value in zip(self.outline.controls, controls, strict=True)}
        rates: dict[str, Scalar] = dict.fromkeys(self.state, 0.0)
        loads, stiff_lead = self._passive_loads(), STIFF_LEAD * lead
        for muscle in self.mechanics.muscles:
            name = f"{muscle.path}/activation"
            rates[name] = activation_rate(muscle, self.state[name], commands[muscle.path], lead)
            forces = self._fiber(
                muscle, self.state[f"{muscle.path}/fiber_length"], lead * rates[name]
            )
            rates[f"{muscle.path}/fiber_length"] = speed = forces.fiber_speed(stiff_lead)
            for coordinate, arm in self.paths[muscle.path].moment_arms.items():
                loads.forces[coordinate] += arm * forces.tension(stiff_lead * speed)
        for motor in self.mechanics.motors:
            drive, name = commands[motor.path], f"{motor.path}/activation"
            if (lag := motor.activation_time_constant) is not None:
                rates[name] = (drive - self.state[name]) / (lag + lead)
                drive = self.state[name] + lead * rates[name]
            loads.forces[motor.coordinate] += drive * motor.optimal_force
        for path, acceleration in accelerations(self.skeleton, loads, stiff_lead).items():
            rates[f"{path}/speed"] = acceleration
            rates[f"{path}/value"] = self.speeds[path] + lead * acceleration
        return rates

    def equilibrated(self) -> list[Scalar]:
        """The same state, with every fibre at the length where it rests in this pose."""
        state = dict(self.state)
        for muscle in self.mechanics.muscles:
            state[f"{muscle.path}/fiber_length"] = resting_fiber_length(
                muscle, self.paths[muscle.path].length, partial(self._fiber, muscle)
            )
        return list(state.values())

    def tendon_forces(self) -> list[Scalar]:
        """N, for each of the outline's muscles. One that applies no force has 0."""
        tensions = {
            muscle.path: self._fiber(muscle, self.state[f"{muscle.path}/fiber_length"]).tension()
            for muscle in self.mechanics.muscles
        }
        return [tensions.get(muscle.path, 0.0) for muscle in self.outline.muscles]

    def contact_forces(self) -> list[Vector]:
        """N in ground axes, on each of the outline's contact bodies."""
        forces = {name: zeros(3) for name in self.outline.contact_bodies}
        for pair, contact in zip(self.mechanics.contacts, self.contacts, strict=True):
            link, _ = self.skeleton.locate(pair.probe.frame)
            force = link.world.rotation @ contact.wrench[3:]
            for shape, share in ((pair.probe, force), (pair.surface, -force)):
                if (name := shape.frame.body.rpartition("/")[2]) in forces:
                    forces[name] = forces[name] + share
        return list(forces.values())

    def _fiber(
        self,
        muscle: ThelenMuscle | MillardMuscle,
        fiber_length: Scalar,
        activation_change: Scalar = 0.0,
    ) -> Fiber:
        activation = self.state[f"{muscle.path}/activation"] + activation_change
        now = self.paths[muscle.path].length, activation, fiber_length
        return Thelen(muscle, *now) if isinstance(muscle, ThelenMuscle) else Millard(muscle, *now)

    def _passive_loads(self) -> Loads:
        loads = Loads()
        for pair, contact in zip(self.mechanics.contacts, self.contacts, strict=True):
            probe, surface = (self.skeleton.locate(s.frame)[0] for s in (pair.probe, pair.surface))
            loads.wrenches[probe] += contact.wrench
            loads.link_damping[probe] += contact.damping
            loads.wrenches[surface] -= contact.to_surface_link.wrench_outward(contact.wrench)
            loads.link_damping[surface] += contact.to_surface_link.inertia_outward(contact.damping)
        for limit in self.mechanics.limits:
            if (path := limit.coordinate) in self.speeds:
                force, damping = limit_force(
                    limit, self.skeleton.positions[path], self.speeds[path]
                )
                loads.forces[path] += force
                loads.damping[path] += damping
        return loads
