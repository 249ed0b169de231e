"""Joint angles from markers, by OpenSim's scaling and inverse kinematics on our healthy model."""

from pathlib import Path
from typing import Any

import numpy as np

from osimrl.errors import InputError
from osimrl.files import bundled
from osimrl.model.opensim_api import cause, opensim, to_array
from osimrl.model.outline import Array
from osimrl.model.own_defaults import read_model
from osimrl.motion.markers import Markers, read_markers

MODEL = "gait1422.osim"
LARGEST_RMS_ERROR = 0.06  # m

# The bone of each right marker, its place there in metres, and its weight. These are our estimates.
# Hip markers often sit on a belt at any tilt, so the shoulders have more say in the trunk's lean.
_MARKERS = {
    "front_hip": ("pelvis", (0.02, 0.015, 0.128), 2.0),
    "back_hip": ("pelvis", (-0.155, 0.035, 0.055), 1.0),
    "knee": ("femur_r", (-0.005, -0.396, 0.055), 4.0),
    "ankle": ("tibia_r", (-0.005, -0.43, 0.05), 4.0),
    "heel": ("calcn_r", (-0.02, 0.025, 0.0), 4.0),
    "toe": ("calcn_r", (0.18, 0.025, 0.0), 4.0),
    "shoulder": ("torso", (0.0, 0.42, 0.17), 2.0),
}
# Bones, and the two markers whose distance scales them.
_MEASUREMENTS = [
    (["pelvis"], "front_hip_r", "front_hip_l"),
    (["torso"], "shoulder_r", "front_hip_r"),
    *(([f"femur_{s}"], f"front_hip_{s}", f"knee_{s}") for s in "rl"),
    *(([f"tibia_{s}"], f"knee_{s}", f"ankle_{s}") for s in "rl"),
    *(([f"{b}_{s}" for b in ("talus", "calcn", "toes")], f"heel_{s}", f"toe_{s}") for s in "rl"),
]
_FEWEST_MARKERS = 8
_STILL = 0.2  # m/s, of heel and toe together


def angles_from_markers(path: Path) -> tuple[Array, dict[str, Array]]:
    """The times, and each coordinate's values. Frames with too few markers are interpolated."""
    markers = read_markers(path)
    model = _scaled_model(markers)
    state, coordinates = model.initSystem(), list(model.getCoordinateSet())
    places = np.stack(list(markers.places.values()), axis=1)
    seen = np.isfinite(places).all(axis=2).sum(axis=1) >= _FEWEST_MARKERS
    if seen.mean() < 0.5:
        raise InputError(f"{path}: most of its frames have under {_FEWEST_MARKERS} of our markers")
    solver, poses, errors = _solver(model, markers, seen), [], []
    try:
        for number, time in enumerate(markers.time[seen].tolist()):
            state.setTime(time)
            (solver.track if number else solver.assemble)(state)
            poses.append([coordinate.getValue(state) for coordinate in coordinates])
            errors.append([solver.computeCurrentMarkerError(name) for name in markers.places])
    except RuntimeError as error:
        raise InputError(
            f"{path}: inverse kinematics fails at {time:g} s. {cause(error)}"
        ) from None
    if (error_rms := np.sqrt(np.nanmean(np.square(errors)))) > LARGEST_RMS_ERROR:
        worst = list(markers.places)[np.nanmean(errors, axis=0).argmax()]
        raise InputError(
            f"{path}: its markers lie {100 * error_rms:.0f} cm RMS from the scaled model's, and "
            f"{worst} furthest. Are some of them swapped or mislabelled?"
        )
    return markers.time, {
        coordinate.getName(): np.interp(markers.time, markers.time[seen], values)
        for coordinate, values in zip(coordinates, np.transpose(poses), strict=True)
        if not coordinate.getDefaultLocked()
    }


def _scaled_model(markers: Markers) -> Any:
    model = read_model(bundled("models") / MODEL)
    model.updForceSet().clearAndDestroy()
    model.updContactGeometrySet().clearAndDestroy()
    for name in markers.places:
        (bone, (x, y, z), _), right = _MARKERS[name[:-2]], name.endswith("r")
        body = model.getBodySet().get(bone.replace("_r", name[-2:]))
        if name.startswith("toe"):
            y += (x - _MARKERS["heel"][1][0]) * _foot_tilt(markers, name[-1])
        model.addMarker(opensim.Marker(name, body, opensim.Vec3(x, y, z if right else -z)))
    for side in "rl":
        model.updCoordinateSet().get(f"hip_rotation_{side}").setDefaultLocked(False)
    state, scales = model.initSystem(), opensim.ScaleSet()
    for bones, *pair in _MEASUREMENTS:
        if not set(pair) <= markers.places.keys():
            continue
        own = [to_array(model.getMarkerSet().get(name).getLocationInGround(state)) for name in pair]
        distances = np.linalg.norm(markers.places[pair[0]] - markers.places[pair[1]], axis=1)
        # Across a joint the distance is longest when that is straight, as it is in the model.
        crosses = bones[0].startswith(("femur", "torso"))
        factor = np.nanquantile(distances, 0.9 if crosses else 0.5) / np.linalg.norm(
            own[0] - own[1]
        )
        for bone in bones:
            scale = opensim.Scale()
            scale.setSegmentName(bone)
            scale.setScaleFactors(opensim.Vec3(float(factor)))
            scale.setApply(True)
            scales.cloneAndAppend(scale)
    model.scale(state, scales, True)
    return model


def _foot_tilt(markers: Markers, side: str) -> float:
    """The slope from heel to toe marker when the foot first stands still, which counts as flat."""
    heel, toe = markers.places[f"heel_{side}"], markers.places[f"toe_{side}"]
    speeds = sum(
        np.linalg.norm(np.gradient(each, markers.time, axis=0), axis=1) for each in (heel, toe)
    )
    along = (toe - heel)[speeds <= max(_STILL, np.nanquantile(speeds, 0.1))][:10]
    return float(np.median(along[:, 1] / np.hypot(along[:, 0], along[:, 2])))


def _solver(model: Any, markers: Markers, seen: Any) -> Any:
    table, weights = opensim.TimeSeriesTableVec3(), opensim.SetMarkerWeights()
    table.setColumnLabels(list(markers.places))
    for row in np.flatnonzero(seen).tolist():
        places = [opensim.Vec3(*each[row].tolist()) for each in markers.places.values()]
        table.appendRow(float(markers.time[row]), opensim.RowVectorVec3(places))
    for name in markers.places:
        weights.cloneAndAppend(opensim.MarkerWeight(name, _MARKERS[name[:-2]][2]))
    reference = opensim.MarkersReference(table, weights)
    return opensim.InverseKinematicsSolver(
        model, reference, opensim.SimTKArrayCoordinateReference()
    )
