"""Runs independent jobs on a Ray cluster, one to a core. A lost worker's job is tried again."""

import pickle
import sys
import time
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from importlib import import_module
from typing import Any

from osimrl.cluster.connection import connected
from osimrl.errors import InputError, SimulationError
from osimrl.learning.jobs import USERS_ERRORS, Job
from osimrl.learning.loop import Status

MOST_TRIES = 5
_TICK = 0.5  # s between looks at the workers, and between one job's reports of its status


def run_on_ray(
    address: str,
    names: Iterable[str],
    prepare: Callable[[str], Job],
    cores: int | None,
    on_message: Callable[[str, Any], None],
) -> dict[str, Any]:
    """Each job's result. The first error stops all of them.

    `prepare` makes a job just before each try. What it passes to its `on_progress` reaches
    `on_message` in order, and before its result.
    """
    # Ray tells of a lost node on standard output, where results go.
    with redirect_stdout(sys.stderr), connected(address) as ray:
        dispatch = _Dispatch(ray, names, prepare, on_message)
        try:
            while dispatch.waiting or dispatch.running:
                # One more than fit, so that no core idles and a cluster that can grow sees a need.
                dispatch.start(cores or dispatch.cluster_cores() + 1)
                dispatch.collect()
        finally:
            dispatch.stop()
        return dispatch.results


class _Dispatch:
    def __init__(
        self,
        ray: Any,
        names: Iterable[str],
        prepare: Callable[[str], Job],
        on_message: Callable[[str, Any], None],
    ) -> None:
        self.waiting = deque(names)
        self.running: dict[Any, str] = {}
        self.results: dict[str, Any] = {}
        self._ray, self._prepare, self._on_message = ray, prepare, on_message
        self._tries: Counter[str] = Counter()
        self._release, checked = _standalone_functions()
        self._task = ray.remote(num_cpus=1, max_retries=0)(checked)
        # On this node, so that it outlives any worker.
        here = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(
            ray.get_runtime_context().get_node_id(), soft=False
        )
        self._messages = import_module("ray.util.queue").Queue(
            actor_options={"num_cpus": 0, "scheduling_strategy": here}
        )

    def cluster_cores(self) -> int:
        if not (cores := int(self._ray.cluster_resources().get("CPU", 0))):
            warnings.warn("The Ray cluster has no cores. Waiting for a node to join.", stacklevel=1)
        return cores

    def start(self, most: int) -> None:
        while self.waiting and len(self.running) < most:
            name = self.waiting.popleft()
            self._tries[name] += 1
            call = pickle.dumps((_work, self._prepare(name), (name, self._tries[name])))
            self.running[self._task.remote(self._release(), call, self._messages)] = name

    def collect(self) -> None:
        ended, _ = self._ray.wait(list(self.running), timeout=_TICK)
        for (name, attempt), message in self._messages.get_nowait_batch(self._messages.size()):
            if attempt == self._tries[name]:  # a worker that was given up may still be sending
                self._on_message(name, message)
        for task in ended:
            name = self.running.pop(task)
            try:
                result = self._ray.get(task)
            except self._ray.exceptions.RayTaskError:
                raise  # a fault in the code, which another try would meet again
            except self._ray.exceptions.RayError as loss:
                self._try_again(name, loss)
                continue
            if isinstance(result, Exception):
                raise InputError(*result.args) if isinstance(result, ImportError) else result
            self.results[name] = result

    def stop(self) -> None:
        for task in self.running:
            self._ray.cancel(task, force=True)
        self._messages.shutdown(force=True)

    def _try_again(self, name: str, loss: Exception) -> None:
        if self._tries[name] == MOST_TRIES:
            raise SimulationError(f"{name} lost its worker {MOST_TRIES} times. Ray says: {loss}")
        warnings.warn(f"{name} lost its worker, and is tried again", stacklevel=1)
        self.waiting.appendleft(name)


def _standalone_functions() -> tuple[Callable[[], str], Callable[..., Any]]:
    """Nested functions travel as code, so they run on a worker with any osimrl or none."""

    def release() -> str:
        from pathlib import Path

        try:
            import osimrl
            from osimrl.files import source_digest
        except ImportError as error:
            return f"no osimrl that works ({error})"
        # Installs from git differ in their code long before they differ in their version.
        code = source_digest(Path(osimrl.__file__).parent)
        return f"osimrl {osimrl.__version__} (code {code:.8})"

    def checked(wanted: str, call: bytes, messages: Any) -> Any:
        import platform

        if (found := release()) != wanted:
            return ImportError(  # this worker may lack our own errors
                f"The Ray worker on {platform.node()} has {found}, but this machine has {wanted}. "
                "Install the same on every node."
            )
        work, *arguments = pickle.loads(call)
        return work(*arguments, messages)

    return release, checked


def _work(job: Job, sender: tuple[str, int], messages: Any) -> Any:
    due = 0.0

    def send(message: Any) -> None:
        nonlocal due
        if isinstance(message, Status):
            if time.monotonic() < due and message.samples < message.budget:
                return
            due = time.monotonic() + _TICK
        messages.put((sender, message))

    try:
        return job(on_progress=send)
    except USERS_ERRORS as error:
        return error
