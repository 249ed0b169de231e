"""Writes docs/reference/ from the bundled environments: python tools/make_reference_pages.py"""

import inspect
from collections import defaultdict
from itertools import groupby
from pathlib import Path

import tomli_w

from osimrl.adapters.joint import JointAgent
from osimrl.adapters.registry import gymnasium_id
from osimrl.studies.summaries import table
from osimrl.tasks.config import environment_names, load_environment
from osimrl.tasks.kinds import make_task
from osimrl.tasks.units import SIGNALS

FOLDER = Path(__file__).parent.parent / "docs" / "reference"
MANUALS = {"gait": "environments.md", "arm": "arm.md", "cable": "cable-robot.md"}


def page(name):
    settings = load_environment(name).settings
    quick = {"terrain.tracks": 1} if name == "amputee-course" else {}  # each takes a fit
    task = make_task(load_environment(name, None, quick), 1)
    joint, manual = JointAgent(task), MANUALS[settings.task]
    low, high = joint.action_space.low.min(), joint.action_space.high.max()
    lines = [
        f"# {name}",
        "",
        "<!-- Written by tools/make_reference_pages.py. -->",
        f"As `{gymnasium_id(name)}` it has {len(joint.observation_names)} observations, and "
        f"{len(joint.action_names)} actions from {low:g} to {high:g}. An episode has up to "
        f"{task.episode_steps} steps of {task.period:g} s. [{manual}](../{manual}) explains it.",
        "",
        *(f"- {' '.join(each.split())}" for each in described(task)),
    ]
    for agent in task.agents.values():
        lines += [
            "",
            f"## Agent `{agent.name}`",
            *observations(agent.interface),
            *actions(agent.interface),
        ]
    text = tomli_w.dumps(settings.model_dump(exclude_none=True))
    return "\n".join(
        [*lines, "", "## Settings, with their defaults", "", f"```toml\n{text}```", ""]
    )


def described(task):
    """The headed entries of the task's docstring."""
    text = inspect.getdoc(task).partition("\n\n")[2]
    for heading in ("Observations", "Reward", "Start", "Termination", "Truncation"):
        text = text.replace(f"{heading}:", f"\0{heading}:")
    return text.split("\0")


def observations(interface):
    rows = []
    for group, own in groupby(
        enumerate(interface.observations), lambda each: each[1].partition(".")[0]
    ):
        columns, names = zip(*own, strict=True)
        parts = ", ".join(name.partition(".")[2] for name in names)
        rows.append([f"{columns[0]} to {columns[-1]}", f"`{group}`", *SIGNALS[group], parts])
    return table(["Columns", "Observation", "Unit", "Meaning", "Parts, in order"], *rows)


def actions(interface):
    names = defaultdict(list)
    for name, low, high in zip(interface.actuators, interface.low, interface.high, strict=True):
        levels = interface.levels
        names[f"a level from 0 to {levels.count - 1}" if levels else f"{low:g} to {high:g}"].append(
            name
        )
    return table(
        ["Actions, in order", "Range"], *([", ".join(own), span] for span, own in names.items())
    )


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for each in environment_names():
        (FOLDER / f"{each}.md").write_text(page(each), encoding="utf-8")
