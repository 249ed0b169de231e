"""What commands and examples show in a terminal: progress, results and errors."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)

from osimrl.errors import InputError, SimulationError

if TYPE_CHECKING:
    from osimrl.learning.training import Status

_LOG_INTERVAL = 20.0  # s between lines, where the output is a file and bars cannot be redrawn


class Bars:
    """Named progress bars with the time left, on standard error."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._tasks: dict[str, TaskID] = {}
        self._logged = -_LOG_INTERVAL

    def show(self, name: str, done: int, total: int, note: str = "") -> None:
        if name not in self._tasks:
            self._tasks[name] = self._progress.add_task(name, completed=done, note=note)
        self._progress.update(self._tasks[name], completed=done, total=total, note=note)
        if (
            not self._progress.console.is_terminal
            and time.monotonic() > self._logged + _LOG_INTERVAL
        ):
            self._logged = time.monotonic()
            self._progress.console.print(self._progress.get_renderable())

    def show_training(self, name: str, status: "Status") -> None:
        scores = f"return {status.mean_return:3.0f}  success {status.success_rate:4.0%}"
        note = f"{status.samples / 1e6:4.1f}M  {scores}"
        self.show(name, status.samples, status.budget, note)


@contextmanager
def progress_bars() -> Iterator[Bars]:
    name, note = (
        TextColumn(field, markup=False) for field in ("{task.description}", "{task.fields[note]}")
    )
    columns = name, BarColumn(20), TaskProgressColumn(), TimeRemainingColumn(), "left", note
    progress = Progress(*columns, console=Console(stderr=True))
    with progress:
        yield Bars(progress)


def run_politely(command: Callable[[], Any]) -> None:
    """Run a command. An error that is the user's to fix ends it with a message, not a traceback."""
    try:
        command()
    except (InputError, SimulationError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)


def describe_comparison(result: dict[str, Any]) -> str:
    """The text for what `compare` or `transfer` returns."""

    def both(values: dict[str, float | None], form: Callable[[float], str]) -> str:
        return ", ".join(
            f"{arm} {'not reached' if x is None else form(x)}" for arm, x in values.items()
        )

    def count(samples: float) -> str:
        return f"{samples / 1e6:.1f}M" if samples >= 5e5 else f"{samples:.6g}"

    lines = {"Area ratio": f"{result['area_ratio']:.3f}"}
    if "success_rate" in result:
        lines["Success rate"] = both(result["success_rate"], "{:.0%}".format)
        lines["Joint RMS"] = both(result["joint_rms_deg"], "{:.1f} deg".format)
    lines["Jump-start"] = f"{result['jump_start']:+.4g}"
    lines["Final gain"] = f"{result['final_gain']:+.4g}"
    lines[f"Samples to return {result['return_threshold']:.4g}"] = both(
        result["samples_to_threshold"], count
    )
    if result["samples_to_success"]:
        lines["Samples to 90% success"] = both(result["samples_to_success"], count)
    points = [
        point for point in result["area_ratio_by_budget"][1::2] if point["area_ratio"] is not None
    ]
    lines["Ratio by budget"] = ", ".join(
        f"{p['area_ratio']:.2f} at {count(p['samples'])}" for p in points
    )
    return "\n".join(f"{name + ':':<26}{text}" for name, text in lines.items())
