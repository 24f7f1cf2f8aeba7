"""Worker processes, which let a command work on several inputs at once."""

import multiprocessing
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

_BYTES_PER_WORKER = 2 * 2**30  # of memory, which is enough for HD video


def default_worker_count() -> int:
    """One for each core that this process may use, as far as the free memory allows."""
    import cv2
    import psutil

    return max(1, min(cv2.getNumberOfCPUs(), psutil.virtual_memory().available // _BYTES_PER_WORKER))


def exit_on_termination() -> None:
    """Make SIGTERM unwind the stack, so that unfinished files are removed."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


class Worker:
    """A process that makes a function by calling `start`, and then runs that function on request.

    If the process has ended, `wait_until_ready` and calls raise `EOFError` or `ConnectionError`.
    """

    def __init__(self, start: Callable[[], Callable[..., Any]]) -> None:
        """`start`, and the function's arguments and results, must be picklable."""
        context = multiprocessing.get_context("spawn")  # a fork would copy the locks of the libraries' threads
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(start, far_end), daemon=True)
        self._process.start()
        far_end.close()
        self.is_ready = False

    def wait_until_ready(self) -> None:
        self._pipe.recv()
        self.is_ready = True

    def __call__(self, *arguments: Any) -> Any:
        self._pipe.send(arguments)
        return self._pipe.recv()

    def stop(self) -> None:
        """End the process, even in the middle of a call."""
        self._process.terminate()
        self._process.join()


def _serve(start: Callable[[], Callable[..., Any]], pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which then stops its workers
    function = start()
    exit_on_termination()
    with suppress(EOFError, ConnectionError):  # the parent has gone
        pipe.send(None)
        while True:
            pipe.send(function(*pipe.recv()))
