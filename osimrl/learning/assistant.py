"""A second process that works on tensors in shared memory.

A thread would not do: with operations this small, two of them mostly wait for the interpreter.
"""

import contextlib
import signal
import sys
from collections import deque
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import torch
from torch import multiprocessing

from osimrl.errors import SimulationError

Work = Sequence[Callable[..., Any]]


class Assistant:
    """Calls functions by their numbers, in order. They may change nothing but their tensors.

    Until its process has started and is ready, it makes the calls itself, with the same results.
    """

    def __init__(self, work: Work) -> None:
        self._work, self._results = work, deque[Any]()
        self._pipe: Any = None
        self._ready, self._awaited = False, 0

    def start(self) -> None:
        if multiprocessing.current_process().daemon:  # which may have no children
            return
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(self._work, theirs), daemon=True)
        # The child would otherwise run the user's script again, and it needs nothing of that.
        script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            with contextlib.suppress(OSError, RuntimeError):  # a container has little shared memory
                self._process.start()
                self._pipe = ours
        finally:
            sys.modules["__main__"] = script
            theirs.close()

    @property
    def ready(self) -> bool:
        if self._pipe and not self._ready and self._pipe.poll():
            self._ready = self._receive()
        return self._ready

    @property
    def busy(self) -> bool:
        while self._awaited and self._pipe.poll():
            self._collect()
        return bool(self._awaited)

    def ask(self, number: int, *arguments: Any) -> None:
        if self.ready:
            with contextlib.suppress(OSError):  # a process that has ended shows in the answer
                self._pipe.send((number, arguments))
            self._awaited += 1
        else:
            self._results.append(self._work[number](*arguments))

    def answer(self) -> Any:
        """Of the oldest call whose answer has not been taken."""
        if not self._results:
            self._collect()
        return self._results.popleft()

    def finish(self) -> None:
        """Wait for all calls, and drop their answers."""
        while self._awaited:
            self._collect()
        self._results.clear()

    def close(self) -> None:
        if self._pipe:
            self._process.kill()
            self._process.join()
            self._pipe, self._ready, self._awaited = None, False, 0

    def _collect(self) -> None:
        self._results.append(self._receive())
        self._awaited -= 1

    def _receive(self) -> Any:
        try:
            return self._pipe.recv()
        except (EOFError, OSError):
            raise SimulationError(
                "The run's second process has ended. Go on with --resume, and if it ends again, "
                "add --threads 1."
            ) from None


def _serve(work: Work, pipe: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent reports it
    torch.set_num_threads(1)
    with contextlib.suppress(EOFError, OSError):  # the parent has gone
        pipe.send(True)
        while True:
            number, arguments = pipe.recv()
            pipe.send(work[number](*arguments))
