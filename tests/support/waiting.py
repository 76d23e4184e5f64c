"""Waiting on conditions, and racing."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

# Generous, since only a failing test waits this long and a loaded machine must not fail a sound one.
PATIENCE = 30


def wait_until(condition, what=None, timeout=PATIENCE):
    """Return the first truthy value of `condition()`."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what or condition}; last saw {value!r}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return value


def at_once(actions):
    """Run each action in its own thread, released together, and return their results in order."""
    actions = list(actions)
    barrier = threading.Barrier(len(actions))

    def run(action):
        barrier.wait(PATIENCE)
        return action()

    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(run, actions))
