"""`second-key review`. What it needs loads only when it runs, as the help imports every command."""

import sys

from proxy.cli.audit import read_store
from proxy.cli.common import BAD_INPUT, ConfigOption, fail, load_config
from proxy.cli.review import read_token, signed_in
from store import audit


def review(config: ConfigOption = None) -> None:
    """Go through the cards in this terminal, and wait for new ones. Asks for your reviewer's token once."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        fail("`review` needs a terminal. In a script, use `pending`, `show`, `approve` and `deny`.", BAD_INPUT)
    loaded = load_config(config)
    read_store(loaded, audit.head)  # the desk would create a store that is missing
    token = read_token()
    reviewer = signed_in(loaded, token)
    from proxy.cli.sitting import sit

    sit(loaded, token, reviewer)
