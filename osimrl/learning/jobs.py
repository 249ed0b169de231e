"""Runs independent jobs on the local cores, one process to a core."""

import contextlib
import multiprocessing
import queue
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from osimrl.cores import usable_cores
from osimrl.errors import InputError, SimulationError
from osimrl.learning.loop import Status

# A job is a picklable function that takes `on_progress`, and returns something picklable.
Job = Callable[..., Any]
Report = Callable[[str, Status], None]

USERS_ERRORS = InputError, SimulationError, OSError  # passed on without a traceback


def run_jobs(
    jobs: Mapping[str, Job],
    cores: int | None = None,
    on_progress: Report | None = None,
) -> dict[str, Any]:
    """Each job's result. The first error stops all of them."""
    context = multiprocessing.get_context("spawn")  # forking a process with threads is unsafe
    waiting, messages = context.Queue(), context.Queue()
    waiting.cancel_join_thread()
    workers = [
        context.Process(target=_work, args=(waiting, messages), daemon=True)
        for _ in range(min(cores or usable_cores(), len(jobs)))
    ]
    for item in [*jobs.items(), *[None] * len(workers)]:
        waiting.put(item)
    results: dict[str, Any] = {}
    with contextlib.ExitStack() as running:
        for worker in workers:
            worker.start()
            running.callback(worker.join)
            running.callback(worker.terminate)
        while len(results) < len(jobs):
            if codes := [worker.exitcode for worker in workers if worker.exitcode]:
                raise SimulationError(f"A run ended with exit code {codes[0]}")
            try:
                name, message = messages.get(timeout=0.5)
            except queue.Empty:
                continue
            if isinstance(message, Exception):
                raise message
            if not isinstance(message, Status):
                results[name] = message
            elif on_progress:
                on_progress(name, message)
    return results


def _work(waiting: Any, messages: Any) -> None:
    parent = multiprocessing.parent_process()

    def report(name: str, status: Status) -> None:
        if parent and not parent.is_alive():  # it was killed, so nobody waits for this run
            messages.cancel_join_thread()
            raise KeyboardInterrupt
        messages.put((name, status))

    with contextlib.suppress(KeyboardInterrupt):
        for name, job in iter(waiting.get, None):
            try:
                messages.put((name, job(on_progress=partial(report, name))))
            except USERS_ERRORS as error:
                messages.put((name, error))
