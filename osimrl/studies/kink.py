"""The Kink benchmark: how near does each transition model come to a Gaussian process?

The process is fitted to the true transitions, while the models see only noisy observations. The
function and the noise levels are those of Ialongo and others (2019).
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np
import torch
from torch.distributions import Normal, kl_divergence

from osimrl.extras import optional
from osimrl.files import PathLike
from osimrl.learning.gssm import Gssm
from osimrl.learning.loop import Status
from osimrl.learning.networks import one_thread
from osimrl.model.outline import Array
from osimrl.pictures import BLACK, BLUE, RED, panels, save
from osimrl.studies.batches import compute_all
from osimrl.studies.folders import open_study, write_result
from osimrl.studies.summaries import spread, table
from osimrl.tasks.agents_file import FilterSettings

TRANSITIONS: tuple[Literal["gated", "ensemble"], ...] = "gated", "ensemble"
PROCESS_NOISE, SENSOR_NOISE = 0.05, 0.008**0.5  # standard deviations
SEQUENCES, LENGTH = 30, 20
POINTS = np.linspace(-4.5, 2.5, 141)  # the states stay between about -3.2 and 1.1
_LEARNING_RATE = 0.01


def kink(states: Array) -> Array:
    return 0.8 + (states + 0.2) * (1 - 5 / (1 + np.exp(-2 * states)))


def run_study(
    out: PathLike,
    *,
    seeds: int = 10,
    samples: int = 600,
    cores: int | None = None,
    ray: str | None = None,
) -> dict[str, Any]:
    """`samples` is the number of updates, each from all the sequences."""
    optional("sklearn", "scikit-learn")
    folder = open_study(out, "kink", seeds, samples, cores)
    jobs = {f"seed {seed}": partial(one_run, seed, samples) for seed in range(seeds)}
    runs = compute_all(jobs, len(TRANSITIONS) * samples, cores, ray, "kink")

    figure, grid = panels(1, len(TRANSITIONS), sharey=True)
    for axes, name in zip(grid[0], TRANSITIONS, strict=True):
        for label, colour in (("Gaussian process", BLUE), (name, RED)):
            mean, deviation = runs[0]["predictions"][label]
            axes.plot(POINTS, mean, color=colour, label=label)
            axes.fill_between(POINTS, *(mean + [[-2], [2]] * deviation), color=colour, alpha=0.2)
        axes.plot(POINTS, kink(POINTS), ":", color=BLACK, label="truth")
        axes.set(xlabel="State", title="Mean and two deviations, first run", ylim=(-8, 3))
        axes.legend(loc="lower center")
    grid[0, 0].set_ylabel("Next state")
    save(figure, folder / "kink" / "transitions.png")
    divergences = {
        name: {key: [run[name][key] for run in runs] for key in runs[0][name]}
        for name in TRANSITIONS
    }
    return write_result(folder, {"seeds": seeds, "updates": samples, "divergences": divergences})


def one_run(
    seed: int, updates: int, on_progress: Callable[[Status], None] = lambda _: None
) -> dict[str, Any]:
    random = np.random.default_rng(seed)
    states = np.empty((LENGTH, SEQUENCES))
    states[0] = random.uniform(-3, 1, SEQUENCES)
    for step in range(1, LENGTH):
        states[step] = random.normal(kink(states[step - 1]), PROCESS_NOISE)
    observations = torch.tensor(random.normal(states, SENSOR_NOISE), dtype=torch.float32)[..., None]
    predictions = {"Gaussian process": _process(states)}
    for number, name in enumerate(TRANSITIONS, 1):
        predictions[name] = _learned(name, observations, seed, updates)
        on_progress(Status(number * updates, len(TRANSITIONS) * updates, 0.0, 0.0))

    process, *models = (Normal(*torch.tensor(each)) for each in predictions.values())
    inside = torch.tensor((states.min() < POINTS) & (states.max() > POINTS))
    result: dict[str, Any] = {"predictions": predictions}
    for name, model in zip(TRANSITIONS, models, strict=True):
        ways = {"model": kl_divergence(model, process), "process": kl_divergence(process, model)}
        result[name] = {
            f"{first}_first_{place}": float(values[where].mean())
            for first, values in ways.items()
            for place, where in (("within", inside), ("beyond", ~inside))
        }
    return result


def describe_study(result: dict[str, Any]) -> str:
    ways = "KL(model, process)", "KL(process, model)"
    header = ["Transitions", *(f"{way} {place}" for way in ways for place in ("within", "beyond"))]
    rows = [[name, *map(spread, each.values())] for name, each in result["divergences"].items()]
    title = (
        "Mean KL divergence in nats, within the range of the data and beyond it, with the standard "
        f"deviation over {result['seeds']} runs."
    )
    return "\n".join([title, *table(header, *rows)])


def _process(states: Array) -> Array:
    """The mean and standard deviation of the next state at each point."""
    library = optional("sklearn.gaussian_process", "scikit-learn")
    kernel = library.kernels.ConstantKernel() * library.kernels.RBF() + library.kernels.WhiteKernel(
        0.01
    )
    with warnings.catch_warnings(action="ignore"):  # of a search that ends near enough
        fitted = library.GaussianProcessRegressor(kernel).fit(
            states[:-1].reshape(-1, 1), states[1:].ravel()
        )
    return np.array(fitted.predict(POINTS[:, None], return_std=True))


def _learned(
    name: Literal["gated", "ensemble"], observations: torch.Tensor, seed: int, updates: int
) -> Array:
    with one_thread(), torch.random.fork_rng([]):
        torch.manual_seed(seed)
        model = Gssm(1, 0, FilterSettings(size=1, hidden=32, transition=name), SENSOR_NOISE)
        optimiser = torch.optim.Adam(model.parameters(), _LEARNING_RATE, fused=True)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, updates)
        for _ in range(updates):
            model.descend(
                optimiser, observations, observations[..., :0], torch.ones(LENGTH, SEQUENCES)
            )
            schedule.step()
        points = torch.tensor(POINTS, dtype=torch.float32)[:, None]
        predicted = model.transition(points, points[:, :0])
    return torch.cat([predicted.mean, predicted.stddev], dim=1).detach().double().numpy().T
