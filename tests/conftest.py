"""The rig's fixtures; `tests/support/__init__.py` teaches their use."""

import contextlib
import os

import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support import Rig  # noqa: E402 - asserts are rewritten only in modules imported after the line above
from tests.support.postgres import PostgresServer  # noqa: E402

OPEN_RIGS = pytest.StashKey[list]()


def pytest_generate_tests(metafunc):
    """A module marked `both_stores` runs on each. The rest run on SQLite, or on the one in TEST_STORE."""
    both = metafunc.definition.get_closest_marker("both_stores") and "TEST_STORE" not in os.environ
    if both and "store_kind" in metafunc.fixturenames:
        metafunc.parametrize("store_kind", ["sqlite", "postgres"], indirect=True, scope="module")


def pytest_runtest_setup(item):
    if item.get_closest_marker("sqlite_only") and os.environ.get("TEST_STORE", "sqlite") != "sqlite":
        pytest.skip("works on the store's file")


@pytest.fixture(scope="module")
def store_kind(request):
    return getattr(request, "param", os.environ.get("TEST_STORE", "sqlite"))


@pytest.fixture(scope="session")
def postgres():
    with contextlib.closing(PostgresServer()) as server:
        yield server


def new_store(request, kind):
    return request.getfixturevalue("postgres").new_store() if kind == "postgres" else None


@pytest.fixture
def store(request, store_kind, tmp_path):
    """Where a store can be made."""
    return new_store(request, store_kind) or tmp_path / "data" / "store.db"


@contextlib.contextmanager
def open_rig(config, folder, store):
    rigs = config.stash.setdefault(OPEN_RIGS, [])
    with contextlib.closing(Rig(folder, store)) as rig:
        rigs.append(rig)
        yield rig
        rigs.remove(rig)


@pytest.fixture
def rig(request, pytestconfig, store_kind, tmp_path):
    with open_rig(pytestconfig, tmp_path, new_store(request, store_kind)) as rig:
        yield rig


@pytest.fixture(scope="module")
def module_rig(request, pytestconfig, store_kind, tmp_path_factory):
    with open_rig(pytestconfig, tmp_path_factory.mktemp("rig"), new_store(request, store_kind)) as rig:
        yield rig


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Blame a traceback on the test that caused it, not on the last one to share the process."""
    outcome = yield
    for rig in item.config.stash.get(OPEN_RIGS, []):
        rig.check_stderr()
    return outcome


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        for rig in item.config.stash.get(OPEN_RIGS, []):
            for process in rig.processes:
                process.take_traceback()
                if process.stderr:
                    report.sections.append((f"stderr of {process.log.stem}", process.stderr[-8000:]))
    return report
