"""A standard trial of any model, and the choice of a time step by it.

In the trial, the model gets new random controls every 10 ms for 0.2 s.
"""

from functools import cache

import numpy as np

from osimrl.model.outline import Array, Outline
from osimrl.simulator.backend import Backend, plain_batch

PERIODS, PERIOD, COPIES = 20, 0.01, 16
USUAL_STEP = 1e-3  # s
_STEPS_PER_PERIOD = 5, 7, 10, 14, 20, 28, 40, 56, 80, 160, 320
# Halving a step of 1 ms may change the trial's angles by this much. A model that needs shorter
# steps pays for each halving in speed, so it is allowed more, up to a point.
_CHANGE_DEG, _MOST_CHANGE_DEG = 0.12, 0.27
_MOTOR_SHARE = 0.1  # motors are often far too strong for the segments that they drive
_DEGREES_PER_METRE = 200.0  # so that 1 mm weighs like 0.2 degrees
_FAR_OUT = 0.5  # rad or m beyond a coordinate's range, where the model means nothing any more
BURIED_LOAD = 5.0  # body weights


def random_controls(outline: Outline, count: int, seed: int = 0) -> Array:
    """(periods, count, controls). Muscles use all their range, and motors a tenth of theirs."""
    ranges = np.reshape([control.range for control in outline.controls], (-1, 2))
    shares = [1.0 if each in outline.muscles else _MOTOR_SHARE for each in outline.controls]
    low, high = np.clip(ranges, -1, 1).T * shares
    draws = np.random.default_rng(seed).uniform(low, high, (PERIODS, count, len(shares)))
    return np.asarray(np.clip(draws, *ranges.T))


def angle_scales(outline: Outline) -> Array:
    """Degrees per unit of each free coordinate."""
    return np.array(
        [np.degrees(1) if c.angular else _DEGREES_PER_METRE for c in outline.coordinates]
    )


def unburied(outline: Outline, backend: Backend) -> Array:
    """The default state, or if that lies deep in the ground, the nearest one that rests on it."""
    sliding = [k for k, each in enumerate(outline.coordinates) if not each.angular]
    if not (outline.contact_bodies and sliding):
        return outline.default_state
    moves = np.eye(len(outline.default_state))[sliding]
    states = outline.default_state + np.vstack([lift * moves for lift in np.arange(0, 1.5, 0.004)])
    loads = abs(backend.forces(plain_batch(outline, states.T))[1]).sum(axis=0)
    if loads[0] <= BURIED_LOAD * outline.weight:
        return outline.default_state
    return np.asarray(states[np.argmax(loads <= outline.weight)])


def choose_step(outline: Outline, backend: Backend, starts: Array, coarse: bool) -> float:
    """The longest step at which halving it hardly changes the trial from these states.

    `coarse` allows twice the step and the error. Otherwise the step is at most USUAL_STEP, since
    a short trial can miss an impact, or a spike in a wrapped path.
    """
    longest = USUAL_STEP * (2 if coarse else 1)
    controls, size = random_controls(outline, COPIES), len(outline.coordinates)
    low, high = outline.limits

    @cache
    def poses(steps: int) -> Array:
        state, history = np.resize(starts, (COPIES, len(outline.state_names))).T, []
        for each in controls:
            state = backend.advance(plain_batch(outline, state, each.T), PERIOD, PERIOD / steps)
            history.append(state[:size].T)
        return np.array(history, np.float64)

    changes = {}
    for steps in (each for each in _STEPS_PER_PERIOD if PERIOD / each <= longest):
        rough, fine = poses(steps), poses(2 * steps)
        strayed = ((fine < low - _FAR_OUT) | (fine > high + _FAR_OUT)).any(axis=2)
        counts = np.cumsum(strayed, axis=0) - strayed == 0  # until just after it has strayed
        with np.errstate(all="ignore"):
            squares = np.sum(((rough - fine) * angle_scales(outline)) ** 2, axis=2) / max(size, 1)
            by_copy = np.sqrt(np.mean(squares, axis=0, where=counts))
        # The median, since a copy that grazes an edge can go either way at any step.
        change = float(np.median(by_copy)) if np.isfinite(by_copy).all() else np.inf
        allowed = np.clip(
            _CHANGE_DEG * np.sqrt(USUAL_STEP * steps / PERIOD), _CHANGE_DEG, _MOST_CHANGE_DEG
        )
        if change < allowed * (2 if coarse else 1):
            return PERIOD / steps
        changes[steps] = change
    # No step settles a chaotic trial. Take the longest that does about as well as any.
    return PERIOD / next(n for n, change in changes.items() if change <= 2 * min(changes.values()))
