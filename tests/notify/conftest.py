import contextlib

import pytest

from tests.notify.receivers import SECRET, Hooks, Mailbox


@pytest.fixture
def hooks(monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    with contextlib.closing(Hooks()) as hooks:
        yield hooks


@pytest.fixture
def mailbox():
    with contextlib.closing(Mailbox()) as mailbox:
        yield mailbox
