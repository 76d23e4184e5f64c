"""Three proxies on one store, and the mishaps that befall them."""

import random
import re
from collections import Counter
from pathlib import Path

from tests.crash.faulty import new_controls, serve
from tests.support import free_port

LEASE_MS = 2000  # each kill strands some claims, and their stories wait this long


class Fleet:
    def __init__(self, rig, bank, postgres, seed):
        controls = new_controls()
        self._proxies = [serve(rig, controls, port=free_port(), lease_ms=LEASE_MS) for _ in range(3)]
        self._bank = bank
        self._postgres = postgres
        self._random = random.Random(seed)
        self.mishaps = Counter()

    def pick(self):
        return self._random.choice(self._proxies).url

    def kill_proxy(self):
        """Never the first, whose memory is watched."""
        index = self._random.choice([1, 2])
        assert self._proxies[index].running, f"a proxy died by itself:\n{self._proxies[index].stderr}"
        self._proxies[index].kill()
        self._proxies[index] = self._proxies[index].restart()
        self.mishaps["proxy kills"] += 1

    def kill_upstream(self):
        self._bank.restart()
        self.mishaps["upstream kills"] += 1

    def crash_postgres(self):
        self._postgres.stop()
        self._postgres.start()
        self.mishaps["PostgreSQL crashes"] += 1

    def resident_mib(self):
        status = Path(f"/proc/{self._proxies[0].pid}/status").read_text()
        return int(re.search(r"VmRSS:\s+(\d+)", status)[1]) / 1024
