"""The promises under faults. `make test` runs a sample of this, and `make crash` all of it.

- `launcher.py` is the inside of a proxy under test, with its faults and clock; `faulty.py` is the hold on one.
- `stories.py`: an agent and reviewers who take one call to its end, whatever breaks on the way.
- `promises.py` judges those stories by the upstream's ledger and the store.
"""

import os

EXHAUSTIVE = "EXHAUSTIVE" in os.environ
