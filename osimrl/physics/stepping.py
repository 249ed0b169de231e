"""Steps a model in time, by a midpoint rule whose stiff terms are implicit."""

from osimrl.compiler.elementary import maximum, minimum, where
from osimrl.compiler.flow import loop, when
from osimrl.compiler.trace import Mask, Scalar
from osimrl.model.description import PointPath
from osimrl.physics.gauges import measure
from osimrl.physics.muscles import FIBER_LENGTH, TENDON_FORCE
from osimrl.physics.skeleton import position_rates
from osimrl.physics.system import Instant, State, System

# A path over several wrap objects can jump, and OpenSim's length then spikes for a fraction of a
# millisecond. A whole step would miss that blow or multiply it, so such a step is cut into parts.
_JUMP, _PARTS = 0.003, 16.0  # m, and a count


def advanced(system: System, state: State, steps: Scalar, step: Scalar) -> State:
    """Tendons are stepped by their fibres' lengths, which stay right as the pose changes."""
    names = [name.replace(f"/{TENDON_FORCE}", f"/{FIBER_LENGTH}") for name in state]
    start = Instant(system, state).in_terms_of(names)
    routes = [muscle.route for muscle in system.mechanics.muscles]
    if jumpy := [each for each in routes if isinstance(each, PointPath) and len(each.wraps) > 1]:
        end = _watched_steps(system, start, steps, step, jumpy)
    else:
        end = loop(
            steps,
            lambda _, now: _one_step(system, _like(start, now), step).values(),
            start.values(),
        )
    return Instant(system, _like(start, end)).in_terms_of(list(state))


def _watched_steps(
    system: System, start: State, steps: Scalar, step: Scalar, routes: list[PointPath]
) -> list[Scalar]:
    """Each lane keeps its own clock, so that one that is cutting a step holds no other back."""

    def plan(state: State, begun: Scalar, lengths: list[Scalar]) -> list[Scalar]:
        """Look one step ahead. Before the first, this only measures the paths as they are."""
        measuring = begun < 0.0
        ahead = Instant(system, _drifted(system, state, where(measuring, 0.0, step)))
        paths = [measure(ahead.skeleton, route) for route in routes]
        jumps: Mask = False
        for path, before in zip(paths, lengths, strict=True):
            jumps |= abs(path.value - before - step * path.rate) > _JUMP
        parts = where(jumps, _PARTS, 1.0)
        return [begun + 1, where(measuring, 0.0, parts), step / parts, *(p.value for p in paths)]

    def go_on(values: list[Scalar], clock: list[Scalar]) -> list[Scalar]:
        state = _like(start, values)
        begun, parts_left, part, *lengths = when(
            clock[1] < 0.5, lambda: plan(state, clock[0], clock[3:]), clock
        )
        values = when(parts_left > 0.5, lambda: _one_step(system, state, part).values(), values)
        return [*values, begun, maximum(parts_left - 1, 0.0), part, *lengths]

    def turn(_: Scalar, carried: list[Scalar]) -> list[Scalar]:
        values, clock = carried[: len(start)], carried[len(start) :]
        return when((clock[0] < steps) | (clock[1] > 0.5), lambda: go_on(values, clock), carried)

    first = [*start.values(), -1.0, 0.0, step, *[0.0] * len(routes)]
    return loop(steps * _PARTS + 1, turn, first)[: len(start)]


def _like(state: State, values: list[Scalar]) -> State:
    return dict(zip(state, values, strict=True))


def _one_step(system: System, before: State, step: Scalar) -> State:
    """From one evaluation of the forces, at half time."""
    rates = Instant(system, _drifted(system, before, 0.5 * step)).rates(0.5 * step)
    after = {name: value + step * rates[name] for name, value in before.items()}
    for muscle in system.mechanics.muscles:
        if (name := f"{muscle.path}/{FIBER_LENGTH}") in after:
            after[name] = maximum(after[name], minimum(before[name], muscle.shortest_fiber))
    return after


def _drifted(system: System, state: State, time: Scalar) -> State:
    """With the pose that the present speeds would lead to."""
    now = Instant(system, state)
    drift = position_rates(system.mechanics, now.positions, now.speeds)
    return state | {f"{path}/value": now.positions[path] + time * drift[path] for path in drift}
