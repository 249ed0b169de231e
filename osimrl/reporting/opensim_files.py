"""Writes a policy's episode as the files that OpenSim's GUI and its analyses read."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from lxml import etree
from lxml.builder import E

from osimrl.files import PathLike, new_folder
from osimrl.learning.evaluation import prepared_environment
from osimrl.model.loader import LoadedModel
from osimrl.model.opensim_api import opensim
from osimrl.model.outline import Array
from osimrl.motion.files import Motion
from osimrl.reporting.recording import Recording, record
from osimrl.simulator.backend import Batch
from osimrl.simulator.loading import Loading
from osimrl.simulator.reference import OpenSimBackend
from osimrl.simulator.simulator import Simulator
from osimrl.tasks.export import export

MOTION, STATES, CONTROLS, MOMENTS = "motion.mot", "states.sto", "controls.sto", "moments.sto"
FORCES, LOADS, SETUP = "external_loads.mot", "external_loads.xml", "inverse_dynamics.xml"
_SAMPLING = 1e-3  # s
# Accelerations from differences show both the error of a step at an impact and that of rounding.
_EXACT = {"episode.max_step": 2.5e-5, "episode.dtype": "float64"}


def export_episode(
    policy: PathLike,
    out: PathLike,
    env: PathLike | None = None,
    *,
    backend: str = "compiled",
    seed: int = 0,
    model: PathLike | None = None,
    changes: Mapping[str, Any] | None = None,
) -> Path:
    """Write the environment as `export` does, and one episode beside it. Returns the folder.

    The episode has no variation of parameters, so that it belongs to the model that is written.
    """
    if Path(out).exists():
        new_folder(out)  # so that one which is taken is refused before the work
    options: dict[str, Any] = {"backend": backend, "seed": seed, "model": model}
    recording = record(
        policy, env, changes={**_EXACT, **(changes or {}), "variation": {}}, **options
    )
    environment = recording.task.environment
    loaded = LoadedModel(environment.model, environment.mesh)
    time, batch = _finely(recording)
    loading, outline = Loading(loaded), loaded.outline
    usual = prepared_environment(policy, env, model, changes)
    loads, folder = loading(batch), export(usual, out).parent

    def save(name: str, names: list[str], rows: Array) -> None:
        Motion(time, dict(zip(names, rows, strict=True))).save(folder / name)

    states = OpenSimBackend(loaded, 1e-3).all_states(batch.state)
    save(STATES, list(states), np.array(list(states.values())))
    values = np.array([states[f"{path}/value"] for path in loaded.coordinates])
    save(MOTION, [each.name for each in loaded.coordinates.values()], values)
    save(CONTROLS, [each.path for each in outline.controls], batch.controls)
    names = [f"{c.name}_{'moment' if c.angular else 'force'}" for c in outline.coordinates]
    save(MOMENTS, names, loads.moments.T)
    bodies = [path.rpartition("/")[2] for path in loading.bodies]
    if bodies:
        names = [
            f"{body}_{part}{axis}" for body in bodies for part in _PARTS.values() for axis in "xyz"
        ]
        save(FORCES, names, np.stack(loads[1:], axis=2).reshape(len(time), -1).T)
        _write(folder / LOADS, _external_loads(bodies))
    forces = [each.getName() for each in loaded.components(opensim.Force)]
    _write(folder / SETUP, _inverse_dynamics(forces, time, bool(bodies)))
    return folder


_PARTS = {
    "force": "force_v",
    "point": "force_p",
    "torque": "torque_",
}  # as OpenSim's GUI names them


def _finely(recording: Recording) -> tuple[Array, Batch]:
    """The episode at a high rate, since analyses differentiate the motion twice.

    Each control step is simulated again from its own start, all of them as one batch.
    """
    task, steps = recording.task, recording.steps
    environment, count = task.environment, steps.state.shape[1]
    simulator = Simulator(
        environment.model,
        count,
        terrain=environment.mesh,
        max_step=task.simulator.max_step,
        dtype="float64",
    )
    parts = math.ceil(task.period / _SAMPLING - 1e-9)
    factors = steps.parameters.copy()
    factors[: len(simulator.muscle_names)] = 1  # the controls hold weakness and fatigue already
    simulator.state, simulator.parameters = steps.state.T, factors.T
    states = [simulator.state]
    states += [simulator.step(steps.controls.T, task.period / parts) for _ in range(parts - 1)]
    batch = Batch(
        np.stack(states, axis=1).reshape(count * parts, -1).T,
        np.repeat(steps.controls, parts, axis=1),
        np.repeat(factors, parts, axis=1),
    )
    return task.period / parts * np.arange(count * parts), batch


def _external_loads(bodies: list[str]) -> Any:
    forces = [
        E.ExternalForce(
            E.applied_to_body(body),
            E.force_expressed_in_body("ground"),
            E.point_expressed_in_body("ground"),
            *(E(f"{kind}_identifier", f"{body}_{part}") for kind, part in _PARTS.items()),
            name=f"{body}_load",
        )
        for body in bodies
    ]
    return E.ExternalLoads(E.objects(*forces), E.datafile(FORCES), name="contact")


def _inverse_dynamics(forces: list[str], time: Array, has_loads: bool) -> Any:
    """Every force of the model is left out, so that the result is the net moments."""
    return E.InverseDynamicsTool(
        E.results_directory("."),
        E.model_file("model.osim"),
        E.time_range(f"{time[0]} {time[-1]}"),
        E.forces_to_exclude(" ".join(forces)),
        E.external_loads_file(LOADS if has_loads else "Unassigned"),
        E.coordinates_file(MOTION),
        E.lowpass_cutoff_frequency_for_coordinates("-1"),
        E.output_gen_force_file("inverse_dynamics.sto"),
        name="episode",
    )


def _write(path: Path, content: Any) -> None:
    document = E.OpenSimDocument(content, Version="40000")
    path.write_bytes(
        etree.tostring(document, pretty_print=True, xml_declaration=True, encoding="UTF-8")
    )
