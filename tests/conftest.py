"""The rig's fixtures; `tests/support/__init__.py` teaches their use."""

import contextlib

import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support import Rig  # noqa: E402 - asserts are rewritten only in modules imported after the line above

OPEN_RIGS = pytest.StashKey[list]()


@contextlib.contextmanager
def open_rig(config, folder):
    rigs = config.stash.setdefault(OPEN_RIGS, [])
    with contextlib.closing(Rig(folder)) as rig:
        rigs.append(rig)
        yield rig
        rigs.remove(rig)


@pytest.fixture
def rig(pytestconfig, tmp_path):
    with open_rig(pytestconfig, tmp_path) as rig:
        yield rig


@pytest.fixture(scope="module")
def module_rig(pytestconfig, tmp_path_factory):
    with open_rig(pytestconfig, tmp_path_factory.mktemp("rig")) as rig:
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
