"""The command `second-key-fake-ads`."""

import argparse
from contextlib import suppress
from pathlib import Path

from upstream_fake.server import AdPlatform
from upstream_fake.state import FileState, MemoryState


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="second-key-fake-ads", description="A pretend ad platform, as an MCP server over stdio or HTTP."
    )
    parser.add_argument("--http", type=int, metavar="PORT", help="serve http://127.0.0.1:PORT/mcp instead of stdio")
    parser.add_argument(
        "--state",
        type=Path,
        metavar="FILE",
        help="keep campaigns, evidence, receipts and the ledger of calls in this JSON file, reread on each call; "
        'with "lose_replies": 1 in it, the server makes the next write and exits without answering',
    )
    options = parser.parse_args()
    platform = AdPlatform(FileState(options.state) if options.state else MemoryState())
    with suppress(KeyboardInterrupt):
        if options.http is None:
            platform.run("stdio")
        else:
            platform.run("streamable-http", host="127.0.0.1", port=options.http)


if __name__ == "__main__":
    main()
