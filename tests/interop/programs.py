"""Where the official software is. A test that lacks some is skipped, but not in CI."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
NODE_MODULES = HERE / "node" / "node_modules"
SDK1 = HERE.parents[1] / ".cache" / "sdk1"
SCHEMATHESIS = HERE.parents[1] / ".cache" / "schemathesis"


def require(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")
    return found


def git():
    return require(shutil.which("git"), "git")


def node(at_least=20):
    path = require(shutil.which("node"), "Node")
    require(_major_version(path) >= at_least, f"Node {at_least} or later")
    require(NODE_MODULES.is_dir(), "the npm packages that `make test` installs")
    return path


def npm_program(name, *, node_at_least=20):
    return [node(node_at_least), str((NODE_MODULES / ".bin" / name).resolve())]


def python_with_sdk1():
    return require(shutil.which(SDK1 / "bin" / "python"), "the environment for SDK 1.x that `make test` makes")


def schemathesis():
    return require(shutil.which(SCHEMATHESIS / "bin" / "schemathesis"), "the Schemathesis that `make test` installs")


def launch(command):
    """A command line as a configuration, ours or a client's, spells it."""
    return {"command": command[0], "args": [str(part) for part in command[1:]]}


@functools.cache
def _major_version(path):
    return int(subprocess.check_output([path, "--version"], text=True).removeprefix("v").split(".")[0])
