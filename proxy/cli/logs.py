"""The log, on standard error."""

import json
import logging
import os
import queue
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum

from proxy.text import timestamp, visible

BACKLOG = 10_000
_FIELDS = ("upstream", "packet")  # that a record may have as `extra`


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


class _Handler(logging.Handler):
    """Hands records to a thread, so that a client which never reads standard error cannot stall the proxy."""

    def __init__(self, form: LogFormat, redact: Callable[[str], str]) -> None:
        super().__init__()
        self.records: queue.SimpleQueue[dict[str, str] | None] = queue.SimpleQueue()
        self._form = form
        self._redact = redact

    def emit(self, record: logging.LogRecord) -> None:
        if self.records.qsize() >= BACKLOG:
            return
        entry = {
            "time": timestamp(int(record.created * 1000)),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
            **{field: str(getattr(record, field)) for field in _FIELDS if hasattr(record, field)},
        }
        if record.exc_info:
            entry["exception"] = logging.Formatter().formatException(record.exc_info)
        self.records.put(entry)

    def write_out(self) -> None:
        while (entry := self.records.get()) is not None:
            with suppress(OSError):  # a full disk loses this line, and not those that come once it has room
                os.write(sys.stderr.fileno(), self._line(entry).encode() + b"\n")

    def _line(self, entry: dict[str, str]) -> str:
        entry |= {key: self._redact(entry[key]) for key in entry.keys() & {"message", "exception"}}
        if self._form is LogFormat.JSON:
            return json.dumps(entry)
        line = f"{entry['time']} {entry['level']} {visible(entry['message'])}"
        return line + "\n" + visible(entry["exception"], keep="\n") if "exception" in entry else line


@contextmanager
def logging_to_stderr(form: LogFormat, redact: Callable[[str], str]) -> Iterator[None]:
    handler = _Handler(form, redact)
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("uvicorn").setLevel(logging.WARNING)
    writer = threading.Thread(target=handler.write_out, daemon=True)
    writer.start()
    try:
        yield
    finally:
        handler.records.put(None)
        writer.join(1)
