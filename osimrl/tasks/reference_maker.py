"""osimrl reference: from a recording to a gait cycle for an environment, with a picture of it."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from osimrl.errors import InputError
from osimrl.files import PathLike
from osimrl.motion.cycle import Cycle
from osimrl.motion.files import read_motion
from osimrl.motion.profile import Profile
from osimrl.motion.strides import Strides, mean_stride
from osimrl.simulator.simulator import Simulator
from osimrl.simulator.trial import USUAL_STEP
from osimrl.tasks.config import Environment, load_environment
from osimrl.tasks.environment_file import GaitFile
from osimrl.tasks.grounds import Course, OwnMesh, Uneven
from osimrl.tasks.motions import Motions
from osimrl.tasks.walker import Walker

_MOST_DRAWN = 50  # strides; more would only blacken the picture, and slowly
_COLOURS = "#0072B2", "#D55E00"  # right and left


@dataclass(frozen=True)
class Reference:
    path: Path
    picture: Path
    strides: list[tuple[float, float]]  # the seconds of the recording that each one spans
    passed_over: dict[str, int]
    duration: float  # s
    speed: float  # m/s
    change_deg: float  # RMS over the angles, from the recording's mean to the fitted cycle

    def __str__(self) -> str:
        spans = ", ".join(f"{start:.2f}-{end:.2f} s" for start, end in self.strides)
        others = ", ".join(f"{count} {why}" for why, count in self.passed_over.items())
        return (
            f"Strides used:  {spans}\nPassed over:   {others or 'none'}\n"
            f"Cycle:         {self.duration:.2f} s, {self.speed:.2f} m/s, "
            f"{self.change_deg:.1f} deg RMS from the recording\n"
            f"Wrote {self.path} and {self.picture}"
        )


def make_reference(
    recording: PathLike,
    env: PathLike,
    out: PathLike,
    *,
    model: PathLike | None = None,
    start: float = -math.inf,
    end: float = math.inf,
    duration: float | None = None,
    degrees: bool | None = None,
) -> Reference:
    """Write one stride to `out`, fitted to the environment's model and ground, and a PNG beside it.

    Args:
        recording: joint angles (.mot, .sto, CSV) or markers (.trc, .c3d).
        start, end: the seconds of the recording in which to look for strides.
        duration: the seconds that the stride should take, if not those recorded.
        degrees: the unit of the recording's angles, if it does not say.
    """
    path, picture = Path(out), Path(out).with_suffix(".png")
    if path.suffix.lower() != ".mot":
        raise InputError(f"{path}: a reference is a .mot file")
    if taken := [str(each) for each in (path, picture) if each.exists()]:
        raise InputError(f"{' and '.join(taken)} would be overwritten. Choose another name.")
    if duration is not None and not 0.3 <= duration <= 10:
        raise InputError(f"duration must be from 0.3 to 10 s, not {duration}")
    environment = load_environment(env, model)
    if isinstance(environment.of_kind(GaitFile).terrain, Course | OwnMesh):
        raise InputError(f"{env} mixes gaits. Make each one for level ground, a ramp or stairs.")
    motion = read_motion(recording, degrees).between(start, end)
    if len(motion.time) < 2:
        raise InputError(f"{recording}: has no frames between {start:g} and {end:g} s")
    simulator = Simulator(environment.model, terrain=environment.mesh, max_step=USUAL_STEP)
    walker = Walker(simulator.outline, environment.model)
    motions = Motions(environment, simulator, walker)
    found = mean_stride(motion, motions.landmarks, motions.slope, Path(recording), duration)
    fitted = motions.fitted(found.cycle, Path(recording))

    path.parent.mkdir(parents=True, exist_ok=True)
    fitted.motion(simulator.outline.coordinates).save(path, "One stride, made by osimrl reference.")
    _plot(found, fitted, motions, walker, environment).savefig(picture, dpi=120)
    change = np.degrees(np.sqrt(np.mean((fitted.poses - found.cycle.poses)[:, walker.angles] ** 2)))
    speed = fitted.stride[walker.forward] / fitted.duration
    return Reference(path, picture, found.used, found.passed_over, fitted.duration, speed, change)


def _plot(
    found: Strides, fitted: Cycle, motions: Motions, walker: Walker, environment: Environment
) -> Figure:
    figure = Figure(figsize=(12, 7.5), layout="constrained")
    axes = figure.subplot_mosaic([[*walker.legs], ["feet"] * len(walker.legs)])
    for joint, rows in walker.legs.items():
        for row in rows:
            name = walker.names[row]
            colour = _COLOURS[name.endswith("_l")]
            recorded = np.degrees(found.poses[:: -(-len(found.poses) // _MOST_DRAWN), :, row].T)
            axes[joint].plot(100 * fitted.phases, recorded, color=colour, alpha=0.3, linewidth=0.8)
            axes[joint].plot(
                100 * fitted.phases,
                np.degrees(fitted.poses[:, row]),
                color=colour,
                linewidth=2,
                label=name,
            )
        axes[joint].set(xlabel="Gait cycle (%)", ylabel="Angle (deg)")
        axes[joint].legend()
    figure.suptitle("Recorded strides (thin) and the fitted reference (thick)")

    landmarks, side_view = motions.landmarks, axes["feet"]
    shapes = landmarks(fitted.at(np.linspace(0, 1.5, 31))[0])[1]
    for colour, foot in zip(_COLOURS, landmarks.feet, strict=True):
        for shape in foot:
            for x, y, _ in shapes[:, shape]:
                side_view.add_patch(
                    Circle((x, y), landmarks.radii[shape], color=colour, alpha=0.12)
                )
    x = np.linspace(shapes[..., 0].min() - 0.2, shapes[..., 0].max() + 0.2, 1000)
    mesh = None if isinstance(environment.of_kind(GaitFile).terrain, Uneven) else environment.mesh
    ground = Profile.of(mesh).height(x) if mesh else 0 * x
    side_view.plot(x, ground, color="black")
    side_view.set(aspect="equal", xlabel="Forwards (m)", ylabel="Height (m)", title="The feet")
    return figure
