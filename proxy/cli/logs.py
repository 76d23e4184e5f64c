"""The log, on standard error."""

import logging
import os
import queue
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from proxy.text import visible

BACKLOG = 10_000


class _Handler(logging.Handler):
    """Hands lines to a thread, so that a client which never reads standard error cannot stall the proxy."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))

    def emit(self, record: logging.LogRecord) -> None:
        if self.lines.qsize() < BACKLOG:
            self.lines.put(visible(self.format(record), keep="\n" if record.exc_info else "") + "\n")

    def write_out(self) -> None:
        with suppress(OSError):
            while (line := self.lines.get()) is not None:
                os.write(sys.stderr.fileno(), line.encode())


@contextmanager
def logging_to_stderr() -> Iterator[None]:
    handler = _Handler()
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.getLogger("uvicorn").setLevel(logging.WARNING)
    writer = threading.Thread(target=handler.write_out, daemon=True)
    writer.start()
    try:
        yield
    finally:
        handler.lines.put(None)
        writer.join(1)
