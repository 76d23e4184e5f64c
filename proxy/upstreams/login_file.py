"""The file that holds one upstream's OAuth tokens, which every process of a store shares."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

LOCK_SECONDS = 120
EARLY_SECONDS = 60


class Access(msgspec.Struct, frozen=True):
    """The part of the SDK's `Tokens` that a call needs, readable without importing the SDK."""

    access_token: str
    issued_at: float
    expires_at: float | None = None
    refresh_token: str | None = None

    def __repr__(self) -> str:
        return "Access(...)"

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and time.time() >= self.expires_at

    @property
    def expires_soon(self) -> bool:
        if self.expires_at is None:
            return False
        return time.time() >= self.expires_at - min(EARLY_SECONDS, (self.expires_at - self.issued_at) / 2)


class LoginFile:
    def __init__(self, folder: str, name: str, url: str) -> None:
        # The URL is in the name so that a changed one finds no token, and hashed because it may hold a secret.
        self.path = Path(folder) / f"{name}-{hashlib.sha256(url.encode()).hexdigest()[:32]}.json"
        self._known: tuple[object, Access | None] = (None, None)

    def access(self) -> Access | None:
        """Costs one `stat` while the file is unchanged. Raises OSError."""
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return None
        version = (status.st_ino, status.st_mtime_ns, status.st_size)
        known = self._known
        if known[0] != version:
            try:
                known = (version, msgspec.json.decode(self.path.read_bytes(), type=Access))
            except (FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError):
                known = (version, None)
            self._known = known
        return known[1]

    @contextmanager
    def changing(self) -> Iterator[Callable[[str], None]]:
        """Keeps other processes out, and gives a function that replaces the file whole. Blocks; raises OSError."""
        from filelock import FileLock  # slow to import, and a valid token needs no lock

        for folder in (self.path.parent.parent, self.path.parent):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = self.path.with_suffix(".draft")
        with FileLock(self.path.with_suffix(".lock"), timeout=LOCK_SECONDS, mode=0o600):
            self._known = (None, None)
            draft.unlink(missing_ok=True)
            # Made first: a refresh token may work only once, so it is not spent unless its successor has a place.
            draft.touch(mode=0o600, exist_ok=False)

            def replace(text: str) -> None:
                with draft.open("wb") as file:
                    file.write(text.encode())
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(self.path)

            try:
                yield replace
            finally:
                draft.unlink(missing_ok=True)
