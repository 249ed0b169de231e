"""The whole model: its forces and its rates of change."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TypeAlias

from osimrl.compiler.trace import Scalar
from osimrl.model.description import Mechanics, Muscle
from osimrl.physics.contact import ContactLoad
from osimrl.physics.dynamics import Loads, accelerations
from osimrl.physics.foundation import Foundation
from osimrl.physics.gauges import measure
from osimrl.physics.muscles import ACTIVATION, FIBER_LENGTH, TENDON_FORCE, MuscleState
from osimrl.physics.skeleton import Measure, Skeleton, position_rates
from osimrl.physics.spatial import Vector, zeros
from osimrl.physics.spheres import SphereContact
from osimrl.physics.springs import add_limit, add_spring
from osimrl.physics.surfaces import MeshSurface

State: TypeAlias = dict[str, Scalar]  # by OpenSim's paths

# Stiff terms look this much past the middle of the step. At exactly 1 they would ring.
STIFF_LEAD = 1.3


class System:
    """The parts of a traced model that hold still during a call: its controls and parameters."""

    def __init__(
        self, mechanics: Mechanics, controls: Sequence[Scalar], parameters: Sequence[Scalar]
    ) -> None:
        self.mechanics, outline = mechanics, mechanics.outline
        self.controls = {c.path: each for c, each in zip(outline.controls, controls, strict=True)}
        self._factors = dict(zip(outline.parameters, parameters, strict=True))
        strength, drive = self.factors("max_isometric_force"), self.factors("optimal_force")
        self.strengths = {
            m.path: m.max_isometric_force * strength[m.path] for m in mechanics.muscles
        }
        self.strengths |= {m.path: m.optimal_force * drive[m.path] for m in mechanics.motors}
        surfaces: dict[tuple[int, float], MeshSurface] = {}
        grips = self.factors("friction")
        self.contact_models = [
            Foundation(pair, grips[pair.force], surfaces)
            if pair.probe.mesh
            else SphereContact(pair, grips[pair.force])
            for pair in mechanics.contacts
        ]

    def factors(self, kind: str) -> dict[str, Scalar]:
        return {each.path: factor for each, factor in self._factors.items() if each.kind == kind}

    def named(self, state: Sequence[Scalar]) -> State:
        return dict(zip(self.mechanics.outline.state_names, state, strict=True))


class Instant:
    """The model in one state."""

    def __init__(self, system: System, state: State) -> None:
        self.system, self.mechanics, self.state = system, system.mechanics, state
        self.outline = self.mechanics.outline
        free = [coordinate.path for coordinate in self.outline.coordinates]
        self.positions = {path: state[f"{path}/value"] for path in free}
        self.speeds = {path: state[f"{path}/speed"] for path in free}

    @cached_property
    def skeleton(self) -> Skeleton:
        return Skeleton(self.mechanics, self.positions, self.speeds, self.system.factors("mass"))

    @cached_property
    def contacts(self) -> list[ContactLoad]:
        return [model.load(self.skeleton) for model in self.system.contact_models]

    def rates(self, lead: Scalar) -> State:
        """The rate of each state `lead` seconds on, in this pose. At 0, OpenSim's derivatives."""
        loads, rates = self.loads(lead)
        speeds = dict(self.speeds)
        for path, acceleration in accelerations(self.skeleton, loads, STIFF_LEAD * lead).items():
            rates[f"{path}/speed"] = acceleration
            speeds[path] += lead * acceleration
        for path, rate in position_rates(self.mechanics, self.positions, speeds).items():
            rates[f"{path}/value"] = rate
        return {name: rates[name] for name in self.state}

    def loads(self, lead: Scalar) -> tuple[Loads, State]:
        """All forces but gravity, and the rates of the states that belong to those forces."""
        rates: State = dict.fromkeys(self.state, 0.0)
        loads, stiff_lead = self._contacts_and_limits(), STIFF_LEAD * lead
        for spring in self.mechanics.springs:
            power = add_spring(loads, self.skeleton, spring)
            rates |= {spring.lost_energy: power} if spring.lost_energy else {}
        for muscle in self.mechanics.muscles:
            route, now = self.muscle(muscle)
            tension, damping, own = now.action(lead, stiff_lead)
            rates |= _under(muscle.path, own)
            strength = self.system.strengths[muscle.path]
            loads.add(route, -(strength * tension), strength * damping)
        for motor in self.mechanics.motors:
            drive, name = self.system.controls[motor.path], f"{motor.path}/{ACTIVATION}"
            if (lag := motor.activation_time_constant) is not None:
                rates[name] = (drive - self.state[name]) / (lag + lead)
                drive = self.state[name] + lead * rates[name]
            loads.add(
                measure(self.skeleton, motor.gauge), drive * self.system.strengths[motor.path]
            )
        return loads, rates

    def muscle(self, muscle: Muscle) -> tuple[Measure, MuscleState]:
        names = {name: f"{muscle.path}/{name}" for name in (ACTIVATION, FIBER_LENGTH, TENDON_FORCE)}
        own = {name: self.state[path] for name, path in names.items() if path in self.state}
        path = measure(self.skeleton, muscle.route)
        return path, MuscleState(muscle, path, own, self.system.controls[muscle.path])

    def in_terms_of(self, names: list[str]) -> State:
        """The same state, with each tendon described by force or by fibre length as named."""
        known = dict(self.state)
        for muscle in self.mechanics.muscles:
            wanted = {f"{muscle.path}/{name}" for name in (FIBER_LENGTH, TENDON_FORCE)} & {*names}
            if wanted - known.keys():
                _, now = self.muscle(muscle)
                known |= _under(muscle.path, now.tendon_states(now.fiber_length()))
        return {name: known[name] for name in names}

    def equilibrated(self) -> State:
        """The same state, with every fibre at the length where it rests in this pose."""
        known = dict(self.state)
        for muscle in self.mechanics.muscles:
            if not muscle.rigid_tendon:
                _, now = self.muscle(muscle)
                known |= _under(muscle.path, now.tendon_states(now.resting_length()))
        return {name: known[name] for name in self.state}

    def tendon_forces(self) -> list[Scalar]:
        """N, for each of the outline's muscles. One that applies no force has 0."""
        tensions = {
            each.path: self.muscle(each)[1].action(0.0, 0.0).tension
            * self.system.strengths[each.path]
            for each in self.mechanics.muscles
        }
        return [tensions.get(muscle.path, 0.0) for muscle in self.outline.muscles]

    def fibers(self) -> list[list[Scalar]]:
        """Length, speed, active and whole force in SI units, for each of the outline's muscles."""
        found = {}
        for muscle in self.mechanics.muscles:
            length, speed, *forces = self.muscle(muscle)[1].fiber()
            found[muscle.path] = [
                length,
                speed,
                *(f * self.system.strengths[muscle.path] for f in forces),
            ]
        return [found.get(muscle.path, [0.0] * 4) for muscle in self.outline.muscles]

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

    def _contacts_and_limits(self) -> Loads:
        loads = Loads()
        for pair, contact in zip(self.mechanics.contacts, self.contacts, strict=True):
            probe, surface = (self.skeleton.locate(s.frame)[0] for s in (pair.probe, pair.surface))
            loads.wrenches[probe] += contact.wrench
            loads.link_damping[probe] += contact.damping
            loads.wrenches[surface] -= contact.to_surface_link.wrench_outward(contact.wrench)
            loads.link_damping[surface] += contact.to_surface_link.inertia_outward(contact.damping)
        for limit in self.mechanics.limits:
            add_limit(loads, self.skeleton, limit)
        return loads


def _under(path: str, values: Mapping[str, Scalar]) -> State:
    return {f"{path}/{name}": value for name, value in values.items()}
