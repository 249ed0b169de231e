"""A run's curve, for TensorBoard."""

import time
from pathlib import Path

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.summary import scalar

from osimrl.files import naming_faults


class Board:
    """It writes at once and not from a thread, so a kill loses nothing and a full disk shows."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._shown = folder, 0
        with naming_faults(folder):
            folder.mkdir(exist_ok=True)
            self._writer = EventsWriter(str(folder.resolve() / "events"), f".{time.time_ns()}")
        # This tells TensorBoard to drop what it has from the files of earlier attempts.
        self._write(step=0, session_log=SessionLog(status=SessionLog.START))

    def show(self, curve: list[dict[str, float]]) -> None:
        with naming_faults(self._folder):
            for row in curve[self._shown :]:
                for name, value in list(row.items())[1:]:
                    self._write(step=int(row["samples"]), summary=scalar(name, value))
            self._writer.flush()
        self._shown = len(curve)

    def close(self) -> None:
        with naming_faults(self._folder):
            self._writer.close()

    def _write(self, **fields: object) -> None:
        self._writer.write_event(Event(wall_time=time.time(), **fields))
