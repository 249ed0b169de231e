"""Everything that an agent of a gait task could observe, by name."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from osimrl.model.outline import Parameter
from osimrl.simulator.simulator import Simulator

Rows = NDArray[Any]  # one column per simulation

# Body weights. A stubbed toe gives spikes a hundred times this, which would swamp input statistics.
FORCE_SENSOR_RANGE = 2.0


class Sensed(NamedTuple):
    signals: Rows
    activation: NDArray[Any]  # the mean over the muscles
    foot_loads: Rows  # upward, in body weights and not saturated: right, then left


class Signals:
    """Computes all signals as the rows of one array. Agents pick theirs by name."""

    def __init__(self, simulator: Simulator) -> None:
        self._simulator, outline = simulator, simulator.outline
        row_of = {name: row for row, name in enumerate(outline.state_names)}
        coordinates = [each.name for each in outline.coordinates]
        self._size = len(coordinates)
        self._angles = [row for row, each in enumerate(outline.coordinates) if each.angular]

        lagging = [c for c in outline.controls if f"{c.path}/activation" in row_of]
        self._activations = [row_of[f"{c.path}/activation"] for c in lagging]
        # A muscle without activation dynamics is as active as its control.
        self._muscle_states = [
            row_of[f"{m.path}/activation"] for m in outline.muscles if m in lagging
        ]
        self._muscle_controls = [
            outline.controls.index(m) for m in outline.muscles if m not in lagging
        ]
        elastic = [m for m in outline.muscles if f"{m.path}/fiber_length" in row_of]
        self._fibers = [row_of[f"{m.path}/fiber_length"] for m in elastic]
        self._optimal_lengths = _column(m.optimal_fiber_length for m in elastic)
        self._strengths = _column(m.optimal_force for m in outline.muscles)
        on_left = np.array([position[2] < 0 for position in outline.contact_bodies.values()])
        self._feet = np.array([~on_left, on_left], np.float32) / outline.weight

        motors = [c for c in lagging if c.coordinate in coordinates]
        self._motor_controls = [outline.controls.index(motor) for motor in motors]
        self._motor_activations = [row_of[f"{motor.path}/activation"] for motor in motors]
        self._motor_speeds = [self._size + coordinates.index(str(m.coordinate)) for m in motors]
        self._motor_factors = [
            outline.parameters.index(Parameter("optimal_force", m.path)) for m in motors
        ]
        self._motor_strengths = _column(motor.optimal_force for motor in motors)

        groups = {
            "angle": [coordinates[row] for row in self._angles],
            "speed": coordinates,
            "activation": [control.name for control in lagging],
            "fiber_length": [muscle.name for muscle in elastic],
            "tendon_force": simulator.muscle_names,
            "ground_force": [f"{side}.{axis}" for side in ("right", "left") for axis in "xyz"],
            **{kind: [motor.name for motor in motors] for kind in ("torque", "power", "control")},
            "position_error": coordinates,
            "speed_error": coordinates,
            "clock": ["sin", "cos"],
            "capacity": simulator.muscle_names if simulator.fatigue else [],
        }
        self.names = [f"{group}.{name}" for group, names in groups.items() for name in names]

    def __call__(
        self,
        which: NDArray[Any] | slice,
        state: Rows,
        controls: Rows,
        factors: Rows | None,
        errors: Rows,
        phases: Rows,
    ) -> Sensed:
        """`errors` are the coordinates' values and speeds, less the reference's."""
        given = controls.T if self._muscle_controls else None
        tendons, contacts = self._simulator.forces(
            state.T, given, None if factors is None else factors.T
        )
        ground = np.einsum("fb,nba->fan", self._feet, contacts).reshape(6, -1)
        torques = state[self._motor_activations] * self._motor_strengths
        if factors is not None:
            torques = torques * factors[self._motor_factors]
        turn = (2 * np.pi * (phases % 1)).astype(np.float32)
        rows = [
            state[self._angles],
            state[self._size : 2 * self._size],
            state[self._activations],
            state[self._fibers] / self._optimal_lengths,
            tendons.T / self._strengths,
            ground.clip(-FORCE_SENSOR_RANGE, FORCE_SENSOR_RANGE),
            torques,
            torques * state[self._motor_speeds],
            controls[self._motor_controls],
            errors,
            [np.sin(turn), np.cos(turn)],
        ]
        if self._simulator.fatigue:
            rows.append(self._simulator.capacity[which].T)
        active = state[self._muscle_states].sum(axis=0) + controls[self._muscle_controls].sum(
            axis=0
        )
        activation = active / max(len(self._strengths), 1)
        return Sensed(np.concatenate(rows, dtype=np.float32), activation, ground[[1, 4]])


def _column(values: Iterable[float | None]) -> NDArray[np.float32]:
    return np.array(list(values), np.float32)[:, None]
