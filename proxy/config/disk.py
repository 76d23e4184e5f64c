"""What a path means on this machine, and whether it leads to the proxy's own files."""

# Plain strings throughout: pathlib drops the `.` and trailing `/` that matter here, and costs more on every call.
# ruff: noqa: PTH111, PTH115, PTH116, PTH118, PTH120, PTH208

import os
from collections.abc import Iterable, Iterator, Sequence

from policy_rules.helpers import normalise

_MOST_LINKS = 40


def places(path: str) -> list[str]:
    """Every place that a path could mean to a local server.

    Some servers drop `..` before they follow links and some after. A link also goes by each name on the way to its
    target, so a `.env` that is itself a link is still `.env`.
    """
    path = os.path.expanduser(path)
    if not path.startswith("/"):
        return []
    found, plain = [], normalise(path)
    for spelling in dict.fromkeys((path, plain)):
        names = list(_names(spelling))
        # After a loop of links, a server that resolves the path may end up at none of these names.
        if len(names) > 1 or spelling != plain:
            found.append(os.path.realpath(spelling))
        found += names
    return list(dict.fromkeys(found))


def _names(path: str) -> Iterator[str]:
    """Each link on the way, and last the file itself."""
    for _ in range(_MOST_LINKS):
        parent, name = os.path.split(path.rstrip("/") or "/")
        parent = os.path.realpath(parent)
        yield (named := normalise(f"{parent}/{name}"))
        try:
            path = os.path.join(parent, os.readlink(named))
        except OSError:
            return


class OwnFiles:
    """The configuration, store, logins, checkpoints and their key. With them, an agent would hold both keys."""

    def __init__(self, config: str, store: str, logins: str, others: Sequence[str] = ()) -> None:
        stores = places(store)
        self._files = {*places(config), *(file + end for file in stores for end in ("", "-wal", "-shm", "-journal"))}
        self._files.update(place for file in others for place in places(file))
        self._logins = set(places(logins))
        self._store_folders = {os.path.dirname(file) for file in stores}
        self._config_folders = {os.path.dirname(file) for file in places(config)}
        # Links on the way count too: replacing one would point the proxy at other files.
        self._holders = {
            place
            for file in (config, store, *others, *self._files)
            for folder in _parents(file)
            for place in places(folder)
        }

    def reached_by(self, paths: Iterable[str], workspace: str, *, changes: bool) -> bool:
        """With `changes`, a folder that holds the files counts too, since moving it moves them."""
        # A store kept among other things does not make all of those things the proxy's own.
        shared = {workspace, *self._config_folders}
        folders = {folder for folder in self._store_folders if not any(_within(other, folder) for other in shared)}
        folders |= self._logins
        tokens = {os.path.join(folder, name) for folder in self._logins for name in _names_in(folder)}
        guarded = self._files | tokens | folders | (self._holders if changes else set())
        # Identity catches what names cannot: hard links, and another spelling on a disk that ignores case.
        identities = set(map(_identity, guarded)) - {None}
        return any(
            path in guarded or any(_within(path, folder) for folder in folders) or _identity(path) in identities
            for path in paths
        )


def _within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _parents(path: str) -> Iterable[str]:
    while (parent := os.path.dirname(path)) != path:
        yield (path := parent)


def _identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino
