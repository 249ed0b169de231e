"""The bare simulator: beside its peers, on each terrain, on two threads, and as it scales."""

import tempfile
import tracemalloc
from functools import partial

import gymnasium
import numpy as np
import peers
from timing import SHARED, heading, in_turns, rate, seconds, show

import osimrl
from osimrl import Simulator, terrain
from osimrl.compiler.cache import kernel_of
from osimrl.compiler.flow import loop
from osimrl.compiler.trace import trace
from osimrl.compiler.uses import count_uses
from osimrl.files import bundled
from osimrl.model.describe import describe
from osimrl.model.loader import LoadedModel
from osimrl.physics.stepping import advanced
from osimrl.simulator.compiled import traced
from osimrl.simulator.trial import random_controls
from osimrl.tasks.config import load_environment
from osimrl.tasks.kinds import make_task

MODEL = bundled("models") / "gait1415+2.osim"
STEPS, PERIOD, STEP, BATCH, TRIALS = 40, 0.01, 1e-3, 1024, 16
# The pelvis's x and y, in metres.
STANDING = {"level": (0, 0.95), "ramp": (2, 1.235), "stairs": (0.7, 1.46), "uneven": (1, 0.97)}
PUBLIC = "arm26", "gait10dof18musc", "gait14dof22musc_20170320", "gait2392_thelen2003muscle"


def excitations(count):
    draws = np.random.default_rng(0).random((count, STEPS, 17)).swapaxes(0, 1)
    low, high = np.array([[0.02] * 15 + [-0.03] * 2, [0.3] * 15 + [0.03] * 2])
    return np.ascontiguousarray(low + draws * (high - low))


class Standing:
    """The amputee stands on the ground and gets 0.4 s of random excitation, in steps of 10 ms."""

    def __init__(self, ground, count, model=None, **options):
        mesh = None if model else getattr(terrain, ground)()
        self.simulator = Simulator(model or MODEL, count, terrain=mesh, **options)
        self.start, self.controls = STANDING[ground], excitations(count)
        self.size = [k for k, each in enumerate(self.simulator.outline.coordinates) if each.angular]

    def rate(self):
        simulator, poses = self.simulator, []
        simulator.state = simulator.outline.default_state
        simulator.state[:, 3:5] = self.start
        took = 0.0
        for each in self.controls:
            took += seconds(simulator.step, each, PERIOD)
            poses.append(simulator.state[:TRIALS, self.size])
        self.angles = np.array(poses)
        return STEPS * simulator.count / took

    def rate_with(self, threads):
        self.simulator.engine.threads = threads
        return self.rate()

    def errors(self, truth):
        squares = np.mean(np.degrees(self.angles - truth.angles) ** 2, axis=(0, 2))
        return f"{np.sqrt(squares.mean()):.3f}", f"{np.sqrt(squares.max()):.3f}"


def beside_peers():
    truth = Standing("level", TRIALS, backend="opensim", accuracy=1e-6)
    truth.rate()
    rivals = {
        "OpenSim, accuracy 1e-3": Standing("level", TRIALS, backend="opensim"),
        "osimrl, 1 ms": Standing("level", BATCH, max_step=STEP),
        "osimrl, 2 ms": Standing("level", BATCH, max_step=2 * STEP),
    }
    model, controls = peers.mujoco_model(MODEL, STEP), excitations(TRIALS).swapaxes(0, 1)

    def mujoco():
        took = sum(seconds(peers.play_mujoco, model, each, PERIOD) for each in controls)
        return STEPS * TRIALS / took

    quick = {name: each.rate for name, each in list(rivals.items())[1:]} | {"MuJoCo, 1 ms": mujoco}
    rounds = [
        {"OpenSim, accuracy 1e-3": rivals["OpenSim, accuracy 1e-3"].rate()} | in_turns(quick, 7)
        for _ in range(3)
    ]
    rates = {name: np.median([each[name] for each in rounds]) for name in rounds[0]}
    errors = {name: each.errors(truth) for name, each in rivals.items()}
    if peers.PROTOTYPE.is_dir():
        rates["Prototype, 1 ms"], error = peers.prototype_kernel()
        errors["Prototype, 1 ms"] = f"{error:.3f}", ""
    heading(
        "Simulator", "Steps a second", "Times OpenSim", "Times MuJoCo", "RMS (deg)", "Worst trial"
    )
    opensim, mujoco = rates["OpenSim, accuracy 1e-3"], rates["MuJoCo, 1 ms"]
    for name, each in sorted(rates.items(), key=lambda pair: pair[1]):
        ratios = f"{each / opensim:,.0f}", f"{each / mujoco:.3g}"
        show(name, f"{each:,.0f}", *ratios, *errors.get(name, ("another model", "")))


def walking(name):
    """Gives the rate for walkers that a shipped policy has spread over places and phases."""
    task, policy = make_task(load_environment(name), BATCH), osimrl.load_policy(name)
    task.reset(seed=0)
    for _ in range(60):
        task.reset(task.step(policy(task.observe())).terminated)
    step = partial(task.simulator.engine.advance, task.simulator.batch(), PERIOD, STEP)
    return partial(rate, step, BATCH, 0.1)


def terrains():
    with tempfile.TemporaryDirectory() as folder:
        stands = {
            (ground, model): Standing(ground, BATCH, model, max_step=STEP)
            for ground in STANDING
            for model in (None, osimrl.export(f"amputee-{ground}", f"{folder}/{ground}"))
        }
    measures = {key: each.rate for key, each in stands.items()}
    rates = in_turns(measures | {each: walking(f"amputee-{each}") for each in STANDING}, 11)
    heading("Share of the level rate", "Standing", "From an exported model", "Walking", "RMS (deg)")
    for ground, own, exported in zip(STANDING, list(stands)[::2], list(stands)[1::2], strict=True):
        truth = Standing(ground, TRIALS // 4, backend="opensim", accuracy=1e-6)
        truth.rate()
        stands[own].angles = stands[own].angles[:, : TRIALS // 4]
        shares = [rates[each] / rates["level", None] for each in (own, exported)]
        shares.append(rates[ground] / rates["level"])
        show(ground, *(f"{share:.2f}" for share in shares), stands[own].errors(truth)[0])


def threads():
    heading("Batch", "Two threads against one, with quartiles")
    for count in (256, 1024, 4096):
        stand = Standing("level", count, max_step=STEP)
        ratios = [stand.rate_with(threads=2) / stand.rate_with(threads=1) for _ in range(31)]
        show(
            f"{count:,}",
            "{:.2f} ({:.2f} to {:.2f})".format(*np.quantile(ratios, [0.5, 0.25, 0.75])),
        )


def peak_bytes(make, count):
    tracemalloc.start()
    envs = make(count)
    envs.reset(seed=0)
    for _ in range(3):
        envs.step(np.zeros(envs.action_space.shape, np.float32))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def scaling():
    heading("Batch", "Microseconds a step and simulation", "Peak KB of each further environment")
    make, counts = partial(gymnasium.make_vec, "osimrl/AmputeeUneven-v0"), 16 ** np.arange(5)
    peak_bytes(make, 1)  # imports and compiles
    base = peak_bytes(make, 1)
    for count in counts.tolist():
        stand = Standing("level", count, max_step=STEP)
        cost = 1e6 / in_turns({0: stand.rate}, 1 if count > 9999 else 5)[0]
        memory = f"{(peak_bytes(make, count) - base) / count / 1024:.1f}" if count > 9999 else ""
        show(f"{count:,}", f"{cost:.2f}", memory)
    heading("Model", "Muscles", "Microseconds a step", "For each muscle")
    for path in (file for name in PUBLIC for file in SHARED.glob(f"data/**/{name}.osim")):
        simulator = Simulator(path, BATCH, max_step=STEP)
        simulator.state = simulator.unburied_state()
        controls = random_controls(simulator.outline, BATCH)
        times = [seconds(simulator.step, each, PERIOD) for each in controls]
        cost, muscles = 1e6 * np.median(times) / BATCH, len(simulator.muscle_names)
        show(path.stem, muscles, f"{cost:.2f}", f"{cost / muscles:.3f}")


def arithmetic():
    """In the air no loop over springs runs, so the operations of a step can be counted."""
    mechanics = describe(LoadedModel(MODEL))
    graph = traced(mechanics, lambda *x: [advanced(*x, 10, STEP).values()], "float32")
    used, (steps,) = count_uses(graph), [v for v in graph.body.operations if v.op == "loop"]
    kinds = "add", "sub", "mul", "div", "sqrt"
    count = sum(v.op in kinds and v.id in used for v in steps.detail.body.operations)
    simulator = Simulator(MODEL, BATCH, max_step=STEP)
    simulator.state[:, 4] += 1
    step = partial(simulator.engine.advance, simulator.batch(), PERIOD, STEP)

    def chains(values):
        return [loop(1000, lambda _, now: [x * values[0] + values[1] for x in now], values[2:])]

    fused = partial(
        kernel_of(trace(chains, [14], "float32")), np.full((14, BATCH), 0.5, np.float32)
    )
    rates = in_turns(
        {
            "kernel": partial(rate, step, BATCH * count * 10),
            "peak": partial(rate, fused, BATCH * 24_000),
        },
        5,
    )
    heading("Operations a step, in the air", "GFLOP/s", "Peak of multiply-adds", "Share")
    figures = (f"{each / 1e9:.0f}" for each in rates.values())
    show(f"{count:,}", *figures, f"{rates['kernel'] / rates['peak']:.0%}")
