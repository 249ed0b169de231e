"""Thelen's, Millard's, and De Groote and Fregly's muscles."""

import math
from typing import Any

from osimrl.model.description import DeGrooteMuscle, MillardMuscle, ThelenMuscle
from osimrl.model.opensim_api import number
from osimrl.model.readers.basics import NoEquationsError, filled
from osimrl.model.readers.muscle_curves import CurveSampler
from osimrl.model.readers.paths import read_path


def read_thelen(muscle: Any) -> ThelenMuscle:
    return filled(ThelenMuscle, muscle, shortest_fiber=_steepest_fiber(muscle), **_common(muscle))


def read_millard(muscle: Any, sampler: CurveSampler) -> MillardMuscle:
    shortest = muscle.getMinimumFiberLength()
    return filled(
        MillardMuscle, muscle, shortest_fiber=shortest, **_common(muscle), **sampler.curves(muscle)
    )


def read_de_groote(muscle: Any) -> DeGrooteMuscle:
    implicit = muscle.get_tendon_compliance_dynamics_mode() == "implicit"
    if implicit and not muscle.get_ignore_tendon_compliance():
        raise NoEquationsError("an implicit tendon, which only Moco can solve")
    return filled(
        DeGrooteMuscle,
        muscle,
        shortest_fiber=0.0,
        ignore_passive_fiber_force=muscle.get_ignore_passive_fiber_force(),
        **_common(muscle),
    )


def _common(muscle: Any) -> dict[str, Any]:
    return {
        "path": muscle.getAbsolutePathString(),
        "route": read_path(muscle),
        "rigid_tendon": muscle.get_ignore_tendon_compliance(),
    }


def _steepest_fiber(muscle: Any) -> float:
    """The length at which the fibre reaches its largest pennation angle."""
    optimal, steepest = muscle.getOptimalFiberLength(), number(muscle, "maximum_pennation_angle")
    if steepest == 0:
        return float(0.01 * optimal)
    width = optimal * math.sin(muscle.getPennationAngleAtOptimalFiberLength())
    return float(width / math.sin(steepest))
