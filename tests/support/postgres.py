"""A real PostgreSQL server of the tests' own, with a schema for each store."""

import itertools
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.interop.programs import require
from tests.support.processes import free_port
from tests.support.stores import sql
from tests.support.waiting import PATIENCE, wait_until


def programs():
    """Debian keeps the server's programs off the PATH."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True), shutil.which("initdb")]
    return Path(require(found[0], "PostgreSQL")).resolve().parent


class PostgresServer:
    def __init__(self, *, durable=False):
        self._programs = programs()
        self._folder = Path(tempfile.mkdtemp(prefix="second-key-postgres-"))
        self._port = free_port()
        self._durable = durable
        self._numbers = itertools.count()
        self._as_user = {"cwd": self._folder}
        if os.geteuid() == 0:  # as which the server refuses to run
            nobody = pwd.getpwnam("nobody")
            os.chown(self._folder, nobody.pw_uid, nobody.pw_gid)
            self._as_user |= {"user": nobody.pw_uid, "group": nobody.pw_gid}
        initdb = [self._programs / "initdb", "-D", "data", "-U", "tests", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run([*initdb, "--no-locale"], check=True, capture_output=True, **self._as_user)
        self.start()

    @property
    def url(self):
        return f"postgresql://tests@127.0.0.1:{self._port}/postgres"

    def start(self):
        command = [self._programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self._port), "-k", ""]
        command += [] if self._durable else ["-F"]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **self._as_user)
        ready = [self._programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(self._port)]
        wait_until(lambda: subprocess.run(ready).returncode == 0, "PostgreSQL to start")

    def stop(self):
        """At once, as in a crash."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait(PATIENCE)

    def new_store(self):
        schema = f"store_{next(self._numbers)}"
        sql(self.url, f"CREATE SCHEMA {schema}")
        return f"{self.url}?search_path={schema}"

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)
