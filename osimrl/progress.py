"""Progress bars on standard error. Work that starts inside other work joins its display."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)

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

    def hide(self, name: str) -> None:
        self._progress.remove_task(self._tasks.pop(name))

    def show_training(self, name: str, status: "Status") -> None:
        scores = f"return {status.mean_return:3.0f}  success {status.success_rate:4.0%}"
        samples = f"{status.samples / 1e6:4.1f}M" if status.budget > 5e5 else f"{status.samples:5}"
        note = f"{samples}  {scores}"
        self.show(name, status.samples, status.budget, note)


_open: ContextVar[Bars | None] = ContextVar("bars", default=None)


@contextmanager
def progress_bars(transient: bool = False) -> Iterator[Bars]:
    if bars := _open.get():
        yield bars
        return
    name, note = (
        TextColumn(field, markup=False) for field in ("{task.description}", "{task.fields[note]}")
    )
    columns = name, BarColumn(20), TaskProgressColumn(), TimeRemainingColumn(), "left", note
    with Progress(*columns, console=Console(stderr=True), transient=transient) as progress:
        token = _open.set(bars := Bars(progress))
        try:
            yield bars
        finally:
            _open.reset(token)


@contextmanager
def waiting(name: str, seconds: float) -> Iterator[None]:
    """A bar for one long call that cannot report, which moves by the time that it should take."""
    began, finished = time.monotonic(), threading.Event()

    with progress_bars(transient=True) as bars:

        def tick() -> None:
            while not finished.wait(0.1):
                bars.show(name, min(int(100 * (time.monotonic() - began) / seconds), 99), 100)

        bars.show(name, 0, 100, f"about {seconds:.0f} s")
        ticker = threading.Thread(target=tick, daemon=True)
        ticker.start()
        try:
            yield
        finally:
            finished.set()
            ticker.join()
            bars.hide(name)
